"""Kernels that compute distances between dense or sparse rows."""
