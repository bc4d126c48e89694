"""Everything that reads from or writes to a person or an editor."""
