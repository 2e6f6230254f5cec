"""Criteria for the presence of clusters, and for their number."""
