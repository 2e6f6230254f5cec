"""The public functions that scale numeric features."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import check_choice
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.chunked import is_chunked
from .._data.feature_weights import FeatureWeights, as_column_weights
from .._data.matrix import Matrix
from .._data.validation import check_values
from .._input import InputSpec, Scaling, read_numeric_rows
from .._input.statistics import METHODS, compute_locations_and_scales


@fill_docstring
def scaling(
    X: ArrayLike, method: str = "zscore", *, feature_weights: FeatureWeights | None = None
) -> Scaling:
    """Fit the scaling that `standardize` applies, to use on new rows and to invert on centers.

    Parameters
    ----------
    {X}
    method : {"zscore", "range", "robust", "quantile"}, default "zscore"
        Divide each feature by its population standard deviation, its range or its interquartile
        range. "robust" subtracts the median, needs `X` in memory, and takes 1.349 standard
        deviations in place of an interquartile range of 0. "quantile" gives the z-scores of the
        ranks, and needs `X` in memory.
    {feature_weights}

    Returns
    -------
    Scaling
        Each feature's mean and scale.

    See Also
    --------
    standardize : Scale the columns of an array.
    TableEncoder : Encode any table, in a pipeline.

    Notes
    -----
    Files and Dask collections are read once, in blocks.

    Examples
    --------
    >>> scaling([[0, 7], [10, 7]], "range").scales.tolist()
    [10.0, 1.0]
    """
    workers = ThreadExecutor()
    matrix = read_numeric_rows(X, InputSpec(), workers, in_blocks=is_chunked(X))
    return _fit_scaling(matrix, method, feature_weights, workers)


def _fit_scaling(
    matrix: Matrix, method: str, feature_weights: FeatureWeights | None, workers: ThreadExecutor
) -> Scaling:
    check_choice(method, "method", METHODS)
    check_values(matrix, workers)
    weights = as_column_weights(feature_weights, matrix.columns or range(matrix.values.shape[1]))
    statistics = compute_locations_and_scales(matrix, method, workers)
    return Scaling._from_statistics(statistics, matrix.columns, method, np.sqrt(weights))


@fill_docstring
def standardize(
    X: ArrayLike,
    method: str = "zscore",
    *,
    feature_weights: FeatureWeights | None = None,
    out: Any = None,
) -> Any:
    """Subtract each feature's mean and divide by its scale, so that its unit no longer matters.

    Parameters
    ----------
    {X}
    method : {"zscore", "range", "robust", "quantile"}, default "zscore"
        The statistic by which each feature is divided, as in `scaling`.
    {feature_weights}
    out : array-like of shape (n, d), optional
        An array of floats, in memory or in a file, to fill and return.

    Returns
    -------
    array of shape (n, d)
        The scaled rows, in which constant features are 0. Float32 stays float32, and Dask input
        stays lazy.

    See Also
    --------
    scaling : A fitted scaling, to apply to other rows.
    TableEncoder : Encode any table, in a pipeline.

    Notes
    -----
    Files and Dask collections are read twice, in blocks. Use `scaling` to keep the means and
    scales.

    Examples
    --------
    >>> standardize([[0, 7], [10, 7]], "range").tolist()
    [[-0.5, 0.0], [0.5, 0.0]]
    """
    workers = ThreadExecutor()
    matrix = read_numeric_rows(X, InputSpec(), workers, in_blocks=is_chunked(X))
    return _fit_scaling(matrix, method, feature_weights, workers)._transform(matrix, out, workers)
