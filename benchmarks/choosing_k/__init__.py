"""How often `choose_k` finds a known number of clusters: `python -m benchmarks.choosing_k`."""
