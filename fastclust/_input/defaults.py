"""The options that scores, selection functions and plots inherit from a fitted result."""

import enum
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Final

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.chunked import is_chunked
from .._data.columns import read_table
from .._data.containers import is_instance, is_sparse
from .._data.labels import get_labels
from .._data.matrix import as_matrix
from .._distances import MetricLike, as_metric
from .._distances.precomputed import read_square
from .encoder import Encoder
from .spec import InputSpec, MatrixMetric
from .statistics import LINEAR_METHODS
from .validation import validate_input


class FromResult(enum.Enum):
    """The type of `FROM_RESULT`, the default of an argument that a fitted result can supply."""

    FROM_RESULT = enum.auto()

    def __repr__(self) -> str:
        return self.name


FROM_RESULT: Final = FromResult.FROM_RESULT


def _get_fitted_spec(labels: Any) -> InputSpec | None:
    """Return None unless `labels` is a result or an estimator that records its metric."""
    if is_instance(labels, "sklearn.pipeline.Pipeline"):
        return _get_fitted_spec(labels[-1])
    if get_labels(labels) is labels:
        return None
    if is_instance(labels, "sklearn.base.ClusterMixin") and hasattr(labels, "children_"):
        takes_matrix = callable(labels.metric) and labels.connectivity is None
        return InputSpec(as_metric(MatrixMetric(labels.metric) if takes_matrix else labels.metric))
    if is_instance(labels, "sklearn.cluster.DBSCAN", "sklearn.cluster.HDBSCAN"):
        params = dict(labels.metric_params or {})
        if labels.metric == "minkowski" and getattr(labels, "p", None):
            params["p"] = labels.p
        return InputSpec(as_metric(labels.metric, params))
    spec = getattr(labels, "_spec", None)
    return spec.to_options() if isinstance(spec, InputSpec) else None


def _is_distance_input(X: Any, row_count: int, is_fit_on_distances: bool) -> bool:
    try:
        shape = np.shape(X)
        if shape == (math.comb(row_count, 2),):
            return is_fit_on_distances or shape != (row_count,)
        if not is_fit_on_distances or shape != (row_count, row_count):
            return False
        read_square(X, ThreadExecutor(1))
    except ValueError:
        return False
    return True


def _may_have_missing(X: Any) -> bool:
    if is_sparse(X) or is_chunked(X):
        return False
    if type(X) is np.ndarray and X.dtype.kind in "iuf":
        return bool(np.isnan(X).any())
    try:
        return any(column.is_missing.any() for column in read_table(X).columns)
    except ValueError:  # the caller's reader accepts X, or reports the error
        return True


def _is_encoded(X: Any, encoder: Encoder) -> bool:
    """Return True if `X` is already scaled, like `result.scaling.transform(table)`."""
    means, scales = encoder.scaling.means, encoder.scaling.scales
    if is_sparse(X) or is_chunked(X):
        return False
    try:
        if np.shape(X)[1:] != means.shape:
            return False
        values = as_matrix(X, "X", ThreadExecutor(1)).values
        if len(means) != len(encoder.kinds):  # a column for each level
            return True
        minima, maxima = np.fmin.reduce(values), np.fmax.reduce(values)
        if encoder.scaling._knots:  # which map the extremes of the fit to known values
            limits = encoder.scaling._encode_points(np.outer([-1, 1], np.full(len(means), 1e300)))
            return np.allclose([minima, maxima], limits, atol=1e-4)
        factors = encoder.scaling._factors
        factors = np.ones(len(means)) if factors is None else factors
        # With any sample weights, an unweighted scale is at most the range of its raw column.
        with np.errstate(over="ignore"):
            is_range_too_small = (minima < maxima) & (maxima - minima < scales * factors / 2)
        if is_range_too_small.any() and not ((minima > 1e-4) | (maxima < -1e-4)).any():
            return True
        # One column suffices: if raw values passed this test, the encoder would change nothing.
        changes = np.nan_to_num(np.abs(np.log(scales)) + np.abs(means / scales), posinf=0)
        index = np.where(factors > 0, changes, -1).argmax()
        column = values[:, [index]] / float(factors[index])
        specs = (InputSpec(scale=method, allow_missing=True) for method in LINEAR_METHODS)
        fits = (validate_input(column, spec, ThreadExecutor(1)).spec.encoder for spec in specs)
        return any(
            fit and np.allclose([fit.scaling.means, fit.scaling.scales], [[0], [1]], atol=1e-4)
            for fit in fits
        )
    except ValueError:
        return False


def resolve_spec(
    labels: Any,
    X: Any,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    metric_params: Mapping[str, Any] | None = None,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
) -> InputSpec:
    """Combine a caller's arguments with the settings of the fit that `labels` came from.

    An argument other than `FROM_RESULT` is returned unchanged. The others come from `labels` if it
    is a fitted result, one of our estimators, or a pipeline that ends in one. Otherwise they are
    "euclidean", no scaling and False.

    A setting of the fit is not used where it cannot apply to the caller's `X` and arguments:

    - The metric is "precomputed" if `X` is condensed distances, or is square distances after a fit
      on distances. For rows after a fit on distances it is "euclidean", as it is if `scale`
      is given after a fit under "gower" or "haversine".
    - The fit's `metric_params` are used only with its metric, and the caller's override them.
    - The encoder is omitted if the metric rejects `scale`, or if `X` is already scaled.
    - `allow_missing` is False if `X` has no missing value. A Gower fit counts as allowing them.
    """
    fitted, params = _get_fitted_spec(labels), dict(metric_params or {})
    is_metric_inherited = metric is FROM_RESULT and fitted is not None
    name = "euclidean" if metric is FROM_RESULT else metric
    fitted, new_scale = fitted or InputSpec(), None if scale is FROM_RESULT else scale
    if is_metric_inherited:
        is_precomputed = fitted.metric.is_precomputed
        if _is_distance_input(X, np.shape(get_labels(labels))[0], is_precomputed):
            name = "precomputed"
        elif not is_precomputed and (fitted.metric.supports_scale or not new_scale):
            name, inherited = fitted.metric.name, dict(fitted.metric.params)
            if scale is not FROM_RESULT and (scale or fitted.encoder):  # variances in other units
                inherited = {key: inherited[key] for key in inherited.keys() - {"V", "VI"}}
            params = inherited | params
    resolved = as_metric(name, params)

    if allow_missing is FROM_RESULT:
        was_allowed = fitted.allow_missing or fitted.metric.is_mixed
        allow_missing = was_allowed and not resolved.is_precomputed and _may_have_missing(X)
    encoder = None
    is_scale_inherited = scale is FROM_RESULT and resolved.supports_scale
    if is_scale_inherited and fitted.encoder and not _is_encoded(X, fitted.encoder):
        encoder = replace(fitted.encoder, allow_missing=bool(allow_missing))
    weights = fitted.feature_weights if resolved.is_mixed else None
    return InputSpec(resolved, new_scale, allow_missing, encoder, feature_weights=weights)
