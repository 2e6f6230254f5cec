"""The input of the estimators that search for neighbors."""

import contextlib
from collections.abc import Iterator
from typing import Any

from sklearn.neighbors import VALID_METRICS
from sklearn.utils.validation import validate_data

from ..._core.threads import ThreadExecutor
from ..._data.containers import drop_saved_index, is_sparse
from ..._data.validation import check_values
from ..._input import InputSpec, validate_input
from ..call_log import record_fallback
from ..density import translate_metric
from ..dispatch import is_masked_or_huge
from .base import check_rows, load_parts


def choose_metric(estimator: Any, X: Any) -> str | None:
    """Return the native metric of `estimator`, or None if scikit-learn must fit or reject it."""
    algorithm, metric = estimator.algorithm, estimator.metric
    is_valid = algorithm in ("auto", "brute") or (
        metric in VALID_METRICS[algorithm] and not is_sparse(X)
    )
    if estimator.metric_params:
        record_fallback("metric_params is given")
    elif not is_valid:
        record_fallback(f"algorithm={algorithm!r} does not take metric={metric!r} or sparse X")
    elif native_metric := translate_metric(metric, getattr(estimator, "p", 2)):
        return native_metric
    record_fallback(f"metric={metric!r} is not compiled")
    return None


def read_search_rows(estimator: Any, X: Any, *, reset: bool, allow_nonfinite: bool = False) -> Any:
    """Return `X` as an array or a CSR matrix, and record its features if `reset` or check them."""
    workers, X = ThreadExecutor(), load_parts(X)
    checked = check_rows(X, estimator)
    matrix = validate_input(checked, InputSpec(), workers, keep_low_precision=False).matrix
    if not allow_nonfinite:
        check_values(matrix, workers)
    table = drop_saved_index(X) if hasattr(X, "shape") else matrix.values
    validate_data(estimator, table, reset=reset, skip_check_array=True)
    return checked if is_sparse(checked) else matrix.values


@contextlib.contextmanager
def suppress_rejection(rows: Any) -> Iterator[None]:
    """Suppress a native `ValueError`, since scikit-learn accepts more, such as zero vectors.

    It propagates if scikit-learn's distances between `rows` would overflow.
    """
    try:
        yield
    except ValueError as error:
        if is_masked_or_huge(rows):
            raise
        record_fallback(error)
