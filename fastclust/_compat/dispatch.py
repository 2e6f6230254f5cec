"""Dispatch of a patched call to fastclust's implementation or to the original function."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.containers import is_sparse
from .._data.matrix import as_numbers
from ..hierarchy import get_link_color_palette, read_tree, set_link_color_palette
from .call_log import record_call, record_fallback

Function = Callable[..., Any]

# Metrics that fastclust compiles, or whose input it validates more strictly than scikit-learn.
_SILHOUETTE_METRICS = (
    "euclidean l2 sqeuclidean cityblock manhattan l1 chebyshev minkowski cosine correlation "
    "hamming jaccard haversine mahalanobis precomputed"
)
_MAX_SQUARABLE = np.sqrt(np.finfo(float).max)


def _has_foreign_type(value: Any) -> bool:
    """Return True for a tensor or an uncommon float dtype, which the original may preserve."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and value.dtype not in (np.float64, np.float32)
    return hasattr(type(value), "__dlpack__")


def _find_fallback_reason(name: str, arguments: dict[str, Any]) -> str | None:
    """Return why fastclust would be no faster, or would return a different result, if so."""
    rows, metric = arguments.get("X"), arguments.get("metric", "euclidean")
    if name.startswith("silhouette"):
        if is_sparse(rows):
            return "X is sparse" if metric != "precomputed" else None
        if not (callable(metric) or metric in _SILHOUETTE_METRICS.split()):
            return f"metric={metric!r} is not compiled"
    if callable(metric) and np.asarray(rows).dtype == bool:
        return "metric is a callable on booleans"  # to which fastclust would pass floats
    if name == "set_link_color_palette":
        return "the palette is SciPy's"
    for parameter, value in arguments.items():
        if _has_foreign_type(value):
            return f"{parameter} is a tensor, or neither float32 nor float64"
    return None


def is_masked_or_huge(value: Any) -> bool:
    """Return True if the original would use masked values, or squares that overflow."""
    if np.ma.is_masked(value):
        return True
    with contextlib.suppress(TypeError, ValueError):
        array = as_numbers(value, "value")
        is_huge = np.isfinite(array) & (abs(array) > _MAX_SQUARABLE)
        return bool((is_huge | (np.isnan(array) & ~np.isnan(np.asarray(value, float)))).any())
    return False


def _is_invalid_linkage(Z: Any) -> bool:
    """Return True if `Z` has node ids with which SciPy would index out of bounds."""
    if np.ndim(Z) != 2 or np.shape(Z)[1] != 4:
        return False
    try:
        read_tree(np.asarray(Z, float))
    except ValueError:
        return True
    return False


def _must_reraise(arguments: dict[str, Any]) -> bool:
    """Return True if the original would silently return a wrong result for rejected input."""
    metric = arguments.get("metric")
    if callable(metric) or metric in ("precomputed", "mahalanobis", "mahal", "mah"):
        return True
    return _is_invalid_linkage(arguments.get("Z")) or any(
        map(is_masked_or_huge, arguments.values())
    )


def _wrap_dendrogram(original: Function, replacement: Function) -> Function:
    scipy_module = sys.modules[original.__module__]

    def dendrogram(*args: Any, **kwargs: Any) -> Any:
        previous = get_link_color_palette()
        set_link_color_palette(scipy_module._link_line_colors)
        try:
            return replacement(*args, **kwargs)
        finally:
            set_link_color_palette(previous)

    return dendrogram


def _wrap_silhouette_samples(replacement: Function) -> Function:
    """Make `silhouette_samples` return float64 for metrics that scikit-learn delegates to SciPy."""

    def silhouette_samples(*args: Any, **kwargs: Any) -> Any:
        scores, metric = replacement(*args, **kwargs), kwargs.get("metric", "euclidean")
        keeps_dtype = callable(metric) or metric in ("euclidean", "l2", "cosine", "precomputed")
        return scores if keeps_dtype else scores.astype(float, copy=False)

    return silhouette_samples


def make_dispatcher(original: Function, replacement: Function) -> Function:
    """Return a wrapper of `original` that calls `replacement` whenever that applies."""
    name, parameters = original.__name__, list(inspect.signature(original).parameters)
    full_name = f"{original.__module__.partition('._')[0]}.{name}"
    if name == "dendrogram":
        replacement = _wrap_dendrogram(original, replacement)
    elif name == "silhouette_samples":
        replacement = _wrap_silhouette_samples(replacement)

    @functools.wraps(original)
    def dispatch_call(*args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(parameters, args, strict=False)) | kwargs
        with record_call(full_name):
            if name == "dendrogram" and not arguments.get("no_plot"):
                # The plot must have SciPy's artists, unless the tree exceeds its recursion limit.
                with contextlib.suppress(RecursionError):
                    result = original(*args, **kwargs)
                    record_fallback("SciPy draws the plot")
                    return result
            if reason := _find_fallback_reason(name, arguments):
                record_fallback(reason)
            else:
                try:
                    return replacement(*args, **kwargs)
                except (NotImplementedError, TypeError, ValueError) as error:
                    if isinstance(error, ValueError) and _must_reraise(arguments):
                        raise
                    record_fallback(error)
            return original(*args, **kwargs)

    return dispatch_call
