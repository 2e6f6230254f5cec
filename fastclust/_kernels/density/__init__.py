"""Kernels of the density-based methods."""
