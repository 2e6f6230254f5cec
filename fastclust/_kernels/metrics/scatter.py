"""Residuals from the cluster means, for scatter matrices."""

import numpy as np

from ..jit import Array, kernel


@kernel
def fill_residuals(X: Array, codes: Array, means: Array, features: Array) -> None:
    """Set `features[:] = (X - means[codes]).T`, in row blocks that fill whole cache lines."""
    for first in range(0, len(X), 32):
        rows, labels = X[first : first + 32], codes[first : first + 32]
        for j in range(X.shape[1]):
            feature = features[j, first:]
            for i in range(len(rows)):
                feature[i] = rows[i, j] - means[np.uint32(labels[i]), j]
