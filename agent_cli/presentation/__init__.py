"""Wording, paging and choosing, for commands and front ends alike."""
