"""A conversation's entries, and its log on disk."""
