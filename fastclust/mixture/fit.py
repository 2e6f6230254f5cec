"""The public `gaussian_mixture`: its input, its initialization and its restarts."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import (
    as_cluster_count,
    as_count,
    as_generator,
    as_non_negative,
    check_choice,
)
from .._core.docstrings import fill_docstring
from .._core.exceptions import ConvergenceWarning
from .._core.threads import ThreadExecutor
from .._data.dataset import Dataset
from .._data.matrix import Matrix, as_matrix, as_read_only, check_finite_matrix, format_columns
from .._data.missing import IncompleteDataset
from .._data.validation import as_local_dataset
from .._input import InputSpec
from .._kernels.jit import Array
from ..centroids import fit_kmeans, sample_rows
from .em import EMFit, estimate_from_centers, run_em
from .parameters import COVARIANCE_TYPES, MixtureParameters, check_model_size
from .passes import MixtureModel
from .result import GaussianMixtureResult
from .rows import Summary, as_mixture_dataset, read_mixture_input, summarize_rows

_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT, _MAX_SAMPLE_VALUES = 2**16, 64, 2**24
_MAX_DEVIATION_RATIO = 30  # beyond it the features are in different units, and k-means scales them
_CONSTANT_RTOL = 2.0**-50  # of a deviation over the mean, below which it is rounding error
_BULK_SAMPLE_ROWS, _MAX_VARIANCE_RATIO = 512, 1e3
_KMEANS_TOL = 1e-4


def _estimate_bulk_variances(X: Array) -> Array:
    """Return each column's variance once the gaps to distant values are closed, or 0 if unknown."""
    values = np.sort(np.ascontiguousarray(X.T))  # NaN comes last
    gaps = np.diff(values, prepend=values[:, :1])
    counts = np.count_nonzero(gaps > 0, axis=1, keepdims=True)
    medians = -np.take_along_axis(np.sort(-gaps), counts // 2, axis=1)  # of the positive gaps
    max_gaps = counts * medians  # about the range of the bulk
    positions = np.minimum(gaps, max_gaps).cumsum(axis=1)
    positions[:, 0] = 0  # even if the column has no values
    return np.nanvar(positions, axis=1)


def _limit_variances(data: Dataset, variances: Array) -> Array:
    """Keep sentinels and distant groups from inflating `variances` beyond the components' scale."""
    size = min(data.n, _BULK_SAMPLE_ROWS)
    sample = np.asarray(data.take(sample_rows(data, size, np.random.default_rng(0))).X, float)
    limits = _MAX_VARIANCE_RATIO * _estimate_bulk_variances(sample)
    return np.where(limits > 0, np.minimum(variances, limits), variances)


def _compute_variances(data: Dataset, matrix: Matrix) -> tuple[Array, Array]:
    """Return the weighted variance of each feature, or 1 if it is constant, and which are."""
    if data.has_missing:
        values = np.ma.masked_invalid(np.asarray(data.X, float))
        means = np.ma.average(values, axis=0, weights=data.weights)
        if (is_empty := np.ma.getmaskarray(means)).any():
            raise ValueError(
                f"X has no value at all in {format_columns(matrix, np.flatnonzero(is_empty))}, so "
                "the components are undefined there. Drop every such column."
            )
        variances = np.ma.average((values - means) ** 2, axis=0, weights=data.weights)
    else:
        first, zeros = data.get_rows(np.zeros(1, np.intp)), np.zeros(data.n_features)
        _, _, (means,), (variances,) = estimate_from_centers(data, first, zeros + 1, "diag", zeros)
    is_constant = np.asarray(variances <= np.maximum((_CONSTANT_RTOL * means) ** 2, 1e-280))
    return np.where(is_constant, 1.0, _limit_variances(data, variances)), is_constant


def _choose_deviations(variances: Array, is_constant: Array) -> Array:
    """Return the units in which the initial centers are found and the rows assigned to them."""
    varying = variances[~is_constant]
    if not len(varying) or varying.max() > _MAX_DEVIATION_RATIO**2 * varying.min():
        return np.sqrt(variances)
    return np.where(is_constant, 1, np.sqrt(varying.mean()))


def _find_centers(data: Dataset, k: int, deviations: Array, rng: np.random.Generator) -> Array:
    """Run k-means on the rows, or on a sample of them."""
    size = max(
        min(_SAMPLE_ROWS, _MAX_SAMPLE_VALUES // data.n_features), _SAMPLE_ROWS_PER_COMPONENT * k
    )
    if data.n <= size:
        sample = data.take(np.arange(data.n))
    else:
        sample = data.take(sample_rows(data, size, rng)).with_weights(None)
    rows = np.asarray(sample.X, float) / deviations
    rows[:, np.isnan(rows).all(axis=0)] = 0
    matrix = Matrix(as_read_only(rows), rows.dtype, None, allow_missing=data.has_missing)
    scaled = as_local_dataset(matrix, data.workers, sample.weights)
    if isinstance(scaled, IncompleteDataset):
        scaled = scaled.with_fill(np.nanmean(rows, axis=0))
    fit = fit_kmeans(scaled, k, rng, tol=_KMEANS_TOL)
    return scaled.units.to_original(fit.centers) * deviations


def _read_init(
    init: Any, k: int, covariance_type: str, spec: InputSpec
) -> MixtureParameters | Array | None:
    """Return the given parameters or means, in the units of the encoded rows, or None."""
    if isinstance(init, str):
        check_choice(init, "init", ("k-means",))
        return None
    shape = k, spec.n_features
    if isinstance(init, GaussianMixtureResult):
        if (init.means.shape, init.covariance_type) != (shape, covariance_type):
            raise ValueError(
                f"init has {init.covariance_type!r} covariances and means of shape "
                f"{init.means.shape}. Give a result with {covariance_type!r} and {shape}."
            )
        parameters = MixtureParameters(covariance_type, init.weights, init.means, init.covariances)
        return parameters.rescale(spec.encoder.scaling) if spec.encoder else parameters
    means = as_matrix(init, "init", ThreadExecutor(1))
    check_finite_matrix(means, "init", ThreadExecutor(1))
    if means.values.shape != shape:
        raise ValueError(f"init has shape {means.values.shape}. Give means of shape {shape}.")
    values = means.values.astype(float)
    return spec.encoder.encode_centers(values) if spec.encoder else values


def _find_unused_components(parameters: MixtureParameters, sizes: Array) -> Array:
    """Return a mask of the components with weight 0, or with no label and another's mean."""
    _, codes, counts = np.unique(parameters.means, axis=0, return_inverse=True, return_counts=True)
    return (parameters.weights == 0) | ((sizes == 0) & (counts[codes] > 1))


@fill_docstring
def gaussian_mixture(
    X: ArrayLike,
    n_components: int,
    covariance_type: str = "full",
    *,
    init: str | ArrayLike | GaussianMixtureResult = "k-means",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-3,
    reg_covar: float = 1e-6,
    scale: str | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    rng: Any = None,
    n_threads: int | None = None,
) -> GaussianMixtureResult:
    """Fit a mixture of Gaussians by expectation-maximization [1]_.

    Unlike those of k-means, the clusters may be elongated, overlap and differ in size, and each row
    has a probability of belonging to each.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The data: n rows of d finite numbers. It is never modified. Memory-mapped files and Zarr,
        HDF5 and Dask arrays are read in blocks.
    n_components : int
        The number of Gaussians, from 1 to the number of rows.
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
        Each component has its own matrix, all share one, each has a variance for each feature, or
        each has a single variance.
    init : "k-means", array-like of shape (n_components, d) or GaussianMixtureResult
        Start from the rows nearest to k-means centers or to the given means, or continue from a
        result. By default k-means runs on a sample, and standardizes features whose deviations
        differ by a factor of over 30.
    n_init : int, default 1
        The number of restarts from k-means. The highest likelihood is kept.
    max_iter : int, default 300
        The maximum number of iterations per run.
    tol : float, default 1e-3
        Stop once the mean log-likelihood of a row changes by less than this.
    reg_covar : float, default 1e-6
        This fraction of each feature's variance in `X` is added to its variance in every component,
        so that none collapses. Values far from the rest, such as sentinels, barely count in it.
        For a constant feature, `reg_covar` itself is added.
    {scale}
    {allow_missing}
        Each row has its marginal likelihood, and the fit uses conditional moments [2]_.
    {sample_weight}
        A weight acts as that many copies of the row, in the information criteria too.
    {rng}
    {n_threads}

    Returns
    -------
    GaussianMixtureResult
        The parameters, labels and information criteria, and methods for new rows.

    Raises
    ------
    ValueError
        If a covariance is singular, which a positive `reg_covar` prevents. It names the component.

    Warns
    -----
    ConvergenceWarning
        If `max_iter` ended the best run although `tol` is positive, or a component has no rows.

    See Also
    --------
    choose_k : With ``method="gaussian_mixture"``, it compares counts and covariance types.

    Notes
    -----
    An iteration takes O(n k d²) time with full covariances, and about O(n k d) with the others.
    Memory beside `X` and the labels does not grow with n.

    References
    ----------
    .. [1] Dempster, Laird and Rubin (1977), "Maximum likelihood from incomplete data via the EM
       algorithm".
    .. [2] Ghahramani and Jordan (1994), "Supervised learning from incomplete data via an EM
       approach".

    Examples
    --------
    >>> result = gaussian_mixture([[0], [1], [2], [10], [14], [18]], 2, init=[[0], [9]])
    >>> result.means.round(1).tolist(), result.covariances.round(1).tolist()
    ([[1.0], [14.0]], [[[0.7]], [[10.7]]])
    """
    check_choice(covariance_type, "covariance_type", COVARIANCE_TYPES)
    n_init, max_iter = as_count(n_init, "n_init"), as_count(max_iter, "max_iter")
    tol = as_non_negative(tol, "tol")
    generator, workers = as_generator(rng), ThreadExecutor(n_threads)
    if as_non_negative(reg_covar, "reg_covar") == math.inf:
        raise ValueError("reg_covar is inf. Give a finite number of 0 or more.")
    spec = InputSpec(scale=scale, allow_missing=allow_missing)
    validated = read_mixture_input(X, spec, workers, sample_weight)
    data = as_mixture_dataset(validated.matrix, workers, validated.weights)
    k = as_cluster_count(n_components, data.n, "n_components")
    check_model_size(k, data.n_features, covariance_type, workers)
    start = _read_init(init, k, covariance_type, validated.spec)
    variances, is_constant = _compute_variances(data, validated.matrix)
    deviations, added_variances = _choose_deviations(variances, is_constant), reg_covar * variances
    if covariance_type == "spherical" and not is_constant.all():
        added_variances[is_constant] = 0

    def run_once() -> tuple[EMFit, Summary]:
        parameters = _find_centers(data, k, deviations, generator) if start is None else start
        if not isinstance(parameters, MixtureParameters):
            parameters = estimate_from_centers(
                data, parameters, deviations, covariance_type, added_variances
            )
        fit = run_em(data, parameters, added_variances, max_iter, tol)
        return fit, summarize_rows(data, MixtureModel(fit.parameters, workers, data.has_missing))

    runs = (run_once() for _ in range(n_init if start is None else 1))
    fit, summary = max(runs, key=lambda run: run[1].log_likelihood)
    if tol and not fit.converged:
        message = f"EM did not converge in max_iter={max_iter} iterations. Raise max_iter or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    if (is_unused := _find_unused_components(fit.parameters, summary.sizes)).any():
        message = (
            f"Component {is_unused.argmax()} has no rows: X has too few distinct rows, or its "
            "initial mean equals another or is far from every row."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return GaussianMixtureResult._from_fit(fit, summary, validated, workers)
