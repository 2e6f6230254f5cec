"""scikit-learn's input validation for estimators that take tables of mixed columns."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from ..._data.containers import drop_saved_index, is_dask, is_frame, is_missing
from ..._data.matrix import convert_row_to_frame, is_nested_input, reorder_columns
from ..._data.times import TIME_CLASSES
from ..._input import load_input
from .base import check_rows


def _has_mixed_cells(X: Any) -> bool:
    """Return True if `X` is a 2-D array with cells that `check_array` would reject or convert."""
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype.kind != "O":
        return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "bmMSTU"
    classes = str, bytes, bool, np.bool_, *TIME_CLASSES
    return any(isinstance(cell, classes) or is_missing(cell) for cell in X.flat)


def validate_table(
    estimator: Any, X: Any, *, reset: bool = False, columns: tuple[Any, ...] | None = None
) -> Any:
    """Record the features of `X` if `reset`. Otherwise order them as `columns`, and check them."""
    if not reset:
        X = reorder_columns(convert_row_to_frame(X, estimator.n_features_in_, columns), columns)
    if is_nested_input(X) or is_dask(X):
        X = load_input(X)
    elif not is_frame(X):
        cells = np.array(X, object) if isinstance(X, list | tuple) else X
        X = cells if _has_mixed_cells(cells) else check_rows(X, estimator)
    validate_data(estimator, drop_saved_index(X), reset=reset, skip_check_array=True)
    return X
