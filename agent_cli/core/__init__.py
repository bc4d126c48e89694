"""Data types and small helpers that know nothing of the rest."""
