"""The runtime in C, and Python's view of it."""
