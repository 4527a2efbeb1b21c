"""Loops of light kernels, whose steps become machine code."""
