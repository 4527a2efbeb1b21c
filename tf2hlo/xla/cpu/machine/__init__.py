"""Instruction sets, and object code for them."""
