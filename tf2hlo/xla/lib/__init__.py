"""Composite builders, which every backend gets."""
