"""Tests for which TensorFlow sees two GPUs. Run them in a process of their own.

The GPUs are pluggable_gpu.c, and the backend "gpu" is the emulator. TF's own kernels for a GPU
need CUDA, so only compiled functions compute there. `without_cuda_kernels` sends the rest to the
CPU, for whole programs.
"""
