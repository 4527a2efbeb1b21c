"""GEMMs of few rows, which read `b` once, where it lies, and widen it in registers."""
