"""Kernels that traverse, cut and reorder dendrograms.

A tree of n leaves is represented by `children`, of shape (n - 1, 2): row i merges two earlier nodes
into node n + i. So ascending row order visits children first, and descending order visits parents
first.
"""
