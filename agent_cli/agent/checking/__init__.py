"""What stands between an answer and its acceptance: the check, the record, and the project's own linters."""
