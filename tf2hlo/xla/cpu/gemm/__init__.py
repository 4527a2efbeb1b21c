"""Dots and convolutions as tiled GEMMs."""
