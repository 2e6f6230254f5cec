"""Validation of square matrices of precomputed distances."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._core import memory
from .._core.threads import ThreadExecutor
from .._data.containers import is_sparse
from .._data.matrix import Matrix, as_matrix, as_read_only, as_rows, check_finite_matrix
from .._kernels import medoids
from .._kernels.distances import symmetry
from .._kernels.jit import Array
from .condensed import check_non_negative

# Of a squared distance, by the item size. Float64 may hold what was computed in float32.
_RTOL = {4: 1e-4, 8: 4e-6}
_FAST_CHECK_TOLERANCE = {"float32": 2e-5, "float64": 1e-6}  # well within `_RTOL`
_TILE_SIZE = 240  # with a power of two, a column's values would share a few cache lines
_N_SAMPLE_ROWS = 5


def _estimate_median(D: Array) -> float:
    """Return the median magnitude in a sample of `D`, which is robust to huge sentinel values."""
    step = 1 + len(D) // 32
    magnitudes = np.abs(D[::step, ::step])
    magnitudes = np.sort(magnitudes[(magnitudes > 0) & (magnitudes < math.inf)])
    return float(magnitudes[len(magnitudes) // 2]) if len(magnitudes) else 0.0


def _densify(X: Any) -> Array:
    """Convert sparse distances. A pair may be absent only if its rows are duplicates."""
    if 8 * X.nnz >= X.shape[0] ** 2:
        memory.check_available(8 * X.shape[0] ** 2, None, "Making X dense", "Use fewer rows.")
        D = X.toarray()
        D = D if (full := _mirror_triangle(D)) is None else full
        if np.allclose(D, D[(D == 0).argmax(axis=1)], atol=0):
            return D
    raise ValueError(
        "X is a sparse matrix that leaves out some pairs, whose distances are unknown. "
        "metric='precomputed' needs them all: give the rows, or a dense matrix of distances."
    )


def _mirror_triangle(D: Array) -> Array | None:
    """Return the symmetric matrix if one triangle of `D` is all zeros or all NaN, else None."""
    is_upper = ~np.tri(len(D), dtype=bool)
    for filled in (D, D.T):
        opposite = filled.T[is_upper]
        if not opposite.any() or np.isnan(opposite).all():
            full = np.ascontiguousarray(np.where(is_upper, filled, filled.T))
            if np.isnan(full.diagonal()).all():
                np.fill_diagonal(full, 0)
            return as_read_only(full)
    return None


def _check_not_similarities(D: Array, source: str) -> None:
    """Raise unless each row is nearest to itself. Scores like -x·y need only be below average."""
    diagonal = D.diagonal()
    atol = math.sqrt(_RTOL[D.itemsize]) * _estimate_median(D)
    if diagonal.max() <= atol and D.min() >= -atol:
        return
    limits = np.where(diagonal < -atol, D.mean(axis=1), D.min(axis=1))
    if (is_invalid := diagonal > limits + atol).any():
        row = is_invalid.argmax()
        raise ValueError(
            f"By {source}, a row is not nearest to itself: it is {diagonal[row]:.6g} from itself, "
            f"and {D[row].min():.6g} from another. A matrix that contains non-zero elements on the "
            "diagonal may hold similarities. Turn similarities into distances, such as 1 - S."
        )


def check_metric_function(
    metric: Callable[..., float], X: Array, params: Mapping[str, Any]
) -> None:
    """Raise if `metric` returns similarities on a sample of the rows of `X`."""
    rows = X[:: -(-len(X) // _N_SAMPLE_ROWS)]
    with np.errstate(all="ignore"):
        D = np.array([[metric(a, b, **params) for b in rows] for a in rows], float)
        _check_not_similarities(D.reshape(len(rows), len(rows)), "the metric function")


def read_square(X: Any, workers: ThreadExecutor) -> Matrix:
    """Validate a square matrix of distances. If only one triangle is filled, mirror it."""
    if is_sparse(X) and X.shape[0] == X.shape[-1]:
        X = _densify(X)
    matrix = as_matrix(X, "X", workers)
    D = matrix.values
    if D.shape[0] != D.shape[1]:
        raise ValueError(
            f"Distance matrix should be square, got matrix of shape {D.shape}. With "
            "metric='precomputed', X must be a square matrix of distances."
        )
    n_blocks, tolerances = -(-len(D) // symmetry.BLOCK), (_RTOL[D.itemsize], _estimate_median(D))
    cost = 0.5 * symmetry.BLOCK * len(D)
    i, j = max(workers.parallel_for(symmetry.find_asymmetry, n_blocks, cost, D, *tolerances))
    full = D if i < 0 else _mirror_triangle(D)
    matrix = matrix._replace(values=D if full is None else full)
    check_finite_matrix(matrix, "X", workers)
    if full is None:
        raise ValueError(
            f"X is not symmetric: X[{i}, {j}] is {D[i, j]:.6g}, but X[{j}, {i}] is {D[j, i]:.6g}. "
            "Give one distance for each pair, such as (X + X.T) / 2, or fill only one triangle."
        )
    _check_not_similarities(full, "the precomputed matrix X")
    return matrix


def _passes_fast_check(D: Array, workers: ThreadExecutor) -> bool:
    """Return True if one pass shows that `D` holds valid distances, usable without a copy."""
    is_square = D.ndim == 2 and 0 < len(D) == D.shape[1]
    is_native = D.dtype in tuple(_FAST_CHECK_TOLERANCE) and D.flags.c_contiguous and D.flags.aligned
    if not (is_square and is_native) or D.diagonal().any():
        return False

    def check_strip(index: int) -> bool:
        tolerance = _FAST_CHECK_TOLERANCE[D.dtype.name]
        scratch = np.empty((_TILE_SIZE, _TILE_SIZE), D.dtype)
        return medoids.is_valid_strip(as_read_only(D), index * _TILE_SIZE, tolerance, scratch)

    return all(workers.map(check_strip, -(-len(D) // _TILE_SIZE), D.size / 2))


def read_non_negative_square(X: Any, workers: ThreadExecutor) -> Matrix:
    """Like `read_square`, but reject negative distances, and keep Fortran order."""
    if not is_sparse(X):
        X = as_rows(X, "X")
        if _passes_fast_check(X.T if X.flags.f_contiguous else X, workers):
            return Matrix(as_read_only(X), X.dtype, None)
    matrix = read_square(X, workers)
    check_non_negative(matrix.values, matrix.values.min(), matrix.values.max())
    return matrix


def looks_like_distances(X: Array) -> bool:
    """Return True if `X` passes SciPy's test for a distance matrix given as observations."""
    if X.shape[0] != X.shape[1] or X.shape[0] == 1:
        return False
    atol = 1e-8 * min(1.0, float(X.max()))  # SciPy's fixed atol treats tiny data as zeros
    has_zero_diagonal = X.diagonal().max() <= atol and X.min() >= -atol
    if is_sparse(X):
        return bool(has_zero_diagonal and atol and abs(X - X.T).max() <= atol)
    return bool(has_zero_diagonal and np.allclose(X, X.T, atol=atol))
