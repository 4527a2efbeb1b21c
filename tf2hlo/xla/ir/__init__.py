"""Shapes, instructions, the builder and the text form."""
