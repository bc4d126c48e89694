"""Talking to a model, hosted or built in."""
