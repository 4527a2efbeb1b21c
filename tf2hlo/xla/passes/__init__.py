"""Rewrites of whole modules."""
