"""The one path gate and the one writer."""
