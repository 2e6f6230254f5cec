"""Validation of the `init` argument."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arguments import check_choice
from ..._core.threads import ThreadExecutor
from ..._data.containers import is_sparse
from ..._data.labels import Partition, as_initial_partition
from ..._data.matrix import Matrix, as_matrix, check_finite_matrix, check_same_features
from ..._data.normalization import normalize_rows
from ..._kernels.jit import Array
from ..objectives import Objective

INIT_METHODS = ("auto", "k-means++", "random", "online", "first", "maximin")


class RowIndices(NamedTuple):
    indices: Array


InitLike = str | ArrayLike | Callable[[Any, int, Any], ArrayLike]
Init = str | RowIndices | Partition | Array  # validated. An array holds centers in original units


def is_random(init: InitLike) -> bool:
    return callable(init) or (isinstance(init, str) and init in INIT_METHODS[:4])


def _validate_1d_init(
    init: Any, shape: tuple[int, ...], n_clusters: int, workers: ThreadExecutor
) -> Init:
    values, (n_rows, n_features) = np.asarray(init), shape
    if n_features == 1 and len(values) == n_clusters < n_rows:
        raise ValueError(
            "init is 1-D and X has one feature, so init could hold centers or row indices. For "
            "centers, give a column: init=np.reshape(init, (-1, 1)). For row indices, give the "
            "rows: init=np.asarray(X)[init]."
        )
    if len(values) == n_clusters and values.dtype.kind in "iu":
        if not 0 <= values.min() <= values.max() < n_rows:
            raise ValueError(
                f"init is 1-D, so it holds row indices, but they range from {values.min()} to "
                f"{values.max()}. Give indices from 0 to {n_rows - 1}, or centers as a 2-D array."
            )
        return RowIndices(values)
    if len(values) != n_rows:
        raise ValueError(
            f"init is 1-D with {len(values)} entries. Give {n_clusters} integer row indices, "
            f"{n_rows} labels, or centers as a 2-D array."
        )
    return as_initial_partition(init, "init", n_rows, n_clusters, workers)


def validate_init(
    init: Any, matrix: Matrix, n_clusters: int, objective: Objective, workers: ThreadExecutor
) -> Init:
    """Validate an `init` that is not callable."""
    if isinstance(init, str):
        check_choice(init, "init", INIT_METHODS)
        return init
    if init is None or np.isscalar(init):
        raise ValueError(
            f"init is {init!r}. Give a name such as 'k-means++', centers, row indices or labels."
        )
    if np.ndim(init) == 1:
        return _validate_1d_init(init, matrix.values.shape, n_clusters, workers)
    centers = as_matrix(init.toarray() if is_sparse(init) else init, "init", workers)
    check_same_features(centers, "init", matrix.values.shape[1], matrix.columns)
    if len(centers.values) != n_clusters:
        raise ValueError(
            f"init has {len(centers.values)} rows, but n_clusters is {n_clusters}. "
            "Give one initial center for each cluster."
        )
    if check_finite_matrix(centers, "init", workers) > float(np.finfo(matrix.dtype).max):
        raise ValueError("init is out of the range of X's float32. Give centers on X's scale.")
    if objective.normalizes:
        return normalize_rows(centers.values, "cosine", matrix.dtype, workers, "init")
    return centers.values.astype(matrix.dtype)
