"""Kernels that are vectorised loop nests."""
