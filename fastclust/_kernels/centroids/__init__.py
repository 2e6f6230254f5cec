"""Kernels of k-means and its variants."""
