"""Kernels that build hierarchies."""
