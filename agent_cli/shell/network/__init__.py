"""The ways through the sandbox's network: a filtering proxy going out, and opened ports coming in."""
