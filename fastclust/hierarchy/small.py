"""Whole trees of few rows with default options, without the validation and the plan."""

from typing import Any

import numpy as np

from .._data.rescaling import Units
from .._distances import count_condensed_rows
from .._kernels.argmin import pad_to_scan_width
from .._kernels.distances.pairwise import EuclideanDistance, fill_condensed, pack_rows
from .._kernels.hierarchy.linkage import small
from .._kernels.hierarchy.linkage.matrix import COUNTS
from .._kernels.jit import Array
from .algorithms.matrix import MAX_SQUARE_ROWS
from .merges import Merges
from .methods import METHODS

_MAX_VALUES = 20_000  # of rows, beyond which threads compute the distances sooner
_NO_POINTS, _UNITS = np.empty((0, 0, 0)), Units()


def _compute_distances(y: Array) -> tuple[Array, int] | None:
    """Return the condensed distances and the row count, or None if `y` needs the general path."""
    if y.ndim == 1:
        n = count_condensed_rows(len(y))
        if n is None or n > MAX_SQUARE_ROWS:
            return None
        distances = y.astype(float, "C")
        return (distances, n) if small.is_in_range(distances, False) else None
    n, n_features = y.shape
    # A square array may be distances by mistake, which the general path reports.
    if not (2 <= n <= MAX_SQUARE_ROWS and n != n_features and 0 < y.size <= _MAX_VALUES):
        return None
    X, distances = y.astype(float, "C"), np.empty(n * (n - 1) // 2)
    if not small.is_in_range(X.ravel(), True):
        return None
    fill_condensed(0, n, EuclideanDistance(True, 1.0), X, pack_rows(X), distances)
    return distances, n


def link_small_input(y: Any, method: Any, metric: Any) -> Array | None:
    """Return the tree that `linkage` would plan, or None unless `y` is a small, clean array."""
    is_array = type(y) is np.ndarray and y.dtype.char in "fd" and 1 <= y.ndim <= 2
    is_named = type(method) is type(metric) is str and method in METHODS and metric == "euclidean"
    if not (is_array and is_named and (computed := _compute_distances(y))):
        return None
    (distances, n), (_, rule, is_reducible, _) = computed, METHODS[method]
    width, merges = pad_to_scan_width(n), np.empty((n - 1, 3))
    floats = np.empty((n + small.N_FLOAT_LISTS, width | 8))
    integers = np.zeros((small.N_INTEGER_LISTS, width), np.intp)
    link = small.link_by_chain if is_reducible else small.link_by_generic
    link = small.link_by_prim if method == "single" else link
    link((distances, floats, integers, np.zeros(1, COUNTS), merges, _NO_POINTS), tuple(rule))
    return Merges(merges, _UNITS).to_linkage(n, sort=is_reducible)
