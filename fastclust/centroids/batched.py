"""Many independent k-means problems in one call."""

import inspect
import math
import threading
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from .._core.arguments import as_count, as_generator
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.containers import is_dask, is_frame, is_sparse
from .._data.matrix import as_numbers, as_rows
from .._data.validation import as_column
from .constrained import LimitArguments
from .kmeans import kmeans
from .optimal_1d_batched import solve_1d_batches
from .result import KMeansResult
from .runs import BATCH_ALGORITHMS

_DISTANCE_BUDGET = 2**23  # per problem, which sets the default max_iter
# In rows × clusters × features. Python overhead dominates a smaller problem, and Ctrl-C would wait
# too long for a thread to finish a larger one.
_MIN_CONCURRENT_SIZE, _MAX_CONCURRENT_SIZE = 2**19, 2**30
_MAX_LLOYD_ITER, _MAX_LLOYD_FEATURES = 2, 16  # up to these, distance bounds do not save time


def _validate_stack(stack: Any) -> Any:
    """Return a list of problems, or an array whose first axis indexes them."""
    if isinstance(stack, list | tuple):
        return stack
    if is_frame(stack) or is_sparse(stack):
        raise ValueError(
            "stack is a table. Give a list of tables, each a problem; or an array, such as "
            "stack.to_numpy().T, for a problem from each column."
        )
    array = as_numbers(stack, "stack")
    if array.ndim not in (2, 3):
        raise ValueError(
            f"stack has shape {array.shape}. Give (problems, rows, features), (problems, values) "
            "or a list of problems. For one problem, use kmeans."
        )
    return array


def _check_length(values: Any, name: str, count: int) -> Sequence[Any]:
    if not hasattr(values, "__len__") or len(values) != count:
        actual = f"has {len(values)} entries" if hasattr(values, "__len__") else f"is {values!r}"
        raise ValueError(f"{name} {actual}, but there are {count} problems. Give one for each.")
    return values


def _broadcast_weights(sample_weight: Any, count: int) -> Sequence[Any]:
    if sample_weight is None:
        return [None] * count
    if not isinstance(sample_weight, list | tuple) or all(map(np.isscalar, sample_weight)):
        sample_weight = as_numbers(sample_weight, "sample_weight")
        if sample_weight.ndim < 2:
            return [sample_weight] * count
    return _check_length(sample_weight, "sample_weight", count)


def _choose_options(
    X: Any, k: int, init: Any, max_iter: int | None, options: dict[str, Any]
) -> dict[str, Any]:
    """Return the `init`, `max_iter` and `algorithm` for one problem."""
    algorithm = options.get("algorithm", "auto")
    shape: Any = getattr(X, "shape", ())
    # `kmeans` rejects other shapes, and a Dask shape may be unknown until it is computed.
    n_rows, n_features = shape if len(shape) == 2 and not is_dask(X) else (1, 1)
    if init is None:
        supports_online = not (is_sparse(X) or is_dask(X) or options.get("allow_missing"))
        is_constrained = any(options.get(name) is not None for name in LimitArguments._fields)
        is_batch = algorithm in BATCH_ALGORITHMS and not options.get("refine")
        init = "online" if supports_online and is_batch and not is_constrained else "k-means++"
    if max_iter is None and isinstance(init, str) and init == "online":
        max_iter = min(max(_DISTANCE_BUDGET // max(n_rows * k, 1), 1), 300)
    is_short = max_iter is not None and max_iter <= _MAX_LLOYD_ITER
    if algorithm == "auto" and is_short and n_features <= _MAX_LLOYD_FEATURES:
        algorithm = "lloyd"  # which gives the same result
    return {"init": init, "max_iter": max_iter, "algorithm": algorithm}


def _estimate_size(problem: Any) -> float:
    """Estimate the number of values in `problem` without reading it."""
    if is_dask(problem):
        return math.inf
    if hasattr(problem, "shape"):
        return math.prod(problem.shape)
    return len(problem) if isinstance(problem, Sized) else 1


def _should_run_concurrently(sizes: list[float], workers: ThreadExecutor) -> bool:
    """Return True if one thread per problem is faster than all threads on each in turn."""
    max_size = min(_MAX_CONCURRENT_SIZE, sum(sizes) / workers.n_threads)
    return sum(sizes) > len(sizes) * _MIN_CONCURRENT_SIZE and max(sizes) <= max_size


def _spawn_generators(rng: np.random.Generator, count: int) -> list[np.random.Generator]:
    if not isinstance(rng.bit_generator.seed_seq, np.random.SeedSequence):
        rng = as_generator(rng.integers(2**63))  # a RandomState cannot spawn
    return rng.spawn(count)


def _check_options(options: dict[str, Any]) -> None:
    for name in options.keys() - (inspect.signature(kmeans).parameters.keys() - {"X"}):
        raise TypeError(f"kmeans_many() got an unexpected keyword argument {name!r}")
    if options.get("checkpoint") is not None:
        raise ValueError("kmeans_many does not support checkpoint. Call kmeans for each problem.")


@fill_docstring
def kmeans_many(
    stack: Any,
    n_clusters: int | Sequence[int],
    init: Any = None,
    *,
    max_iter: int | None = None,
    sample_weight: Any = None,
    rng: Any = None,
    n_threads: int | None = None,
    **options: Any,
) -> list[KMeansResult]:
    """Solve many independent k-means problems, such as those of a product quantizer.

    Each result is that of `kmeans` with the same `init` and options, on any number of threads.

    Parameters
    ----------
    stack : array-like or list
        An array of shape (problems, rows, features), which may be a strided view; one of shape
        (problems, values), for one feature; or a list of problems of any shapes.
    n_clusters : int or sequence of int
        For all the problems, or for each.
    init : str, callable or sequence, optional
        A name or a callable that `kmeans` accepts, or one `init` per problem. The default is
        "online", or "k-means++" for sparse rows, Dask, `allow_missing`, `refine`, size or weight
        limits, and algorithms other than "auto", "lloyd" and "elkan".
    max_iter : int, optional
        The maximum number of iterations in one run. The default is 300. With init="online", which
        leaves little to gain, it is 2**23 // (rows * n_clusters), clipped to [1, 300].
    sample_weight : array-like, optional
        A weight for each row, which the problems share; or such weights for each problem.
    rng : int or numpy.random.Generator, optional
        The seed. Problem `i` draws from ``numpy.random.default_rng(rng).spawn(problems)[i]``.
    {n_threads}
    **options
        Other arguments of `kmeans`, for all the problems, except `checkpoint`.

    Returns
    -------
    list of KMeansResult
        One for each problem, in order.

    Raises
    ------
    ValueError
        If `kmeans` rejects a problem. The message gives its index.

    See Also
    --------
    kmeans : Clusters around means.

    References
    ----------
    .. [1] Jégou, Douze and Schmid (2011), "Product quantization for nearest neighbor search".

    Examples
    --------
    >>> fits = kmeans_many([[0, 2, 10, 12], [5, 6, 7, 30, 32]], 2, rng=0)
    >>> [sorted(fit.centers.ravel().tolist()) for fit in fits]
    [[1.0, 11.0], [6.0, 31.0]]
    """
    _check_options(options)
    problems = _validate_stack(stack)
    workers, generator = ThreadExecutor(n_threads), as_generator(rng)
    count, is_optimal = len(problems), options.get("algorithm") == "optimal"
    if np.ndim(n_clusters):
        ks = [as_count(k, "n_clusters") for k in _check_length(n_clusters, "n_clusters", count)]
    else:
        ks = [as_count(n_clusters, "n_clusters")] * count
    is_shared = init is None or isinstance(init, str) or callable(init)
    inits = [init] * count if is_shared else _check_length(init, "init", count)
    weights, progress_lock = _broadcast_weights(sample_weight, count), threading.Lock()
    max_iter = None if max_iter is None else as_count(max_iter, "max_iter")
    generators = [generator] * count if is_optimal else _spawn_generators(generator, count)

    def report_progress(steps: int) -> None:
        with progress_lock:
            progress.advance(steps)

    def solve_problem(i: int, n_threads: int | None) -> None:
        try:
            X = as_column(problems[i])
            X = as_rows(X, "X") if len(getattr(X, "shape", ())) < 2 else X
            kwargs = options | _choose_options(X, ks[i], inits[i], max_iter, options)
            kwargs |= {"sample_weight": weights[i], "rng": generators[i], "n_threads": n_threads}
            results[i] = kmeans(X, ks[i], **kwargs)
        except ValueError as error:
            raise ValueError(f"In problem {i}: {error}") from error
        report_progress(1)

    results: dict[int, KMeansResult] = {}
    with Progress("k-means", count, "problems") as progress:
        if is_optimal and len(options) == 1 and init is None:
            results = solve_1d_batches(problems, ks, weights, workers, report_progress)
        pending = [i for i in range(count) if i not in results]
        sizes = [ks[i] * _estimate_size(problems[i]) for i in pending]
        if _should_run_concurrently(sizes, workers) and options.get("refine") != "thorough":
            workers.map(lambda j: solve_problem(pending[j], 1), len(pending), sum(sizes))
        else:
            for i in pending:
                solve_problem(i, n_threads)
    return [results[i] for i in range(count)]
