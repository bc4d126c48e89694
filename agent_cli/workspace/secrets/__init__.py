"""Secrets: telling them from settings, finding the files that hold them, and standing in."""
