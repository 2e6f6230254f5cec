"""The condensed matrix of pairwise distances."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import memory
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec, validate_input


@fill_docstring
def pdist(
    X: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    metric_params: Mapping[str, Any] | None = None,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    n_threads: int | None = None,
) -> NDArray[np.float64]:
    """Compute the distance between every pair of rows, as `linkage` does.

    Parameters
    ----------
    X : array-like, table or sparse matrix of shape (n, d)
        The rows. It is never modified.
    {metric}
        It may also be "gower" for a table of mixed columns, "spearman" or "haversine".
    metric_params : dict, optional
        Arguments of the metric, such as ``{"p": 3}`` for "minkowski".
    {scale}
    {feature_weights}
    {allow_missing}
    {n_threads}

    Returns
    -------
    ndarray of shape (n (n - 1) / 2,)
        The condensed distances, which `scipy.spatial.distance.squareform` makes square.

    Raises
    ------
    MemoryError
        If the distances do not fit in memory.

    See Also
    --------
    fastclust.hierarchy.linkage : The whole tree, as a linkage matrix.
    fastclust.NeighborIndex : Nearest-neighbor and radius queries.

    References
    ----------
    .. [1] Gower (1971), "A general coefficient of similarity and some of its properties".

    Examples
    --------
    >>> pdist([[0, "red"], [5, "red"], [10, None]], "gower").tolist()
    [0.25, 1.0, 0.5]
    """
    workers = ThreadExecutor(n_threads)
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    source = validate_input(X, spec, workers, accept_condensed=True).to_source()
    if source.space is None:
        raise ValueError("X already holds distances. Give rows, as a 2-D table, and their metric.")
    memory.check_available(
        source.condensed_nbytes, None, f"Measuring {source.n:,} rows", "Use fewer."
    )
    values = source.to_condensed(workers).values
    values.setflags(write=True)  # the array is newly allocated, so no copy is needed
    return source.units.to_original(values, in_place=True)
