"""The tags and the input validation of the estimators that wrap a native result."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._core.serializable import Stored
from ..._data.containers import drop_saved_index, is_frame
from ..._data.matrix import convert_row_to_frame, is_nested_input, reorder_columns
from ..._distances import MetricLike, as_metric
from ..._input import FittedResult, InputSpec, load_input
from .base import check_rows


class ResultMixin(Stored):
    """Precedes scikit-learn's base classes. The `fit` of a subclass sets `_result`."""

    metric: MetricLike
    scale: str | None
    allow_missing: bool
    n_features_in_: int
    _result: FittedResult

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    @property
    def _spec(self) -> InputSpec:
        return self._result._spec

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        allows_missing = bool(self.allow_missing) or self.metric == "gower"
        is_precomputed = self.metric == "precomputed"
        tags.input_tags.allow_nan, tags.input_tags.pairwise = allows_missing, is_precomputed
        tags.input_tags.sparse = not (allows_missing or is_precomputed or self.scale)
        return tags

    def _validate_rows(self, X: Any, *, reset: bool = False) -> Any:
        accepts_strings = self.scale is not None or as_metric(self.metric).is_mixed
        if not reset:
            check_is_fitted(self)
            names = tuple(getattr(self, "feature_names_in_", ())) or None
            X = convert_row_to_frame(X, self.n_features_in_, names)
            X = reorder_columns(X, names) if accepts_strings else X
        if is_nested_input(X):
            X = load_input(X)
        elif not accepts_strings or is_frame(X):
            X = check_rows(X, self)
        elif not hasattr(X, "shape"):
            X = np.asarray(X, object)
        validate_data(self, drop_saved_index(X), reset=reset, skip_check_array=True)
        return X
