"""Kernels of the clustering metrics."""
