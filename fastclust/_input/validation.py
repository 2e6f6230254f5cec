"""`validate_input`, through which the entry points read `X` and `sample_weight`."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from .._core import memory
from .._core.threads import ThreadExecutor
from .._data.chunked import ChunkedArray
from .._data.columns import ColumnTable, read_table
from .._data.containers import is_dask, is_frame, is_sparse
from .._data.matrix import (
    Matrix,
    as_read_only,
    as_rows,
    as_weights,
    check_same_features,
    convert_row_to_frame,
    is_nested_input,
    reorder_columns,
)
from .._data.shards import join_if_sparse
from .._data.validation import read_dense, read_rows
from .._distances import (
    PRECOMPUTED,
    CondensedDistances,
    DistanceSource,
    MetricLike,
    MetricSpace,
    as_metric,
    build_space,
)
from .._distances.condensed import check_condensed, check_finite_distances, check_non_negative
from .._distances.gower import encode_gower
from .._distances.precomputed import looks_like_distances, read_non_negative_square, read_square
from .._distances.sphere import detect_longitude_first, match_coordinates, swap_coordinates
from .._kernels.jit import Array
from .encoder import Encoder, fit_encoder
from .spec import InputSpec, MatrixMetric


class Input(NamedTuple):
    """Validated input. Its values are checked by the conversion that first reads them all."""

    data: Matrix | ColumnTable | CondensedDistances  # a precomputed `Matrix` holds distances
    weights: Array | None  # for chunked rows they may be lazy, and are checked with the rows
    spec: InputSpec  # with the encoder and the column names
    workers: ThreadExecutor

    @property
    def matrix(self) -> Matrix:
        assert isinstance(self.data, Matrix)
        return self.data

    @property
    def table(self) -> ColumnTable:
        assert isinstance(self.data, ColumnTable)
        return self.data

    @property
    def n_rows(self) -> int:
        data = self.data
        return data.n if isinstance(data, CondensedDistances) else self.matrix.values.shape[0]

    def to_space(self) -> MetricSpace:
        """Return the rows under their metric, which is fitted to them."""
        return build_space(self.matrix, self.spec.metric, self.workers, self.spec.schema)

    def to_source(self, min_rows: int = 2) -> DistanceSource:
        """Return a `MetricSpace` for rows, and a condensed matrix for precomputed distances."""
        if isinstance(self.data, CondensedDistances):
            return self.data
        if self.n_rows < min_rows:
            raise ValueError("X has only one row, so there is nothing to merge. Give at least two.")
        if self.spec.metric.is_precomputed:
            if self.n_rows == 1:
                return CondensedDistances(as_read_only(np.empty(0)), 1, 0.0)
            from scipy.spatial.distance import squareform

            return check_condensed(squareform(self.matrix.values, checks=False), "X", self.workers)
        space = self.to_space()
        if not space.metric.is_mixed and looks_like_distances(space.rows):
            from scipy.cluster.hierarchy import ClusterWarning

            warnings.warn(
                "X looks suspiciously like an uncondensed distance matrix, but its rows are "
                "clustered as observations. For distances, use metric='precomputed', or pass "
                "scipy.spatial.distance.squareform(X).",
                ClusterWarning,
                stacklevel=3,
            )
        return space


def compute_condensed(source: DistanceSource, n_matrices: float, workers: ThreadExecutor) -> Array:
    """Return non-negative distances in original units, for a caller that holds `n_matrices`."""
    n = source.n
    operation = f"The matrix of distances among {n:,} rows"
    memory.check_available(n_matrices * 4 * n * n, None, operation, "Use fewer rows.")
    distances = source.to_condensed(workers)
    check_non_negative(distances.values, distances.minimum, distances.max_magnitude)
    values = np.maximum(distances.values, 0) if distances.minimum < 0 else distances.values
    return as_read_only(distances.units.to_original(values))


def load_input(X: Any) -> Any:
    """Return `X` in memory, with a `shape`. All but frames and sparse matrices become arrays."""
    X = join_if_sparse(X, "X")
    if type(X) is not np.ndarray and (is_frame(X) or is_sparse(X)):
        return X.compute() if is_dask(X) else X
    return as_rows(X, "X")


def _read_distances(X: Any, workers: ThreadExecutor, square: bool) -> Matrix | CondensedDistances:
    if isinstance(X, CondensedDistances):  # from `scan_condensed`, so no second pass is needed
        return check_finite_distances(X, "X")
    if len((X := load_input(X)).shape) != 1:
        return read_non_negative_square(X, workers) if square else read_square(X, workers)
    distances = check_condensed(X, "X", workers)
    if not square:
        return distances
    from scipy.spatial.distance import squareform

    values = squareform(compute_condensed(distances, 2, workers), checks=False)
    return Matrix(as_read_only(values), values.dtype, None)


def _detect_condensed(X: Any, spec: InputSpec) -> tuple[Any, InputSpec]:
    """Change the metric to precomputed if `X` is 1-D. Load `X` if that is the only way to tell."""
    if isinstance(X, CondensedDistances):
        return X, InputSpec(PRECOMPUTED)
    if spec.is_scaled:
        if len(getattr(X, "shape", ())) == 1 and not is_nested_input(X):
            raise ValueError(
                "scale cannot be used with condensed distances, which X holds since it is 1-D. "
                "Leave out scale, or give 2-D rows."
            )
        return X, spec
    if spec.metric.is_mixed and (is_frame(X) or is_nested_input(X) or np.ndim(X) != 1):
        return X, spec
    X = load_input(X)
    return X, InputSpec(PRECOMPUTED) if isinstance(X, np.ndarray) and X.ndim == 1 else spec


def _apply_encoder(X: Any, encoder: Encoder, is_inherited: bool, workers: ThreadExecutor) -> Any:
    try:
        return encoder.encode(X, workers)
    except ValueError as error:
        if not is_inherited:
            raise
        raise ValueError(
            f"{error} X is scaled as in the fit that was given as labels. If X has other "
            "columns, give scale='zscore', or scale=None for unscaled numbers."
        ) from error


def validate_input(
    X: Any,
    spec: InputSpec,
    workers: ThreadExecutor,
    *,
    sample_weight: Any = None,
    name: str = "X",
    accept_condensed: bool = False,
    accept_sparse: bool = True,
    by_column: bool = False,
    square: bool = False,
    any_order: bool = False,
    keep_low_precision: bool = True,
    in_blocks: bool = False,
    memory_budget: float | None = None,
) -> Input:
    """Encode `X`, and check its type, its shape and `sample_weight`.

    A fitted `spec`, as a result holds it, is applied, and `X` must have its features. Any other is
    fitted to `X`.

    - `accept_condensed`: 1-D input holds condensed distances under any metric.
    - `by_column`: `X` becomes a `ColumnTable`, with its categories and without encoding.
    - `square`: precomputed distances become a non-negative square matrix, in C or Fortran order.
    - `any_order`: either the rows or the columns may be contiguous, without `accept_sparse`.
    - `keep_low_precision`: float16, bfloat16, int8 and uint8 are not converted.
    - `in_blocks`: the rows stay in their file or on Dask, as a `ChunkedArray`.
    - `memory_budget`: if there is one, the scaled rows of a file go to a temporary file.
    """
    if by_column:
        return Input(read_table(X, name), None, spec, workers)
    if spec.scale is not None and not spec.metric.supports_scale:
        raise ValueError(
            f"scale cannot be used with the metric {spec.metric!r}, which has its own units. "
            "Leave out scale."
        )
    if spec.feature_weights is not None and not (spec.is_scaled or spec.metric.is_mixed):
        raise ValueError(
            "feature_weights needs scale or metric='gower'. Give one of them, or leave out "
            "feature_weights."
        )
    if isinstance(spec.metric.name, MatrixMetric) and not spec.is_scaled:
        X, spec = spec.metric.name.compute_matrix(X), InputSpec(PRECOMPUTED)
    if accept_condensed:
        X, spec = _detect_condensed(X, spec)
    if spec.metric.is_precomputed:
        result = Input(_read_distances(X, workers, square), None, InputSpec(PRECOMPUTED), workers)
        return result._replace(weights=as_weights(sample_weight, result.n_rows))

    metric, scale, allow_missing, encoder, columns, n_features, feature_weights = spec
    if not accept_sparse and is_sparse(X):
        raise ValueError(f"{name} is a sparse matrix, but must be dense. Use {name}.toarray().")
    if encoder:
        X = _apply_encoder(X, encoder, n_features is None, workers)
    elif scale is not None:
        X, encoder = fit_encoder(
            X, scale, workers, allow_missing, sample_weight, feature_weights, metric, memory_budget
        )
    elif n_features is not None:
        X = reorder_columns(convert_row_to_frame(X, n_features, columns), columns)

    in_blocks = in_blocks and not (encoder and type(X) is np.ndarray)
    if metric.is_mixed:
        matrix, metric = encode_gower(X, metric, columns, feature_weights)
    elif accept_sparse and not in_blocks:
        matrix = read_rows(X, workers, keep_low_precision)
    else:
        layout = {"any_order": any_order, "keep_low_precision": keep_low_precision}
        matrix = read_dense(X, workers, name, in_blocks, **layout)
    if encoder:
        matrix = matrix._replace(columns=encoder.scaling.columns)

    if n_features is None:
        columns, n_features = matrix.columns, matrix.values.shape[1]
        if metric.is_geographic and detect_longitude_first(columns):
            metric = metric.with_state(longitude_first=True)
    else:
        matrix = match_coordinates(matrix, columns) if metric.is_geographic else matrix
        check_same_features(matrix, name, n_features, columns)
    if "longitude_first" in metric.state:
        matrix = swap_coordinates(matrix)

    if not isinstance(matrix.values, ChunkedArray):
        sample_weight = as_weights(sample_weight, matrix.values.shape[0])
    spec = InputSpec(metric, scale, bool(allow_missing), encoder, columns, n_features)
    if feature_weights is not None:  # a copy, for refits of the metric or of the encoder
        copied = {str(name): float(weight) for name, weight in feature_weights.items()}
        spec = spec._replace(feature_weights=copied)
    return Input(matrix._replace(allow_missing=spec.allow_missing), sample_weight, spec, workers)


def read_numeric_rows(
    X: Any, spec: InputSpec, workers: ThreadExecutor, *, name: str = "X", in_blocks: bool = False
) -> Matrix:
    """Validate dense `X` for column statistics, which take either memory order."""
    return validate_input(
        X,
        spec,
        workers,
        name=name,
        accept_sparse=False,
        any_order=True,
        keep_low_precision=False,
        in_blocks=in_blocks,
    ).matrix


def read_condensed_distances(
    X: Any,
    metric: MetricLike,
    workers: ThreadExecutor,
    n_matrices: float,
    params: Any = None,
    *,
    allow_missing: bool = False,
) -> tuple[Array, int]:
    """Return `compute_condensed` of a user's rows or distances, and the row count."""
    spec = InputSpec(as_metric(metric, params), allow_missing=allow_missing)
    source = validate_input(X, spec, workers, accept_condensed=True).to_source()
    return compute_condensed(source, n_matrices, workers), source.n
