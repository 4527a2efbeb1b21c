"""Shapes, instructions, the builder, the verifier and the text form."""
