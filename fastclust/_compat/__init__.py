"""The interfaces of scikit-learn, SciPy and fastcluster, their quirks, and `patch`."""
