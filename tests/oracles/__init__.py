"""Slow, obvious implementations. None of them imports fastclust."""
