"""Attention and its gradient, as kernels that hold the scores of a few rows at a time."""
