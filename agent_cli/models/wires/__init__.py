"""The HTTP protocols that models are reached by."""
