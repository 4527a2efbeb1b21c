"""Attention and its gradient, with no matrix of scores in memory."""
