"""What belongs to a workspace. It is built once, and all its agents share it."""
