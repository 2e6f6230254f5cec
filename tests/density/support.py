"""Data with many tied distances, and with none."""

import numpy as np


def make_rows(kind, n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(4, n_features))[rng.integers(4, size=n_rows)]
    X = 4 * centers + rng.normal(size=(n_rows, n_features)) * rng.choice([0.5, 1.5], (n_rows, 1))
    if kind == "duplicates":
        return X[rng.integers(n_rows // 2, size=n_rows)]
    return X.round() if kind == "grid" else X
