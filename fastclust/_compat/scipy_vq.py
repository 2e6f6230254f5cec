"""Vector quantization, with the names and conventions of `scipy.cluster.vq`."""

import enum
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.vq import ClusterError

from .._core.arguments import (
    as_cluster_count,
    as_count,
    as_generator,
    as_non_negative,
    check_choice,
)
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.dataset import LocalDataset
from .._data.matrix import (
    Matrix,
    as_numbers,
    as_rows,
    check_finite_matrix,
    check_same_features,
    get_column_names,
    is_nested_input,
)
from .._data.moments import compute_moments, standardize_features
from .._data.validation import as_local_dataset
from .._input import InputSpec, read_numeric_rows, validate_input
from .._kernels.jit import Array
from ..centroids import MEANS, Predictor, run_kmeans_plusplus
from .scipy_policies import (
    Random,
    compute_assigned_distances,
    run_fixed_steps,
    run_until_converged,
    sample_gaussian_centers,
)

_EMPTY_CLUSTER_MESSAGE = (
    "One of the clusters is empty. Re-run kmeans with a different initialization."
)


class _Default(enum.Enum):
    """SciPy distinguishes `rng=None`, which uses a new seed, from an omitted `rng`."""

    NOT_GIVEN = enum.auto()

    def __repr__(self) -> str:
        return "<not given>"


def _read_observations(
    values: ArrayLike, name: str, workers: ThreadExecutor
) -> tuple[Matrix, bool]:
    """Return the validated matrix, and whether `values` was 1-D and became one column."""
    is_1d = not is_nested_input(values) and np.ndim(values) == 1
    table = as_numbers(values, name)[:, None] if is_1d else values
    validated = validate_input(
        table, InputSpec(), workers, name=name, accept_sparse=False, keep_low_precision=False
    )
    return validated.matrix, is_1d


def _read_code_book(
    values: ArrayLike, name: str, rows: Matrix, is_1d: bool, workers: ThreadExecutor
) -> Matrix:
    codes, are_codes_1d = _read_observations(values, name, workers)
    if is_1d != are_codes_1d:
        raise ValueError(f"{name} and the data must both be 1-D, or both 2-D.")
    check_same_features(codes, name, rows.values.shape[1], rows.columns)
    check_finite_matrix(codes, name, workers)
    return codes


def _get_input_dtype(values: Any) -> np.dtype[Any]:
    dtype = getattr(values, "dtype", None)
    return dtype if isinstance(dtype, np.dtype) else as_rows(values, "values").dtype


def _resolve_rng(rng: Any, seed: Any) -> Random:
    """Return a Generator for `rng`, a RandomState for `seed`, or NumPy's global RandomState."""
    if rng is not _Default.NOT_GIVEN:
        if seed is not None:
            raise TypeError("Got both rng and seed. Pass only one.")
        return as_generator(rng)
    if seed is None or seed is np.random:
        return np.random.mtrand._rand
    return seed if isinstance(seed, Random) else np.random.RandomState(seed)


def _make_code_book(dataset: LocalDataset, centers: Array, is_1d: bool) -> Array:
    return dataset.units.to_original_centers(centers[:, 0] if is_1d else centers)


@fill_docstring
def whiten(obs: ArrayLike, check_finite: bool | None = None) -> Array:
    """Divide each feature by its standard deviation, without subtracting its mean.

    Parameters
    ----------
    {obs}
    check_finite : bool, optional
        If False, a feature that holds NaN or infinity becomes NaN instead of raising `ValueError`.

    Returns
    -------
    ndarray
        The scaled rows, in the shape of `obs`.

    Warns
    -----
    RuntimeWarning
        If a feature is constant, unless `check_finite` is False. That feature is left as it is.

    Examples
    --------
    >>> whiten([[0.0, 10.0], [4.0, 30.0]]).tolist()
    [[0.0, 1.0], [2.0, 3.0]]
    """
    workers, values = ThreadExecutor(), as_numbers(obs, "obs")
    shape = values.shape
    table = values.reshape(shape[0], math.prod(shape[1:])) if values.ndim not in (0, 2) else values
    matrix = read_numeric_rows(table, InputSpec(), workers, name="obs")
    moments = compute_moments(matrix.values, workers)
    if check_finite is not False and not moments.is_finite:
        columns = get_column_names(obs, table.shape[1])
        check_finite_matrix(matrix._replace(columns=columns), "obs", workers)
    scales = moments.deviations
    if np.count_nonzero(scales) < len(scales):
        scales[scales == 0] = 1
        if check_finite is not False:
            message = "Some columns have standard deviation zero, and are left as they are."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    whitened, _ = standardize_features(
        matrix.values, np.zeros(len(scales)), scales, matrix.dtype, workers
    )
    return whitened.reshape(shape)


@fill_docstring
def vq(obs: ArrayLike, code_book: ArrayLike, check_finite: bool = True) -> tuple[Array, Array]:
    """Find each row's nearest code, and its Euclidean distance from it.

    Parameters
    ----------
    {obs}
    code_book : array-like of shape (k, d) or (k,)
        The codes, with as many dimensions as `obs`.
    {check_finite}

    Returns
    -------
    code : ndarray of shape (n,)
        The index of each row's nearest code, the lowest on a tie.
    dist : ndarray of shape (n,)
        The distance to that code.

    Notes
    -----
    The n-by-k matrix of distances is never built. `py_vq` is another name for this function.

    Examples
    --------
    >>> [part.tolist() for part in vq([0.0, 4.0, 9.0], [1.0, 7.0])]
    [[0, 0, 1], [1.0, 3.0, 2.0]]
    """
    workers = ThreadExecutor()
    rows, is_1d = _read_observations(obs, "obs", workers)
    codes = _read_code_book(code_book, "code_book", rows, is_1d, workers)
    dataset, labels = Predictor(codes.values, MEANS).validate_and_label(rows, workers)
    distances = compute_assigned_distances(dataset, dataset.units.to_scaled(codes.values), labels)
    dtype = np.promote_types(_get_input_dtype(obs), _get_input_dtype(code_book))
    if dtype.kind != "f":
        return labels.astype(np.intp), distances
    return labels, distances.astype(np.promote_types(dtype, np.float32), copy=False)


py_vq = vq


@fill_docstring
def kmeans(
    obs: ArrayLike,
    k_or_guess: ArrayLike,
    iter: int = 20,
    thresh: float = 1e-5,
    check_finite: bool = True,
    *,
    rng: Any = _Default.NOT_GIVEN,
    seed: Any = None,
) -> tuple[Array, Any]:
    """Build a code book by k-means, as `scipy.cluster.vq.kmeans` does.

    Runs are stopped and compared by their distortion: the mean distance, not squared, from the rows
    to their nearest codes.

    Parameters
    ----------
    {obs}
    k_or_guess : int or array-like
        The number of codes, or codes to start from.
    iter : int, default 20
        The number of runs from random rows, if no codes are given.
    thresh : float, default 1e-5
        A run stops when the distortion changes by at most this.
    {check_finite}
    rng : int, numpy.random.Generator or None, optional
        A seed for a Generator, or the Generator. An explicit None uses a new seed, as in SciPy.
    {seed}

    Returns
    -------
    codebook : ndarray
        The codes of the best run. Unused codes are dropped, so there may be fewer than requested.
    distortion : float
        The distortion of that code book.

    Raises
    ------
    TypeError
        If both `rng` and `seed` are given.

    {cite_lloyd}

    Examples
    --------
    >>> codebook, distortion = kmeans([0.0, 2.0, 10.0, 12.0], 2, rng=0)
    >>> sorted(codebook.tolist()), float(distortion)
    ([1.0, 11.0], 1.0)
    """
    workers = ThreadExecutor()
    rows, is_1d = _read_observations(obs, "obs", workers)
    n_runs, threshold = as_count(iter, "iter"), as_non_negative(thresh, "thresh")
    if np.size(k_or_guess) == 1:
        count = np.asarray(k_or_guess).item()
        k = as_cluster_count(int(count) if count % 1 == 0 else count, len(rows.values))
        dataset, rng = as_local_dataset(rows, workers), _resolve_rng(rng, seed)
        starts = [dataset.get_rows(rng.choice(dataset.n, k, replace=False)) for _ in range(n_runs)]
    else:
        guess = _read_code_book(k_or_guess, "k_or_guess", rows, is_1d, workers).values
        dataset = as_local_dataset(rows, workers, centers=guess)
        starts = [dataset.units.to_scaled(guess)]
    runs = (run_until_converged(dataset, start, threshold) for start in starts)
    centers, distortion = min(runs, key=lambda run: run[1])
    return _make_code_book(dataset, centers, is_1d), rows.dtype.type(distortion)


def _initialize_centers(dataset: LocalDataset, k: Any, minit: str, rng: Random) -> Array:
    check_choice(minit, "minit", ("random", "points", "++", "matrix"))
    count = as_count(int(k), "k")
    if count != k:
        warnings.warn("k was not an integer, was converted.", stacklevel=3)
    if minit == "random":
        return sample_gaussian_centers(dataset, count, rng)
    if minit == "points":
        count = as_cluster_count(count, dataset.n)
        return dataset.get_rows(rng.choice(dataset.n, count, replace=False))
    draw = rng.integers if isinstance(rng, np.random.Generator) else rng.randint
    first = int(draw(dataset.n))
    return dataset.get_rows(run_kmeans_plusplus(dataset, first, rng.random((count - 1, 1)))[0])


@fill_docstring
def kmeans2(
    data: ArrayLike,
    k: ArrayLike,
    iter: int = 10,
    thresh: float = 1e-5,
    minit: str = "random",
    missing: str = "warn",
    check_finite: bool = True,
    *,
    rng: Any = _Default.NOT_GIVEN,
    seed: Any = None,
) -> tuple[Array, Array]:
    """Run a fixed number of k-means iterations, as `scipy.cluster.vq.kmeans2` does.

    Parameters
    ----------
    data : array-like of shape (n, d) or (n,)
        The observations: rows, or scalar values.
    k : int or array-like
        The number of clusters, or centers to start from.
    iter : int, default 10
        The number of iterations.
    thresh : float, default 1e-5
        Ignored, as in SciPy.
    minit : {"random", "points", "++", "matrix"}, default "random"
        Start from draws of a Gaussian fitted to the data, from random rows, from k-means++, or from
        the centers in `k`.
    missing : {"warn", "raise"}, default "warn"
        What to do when a cluster is empty. After a warning, its center stays where it was.
    {check_finite}
    rng : int, numpy.random.Generator or None, optional
        A seed for a Generator, or the Generator. An explicit None uses a new seed, as in SciPy.
    {seed}

    Returns
    -------
    centroid : ndarray of shape (k, d) or (k,)
        The centers after the last iteration.
    label : ndarray of shape (n,)
        The labels whose means they are. Before convergence, these need not be the nearest centers.

    Raises
    ------
    ClusterError
        If a cluster is empty and `missing` is "raise".
    TypeError
        If both `rng` and `seed` are given.

    {cite_lloyd}
    .. [2] Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".

    Examples
    --------
    >>> [part.tolist() for part in kmeans2([0.0, 2.0, 10.0, 12.0], [0.0, 2.0])]
    [[1.0, 11.0], [0, 0, 1, 1]]
    """
    check_choice(missing, "missing", ("warn", "raise"))
    workers = ThreadExecutor()
    rows, is_1d = _read_observations(data, "data", workers)
    if minit == "matrix" or np.size(k) != 1:
        guess = _read_code_book(k, "k", rows, is_1d, workers).values
        dataset = as_local_dataset(rows, workers, centers=guess)
        centers = dataset.units.to_scaled(guess)
    else:
        dataset = as_local_dataset(rows, workers)
        centers = _initialize_centers(dataset, np.asarray(k).item(), minit, _resolve_rng(rng, seed))

    def report_empty_cluster() -> None:
        if missing == "raise":
            raise ClusterError(_EMPTY_CLUSTER_MESSAGE)
        warnings.warn(_EMPTY_CLUSTER_MESSAGE, stacklevel=6)

    centers, labels = run_fixed_steps(
        dataset, centers, as_count(iter, "iter"), report_empty_cluster
    )
    return _make_code_book(dataset, centers, is_1d), labels
