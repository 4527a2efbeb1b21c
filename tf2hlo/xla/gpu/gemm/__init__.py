"""Dots and convolutions as tiled GEMMs, by cuBLAS or our own kernel."""
