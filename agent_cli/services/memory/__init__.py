"""Facts and tasks remembered across conversations."""
