"""Kernels that summarize, sort and factorize input data."""
