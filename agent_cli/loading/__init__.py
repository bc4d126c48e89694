"""Putting the program together: the settings, the built-in extensions and the user's own."""
