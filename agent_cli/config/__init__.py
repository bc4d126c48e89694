"""Settings, the program's own folders, and what the user has trusted."""
