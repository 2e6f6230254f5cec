"""The functions of fastcluster, under its names and conventions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import hierarchy
from .._core.arguments import check_choice
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.columns import as_cells, read_table
from .._data.containers import is_frame, is_sparse
from .._data.matrix import as_numbers, as_rows, check_finite_matrix
from .._distances import EUCLIDEAN, MetricLike, as_metric, invert_covariance, scan_condensed
from .._input import InputSpec, load_input, read_condensed_distances, read_numeric_rows
from .._kernels.jit import Array
from ..hierarchy import METHODS, MethodLike, describe_shortcut

_CENTER_METHODS = tuple(name for name, method in METHODS.items() if method.has_centers)
_INFINITY_METHODS = ("single", "complete", "average")
_MAX_MATRIX_BYTES = 2**26  # the maximum for a distance matrix in `linkage_vector`
_EXTRAARG_METRICS = ("minkowski", "seuclidean", "mahalanobis")


def _compute_kulsinski(u: Array, v: Array) -> float:
    common = np.count_nonzero(u * v)
    return 1 - (common / u.sum() + common / v.sum()) / 2 if common else float(u.any() or v.any())


# Boolean metrics as (metric, increasing transform). Single linkage commutes with the transform.
_BOOLEAN_METRICS: dict[MetricLike, tuple[MetricLike, Callable[[Array], Array]]] = {
    "matching": ("hamming", lambda d: d),
    "sokalmichener": ("hamming", lambda d: d),
    "rogerstanimoto": ("hamming", lambda d: 2 * d / (1 + d)),
    "dice": ("jaccard", lambda d: d / (2 - d)),
    "sokalsneath": ("jaccard", lambda d: 2 * d / (1 + d)),
    "russellrao": ("russellrao", lambda d: d),
    "yule": ("yule", lambda d: d),
    "kulsinski": (_compute_kulsinski, lambda d: d),
}


def _read_finite_rows(X: Any) -> Array:
    workers = ThreadExecutor()
    check_finite_matrix(read_numeric_rows(X, InputSpec(), workers), "X", workers)
    return as_rows(X, "X")


def _link_single_row(row: Any, is_table: bool = False) -> Array:
    """Return no merges: fastcluster accepts a single row, unlike SciPy."""
    read = read_table if is_table else _read_finite_rows
    read(row.toarray() if is_sparse(row) else row)
    return np.empty((0, 4))


def _link_with_infinities(distances: Array, method: MethodLike, options: dict[str, Any]) -> Array:
    """Replace infinity with a sentinel so large that no average with it is below `upper_bound`."""
    upper_bound = 2 * float(np.abs(distances).max(where=np.isfinite(distances), initial=1))
    sentinel = 4 * (upper_bound * len(distances))
    Z = hierarchy.linkage(np.minimum(distances, sentinel), method, **options)
    Z[Z[:, 2] > upper_bound, 2] = np.inf
    return Z


@fill_docstring
def linkage(
    X: ArrayLike,
    method: MethodLike = "single",
    metric: MetricLike = "euclidean",
    preserve_input: bool = True,
    **options: Any,
) -> NDArray[np.float64]:
    """Merge the closest clusters until one is left, and return SciPy's linkage matrix.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or array-like of shape (n (n - 1) / 2,)
        Rows, or their condensed distances. It is never modified. Sparse rows are never densified,
        and support the metrics "cosine", "euclidean" and "sqeuclidean".
    method : str, sequence of four floats, or callable, default "single"
        One of "single", "complete", "average", "weighted", "centroid", "median" and "ward", or any
        other method of `fastclust.hierarchy.linkage`.
    metric : str or callable, default "euclidean"
        A metric that `scipy.spatial.distance.pdist` accepts, "gower" for a table of mixed columns,
        "spearman", "haversine", a function of two rows, or "precomputed" for a square matrix of
        distances. Condensed input ignores it.
    preserve_input : bool, default True
        Accepted as in fastcluster, but the input is always preserved.
    **options
        The other arguments of `fastclust.hierarchy.linkage`, such as `allow_missing`.

    {returns_linkage}

    Notes
    -----
    Like fastcluster and unlike SciPy, this accepts three kinds of input: one row, which gives
    no merges; any metric under Ward, centroid and median linkage; and infinite condensed distances
    under single, complete and average linkage.

    References
    ----------
    .. [1] Müllner (2013), "fastcluster: Fast hierarchical, agglomerative clustering routines for R
       and Python".

    Examples
    --------
    >>> linkage([[0.0], [1.0], [5.0]], "average").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.5, 3.0]]
    """
    if not options and (Z := hierarchy.link_small_input(X, method, metric)) is not None:
        return Z
    name = method if isinstance(method, str) else None
    workers, params = ThreadExecutor(options.get("n_threads")), options.get("metric_params")
    resolved, allow_missing = as_metric(metric, params), options.get("allow_missing", False)
    data = as_cells(X, "X") if resolved.is_mixed and not is_frame(X) else load_input(X)
    if len(data.shape) == 1 and name in _INFINITY_METHODS:
        data = scan_condensed(as_numbers(data, "X"), "X", workers)
        if data.max_magnitude == math.inf and np.isposinf(data.values).any():
            return _link_with_infinities(data.values, method, options)
    elif len(data.shape) == 2 and name in METHODS:
        if data.shape[0] == 1:
            return _link_single_row(data, resolved.is_mixed or allow_missing)
        if name in _CENTER_METHODS and not (resolved == EUCLIDEAN or resolved.is_precomputed):
            data, _ = read_condensed_distances(
                data, metric, workers, 2.0, params, allow_missing=allow_missing
            )
    return hierarchy.linkage(data, method, metric, **options)


def _whiten_rows(X: Array, metric: MetricLike, extraarg: Any) -> Array:
    """Return rows whose Euclidean distances are the "seuclidean" or "mahalanobis" ones of `X`."""
    X, d = X - X[0].astype(np.float64), X.shape[1]
    if metric == "seuclidean":
        variances = X.var(axis=0, ddof=1) if extraarg is None else as_numbers(extraarg, "extraarg")
        if variances.shape != (d,) or not (variances > 0).all():
            raise ValueError(
                f"metric 'seuclidean' needs a positive variance for each of the {d} features. "
                "Drop the constant ones, or pass the variances as extraarg."
            )
        return X / np.sqrt(variances)
    inverse = invert_covariance(X) if extraarg is None else np.asarray(extraarg)
    if inverse.shape == (d, d):
        values, vectors = np.linalg.eigh((inverse + inverse.T) / 2)
        if values[0] >= -1e-12 * values[-1]:
            return X @ (vectors * np.sqrt(values.clip(0)))
    raise ValueError(
        f"metric 'mahalanobis' needs a positive semi-definite matrix of shape ({d}, {d}). "
        "Pass the inverse covariance as extraarg."
    )


@fill_docstring
def linkage_vector(
    X: ArrayLike, method: str = "single", metric: MetricLike = "euclidean", extraarg: Any = None
) -> NDArray[np.float64]:
    """Compute a linkage matrix from rows, in memory that is linear in their number.

    Parameters
    ----------
    {X}
    method : {"single", "ward", "centroid", "median"}, default "single"
        The linkage method.
    metric : str or callable, default "euclidean"
        A metric's name in fastcluster, or a function of two rows. Only single linkage supports one
        other than "euclidean".
    extraarg : float or array-like, optional
        The p of "minkowski", the variances of "seuclidean" or the inverse covariance of
        "mahalanobis".

    {returns_linkage}

    References
    ----------
    .. [1] Müllner (2013), "fastcluster: Fast hierarchical, agglomerative clustering routines for R
       and Python".

    Examples
    --------
    >>> linkage_vector([[0, 0], [1, 1], [5, 3]], "single", "chebychev")[:, 2].tolist()
    [1.0, 4.0]
    """
    if method not in _CENTER_METHODS:
        check_choice(method, "method", ("single", *_CENTER_METHODS))
    elif metric != "euclidean":
        raise ValueError(
            f"{method} linkage requires the Euclidean metric, but metric is {metric!r}."
        )
    if extraarg is not None and metric not in _EXTRAARG_METRICS:
        raise ValueError(f"extraarg is given, but metric is not one of {_EXTRAARG_METRICS}.")
    rows = load_input(X)
    if len(rows.shape) != 2:
        raise ValueError(f"X has shape {rows.shape}, but must be 2-D: (rows, features).")
    if rows.shape[0] == 1:
        return _link_single_row(rows)

    params, transform = None, None
    if metric == "minkowski" and extraarg is not None:
        params = {"p": extraarg}
    elif metric in ("seuclidean", "mahalanobis"):
        rows, metric = _whiten_rows(_read_finite_rows(rows), metric, extraarg), "euclidean"
    elif metric in _BOOLEAN_METRICS:
        rows, (metric, transform) = _read_finite_rows(rows) != 0, _BOOLEAN_METRICS[metric]
    budget = None if 16 * rows.shape[0] ** 2 < _MAX_MATRIX_BYTES else _MAX_MATRIX_BYTES
    Z = hierarchy.linkage(rows, method, metric, metric_params=params, memory_budget=budget)
    if transform:
        Z[:, 2] = transform(Z[:, 2])
    return Z


def _make_shortcut(method: str) -> Callable[[ArrayLike], NDArray[np.float64]]:
    def shortcut(D: ArrayLike) -> NDArray[np.float64]:
        return linkage(D, method)

    shortcut.__name__ = shortcut.__qualname__ = method
    shortcut.__doc__ = describe_shortcut(method, "D")
    return shortcut


single, complete, average, weighted, ward, centroid, median = map(_make_shortcut, METHODS)
