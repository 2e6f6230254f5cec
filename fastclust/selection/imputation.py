"""Hot-deck imputation, for the criteria that do not support missing values.

A missing value is copied from a similar row, the donor. Imputing the column mean would create a
spurious cluster, and imputing the cluster mean spurious density minima. Andridge and Little (2010),
"A review of hot deck imputation for survey non-response".
"""

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from ..neighbors.brute import find_nearest
from .null_models import draw_fixed_indices

_DONOR_COUNT = 1000
_BLOCK_ROWS = 1024  # per matrix product


def impute_from_neighbors(X: Array) -> Array:
    """Replace each NaN by the value of the nearest donor that has that feature, or else by 0."""
    is_missing = np.isnan(X)
    imputed = np.where(is_missing, 0, X).astype(np.float64)
    donors = np.union1d(draw_fixed_indices(len(X), _DONOR_COUNT), is_missing.argmin(axis=0))
    masked = np.ma.masked_array(imputed / (abs(imputed).max() or 1), is_missing)
    masked -= masked.mean(axis=0)
    points = masked.filled(0)
    # A donor's missing value costs the feature's variance, or incomplete donors would be nearest.
    squares = np.where(is_missing[donors], masked.var(axis=0).filled(0), points[donors] ** 2)
    penalties = np.where(is_missing[donors], np.inf, 0).T.copy()
    incomplete_rows = np.flatnonzero(is_missing.any(axis=1))

    def impute_block(block: Array) -> None:
        costs = ~is_missing[block] @ squares.T - 2 * points[block] @ points[donors].T
        rows, features = np.nonzero(is_missing[block])
        nearest, _ = find_nearest(
            lambda entries: costs[rows[entries]] + penalties[features[entries]],
            len(rows),
            len(donors),
            workers=ThreadExecutor(1),
        )
        imputed[block[rows], features] = imputed[donors[nearest[:, 0]], features]

    for start in range(0, len(incomplete_rows), _BLOCK_ROWS):
        impute_block(incomplete_rows[start : start + _BLOCK_ROWS])
    return imputed
