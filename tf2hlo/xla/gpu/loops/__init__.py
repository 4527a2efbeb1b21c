"""Kernels that are loop nests, shared out among threads."""
