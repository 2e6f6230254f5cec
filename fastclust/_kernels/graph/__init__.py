"""Heaps, union-find and adjacency lists."""
