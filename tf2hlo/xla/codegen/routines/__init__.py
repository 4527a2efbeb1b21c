"""Scripts that the routines of both backends call."""
