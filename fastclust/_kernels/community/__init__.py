"""Kernels of community detection."""
