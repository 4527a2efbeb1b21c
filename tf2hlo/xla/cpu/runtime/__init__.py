"""The runtime, in C and in scripts, and Python's view of it."""
