"""The asv suites. The first parameter of each is its size, and CI runs the size "small"."""
