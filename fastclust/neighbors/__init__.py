"""Exact nearest-neighbor search: lower bounds exclude candidates, and exact distances decide."""
