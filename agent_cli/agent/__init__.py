"""Agents: the loop, its steps, and the pipeline that every call takes."""
