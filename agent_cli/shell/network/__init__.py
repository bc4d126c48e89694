"""The ways through the sandbox's network: a filtering proxy out, and opened ports in."""
