"""Kernels of hierarchical clustering: building dendrograms, and working on finished ones."""
