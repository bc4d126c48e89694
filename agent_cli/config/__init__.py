"""Settings, providers and what the user has trusted."""
