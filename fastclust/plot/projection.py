"""The two coordinates at which each row is drawn.

The labels are not used, since with many features some plane separates even random labels.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.blocks import split_into_blocks
from .._data.columns import read_table
from .._data.containers import is_frame
from .._data.matrix import Matrix, check_finite_matrix
from .._distances import EUCLIDEAN, DistanceSource, swap_coordinates
from .._input import InputSpec, read_numeric_rows, validate_input
from .._kernels.jit import Array
from .style import format_label

_MAX_LANDMARKS = 300


class LinearMap(NamedTuple):
    """The coordinates of a row are ``row[columns] @ weights + offset``, in its original units."""

    columns: Sequence[Any]
    weights: Array
    offset: Array


class Projection(NamedTuple):
    points: Array  # of shape (n, 2), with NaN where missing
    titles: list[str]  # of the axes
    linear_map: LinearMap | None = None


def _impute_means(matrix: Matrix, allow_missing: bool, workers: ThreadExecutor) -> Array:
    """Return the validated rows, with column means for NaN if `allow_missing`."""
    if allow_missing and (is_missing := np.isnan(matrix.values)).any():
        zeroed = np.where(is_missing, 0, matrix.values)
        check_finite_matrix(matrix._replace(values=zeroed), "X", workers)
        means = (zeroed / np.maximum((~is_missing).sum(axis=0), 1)).sum(axis=0)
        return np.where(is_missing, means, zeroed)
    check_finite_matrix(matrix, "X", workers)
    return matrix.values


def _project_on_principal_components(X: Array, spec: InputSpec) -> Projection:
    rows = np.random.default_rng(0).choice(len(X), min(len(X), 2000), replace=False)
    origin = X[rows].mean(axis=0, dtype=float)
    sample = np.vstack([X[rows] - origin, np.zeros(len(origin))])  # at least two rows
    directions = np.linalg.svd(sample, full_matrices=False)[2][:2].T
    blocks = split_into_blocks(*X.shape)
    points = np.concatenate([(X[block] - origin) @ directions for block in blocks])
    offset = -origin @ directions
    if spec.encoder:
        directions = directions / spec.encoder.scaling._divisors[:, None]
        offset -= spec.encoder.scaling.means @ directions
    linear_map = LinearMap(spec.columns or range(len(origin)), directions, offset)
    titles = ["first principal component", "second principal component"]
    return Projection(points, titles, linear_map)


def _find_columns(features: Sequence[Any], names: Sequence[Any]) -> list[int]:
    if len(features) != 2 or any(feature not in names for feature in features):
        raise ValueError(
            f"features is {features!r}. Give two of X's column names, or indices if it has none."
        )
    return [names.index(feature) for feature in features]


def _select_columns(X: Any, features: Sequence[Any], workers: ThreadExecutor) -> tuple[Array, Any]:
    """Return the values of the two `features`, and the names of all columns."""
    if not is_frame(X):
        matrix = read_numeric_rows(X, InputSpec(), workers)
        names = matrix.columns or range(matrix.values.shape[1])
        return matrix.values[:, _find_columns(features, names)], matrix.columns
    table = validate_input(X, InputSpec(), workers, by_column=True).table
    columns = [table.columns[i] for i in _find_columns(features, table.schema.column_labels)]
    for column in columns:
        if column.kind not in ("number", "boolean"):
            raise ValueError(f"Column {column.name!r} holds categories. Give numeric features.")
    values = [np.where(column.is_missing, np.nan, column.values) for column in columns]
    return np.transpose(values), table.schema.names


def _compute_principal_coordinates(source: DistanceSource, workers: ThreadExecutor) -> Array:
    """Embed the rows by classical scaling of a sample, and triangulate the others from it.

    De Silva and Tenenbaum (2004), "Sparse multidimensional scaling using landmark points".
    """
    if (n := source.n) == 1:
        return np.zeros((1, 2))
    landmarks = np.sort(np.random.default_rng(0).choice(n, min(n, _MAX_LANDMARKS), replace=False))
    compute_distances = source.make_distance_function(landmarks, workers)
    unit = compute_distances(landmarks).max() or 1.0  # so that no square overflows
    # An angular distance is half of a squared Euclidean distance.
    is_squared = source.space is not None and source.space.metric.is_squared
    power = 1 if is_squared else 2

    def compute_squares(rows: Array) -> Array:
        # A condensed matrix has no diagonal.
        return np.where(rows[:, None] == landmarks, 0, (compute_distances(rows) / unit) ** power)

    squares = compute_squares(landmarks)
    means = squares.mean(axis=0)
    eigenvalues, vectors = np.linalg.eigh((means + means[:, None] - squares - means.mean()) / 2)
    eigenvalues, vectors = eigenvalues[:-3:-1], vectors[:, :-3:-1]
    lengths = np.sqrt(np.where(eigenvalues > 1e-12 * eigenvalues[0], eigenvalues, np.inf))
    weights = vectors / lengths * source.units.to_original(np.asarray(unit)) ** (power / 2) / 2
    blocks = (np.arange(rows.start, rows.stop) for rows in split_into_blocks(n, len(landmarks)))
    return np.concatenate([(means - compute_squares(rows)) @ weights for rows in blocks])


def _is_numeric_pair(X: Any) -> bool:
    return read_table(X).schema.kinds in (("number",), ("number", "number"))


def project_rows(
    X: Any, features: Sequence[Any] | None, spec: InputSpec, workers: ThreadExecutor
) -> Projection:
    allow_missing = spec.allow_missing
    if features is None:
        if spec.metric.is_mixed and not spec.is_scaled and _is_numeric_pair(X):
            spec = spec._replace(metric=EUCLIDEAN)
        validated = validate_input(X, spec, workers, accept_sparse=False, keep_low_precision=False)
        metric, n_features = validated.spec.metric, validated.spec.n_features
        max_features = 1 if spec.is_scaled else 2
        needs_projection = n_features is None or metric.is_mixed or n_features > max_features
        if needs_projection and not metric.is_l2:
            points = _compute_principal_coordinates(validated.to_source(min_rows=1), workers)
            return Projection(points, ["first principal coordinate", "second principal coordinate"])
        matrix = validated.matrix
        if metric.is_geographic and metric.state:  # the axes follow the columns of X
            matrix = swap_coordinates(matrix)
        if needs_projection:
            imputed = _impute_means(matrix, allow_missing, workers)
            return _project_on_principal_components(imputed, validated.spec)
        names = matrix.columns or range(matrix.values.shape[1])
        features = names[0], names[-1]
        values, columns = matrix.values[:, [0, -1]], matrix.columns
    else:
        values, columns = _select_columns(X, features, workers)
    points = values.astype(np.float64, order="C")
    _impute_means(Matrix(points, points.dtype, tuple(features)), allow_missing, workers)
    if np.isnan(points).any(axis=1).all():
        raise ValueError(f"No row of X has both of the features {features!r}. Give two others.")
    titles = [format_label(name) if columns else f"feature {name}" for name in features]
    return Projection(points, titles, LinearMap(features, np.eye(2), np.zeros(2)))


def read_coordinates(coordinates: Any, workers: ThreadExecutor) -> Projection:
    """Validate the user's own position of each row."""
    if (shape := np.shape(coordinates))[1:] != (2,):
        raise ValueError(f"coordinates has shape {shape}. Give two numbers for each row of X.")
    matrix = read_numeric_rows(coordinates, InputSpec(), workers)
    check_finite_matrix(matrix, "coordinates", workers)
    titles = [format_label(name) for name in matrix.columns or ("", "")]
    return Projection(matrix.values.astype(np.float64), titles)
