"""Permissions, masking, and running commands in a sandbox."""
