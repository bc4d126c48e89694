"""The set-up that the user and the repository bring: instructions, hooks and permission rules."""
