"""The clusters that outlier scores are measured from.

He, Xu and Deng (2003), "Discovering cluster-based local outliers".
"""

import numpy as np

from .._kernels.jit import Array

_MIN_RELATIVE_SIZE = 0.1


def find_large_clusters(sizes: Array) -> Array:
    """Return the indices of the clusters that are too large to consist of outliers.

    A far outlier often gets its own cluster, from which its distance is 0. If no cluster has two
    rows, as in a model that was built from centers, all are returned.
    """
    is_large = sizes >= max(2, _MIN_RELATIVE_SIZE * sizes.mean())
    return np.flatnonzero(is_large) if is_large.any() else np.arange(len(sizes))
