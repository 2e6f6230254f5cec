"""Conversion between latitudes and longitudes, and the unit vectors that k-means clusters."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.matrix import Matrix, as_read_only, check_finite_matrix
from .._distances.sphere import check_radians, detect_longitude_first, to_radians, to_sphere
from .._input import InputSpec, validate_input
from .._kernels.jit import Array


def to_unit_vectors(matrix: Matrix, workers: ThreadExecutor, name: str = "X") -> Matrix:
    """Check rows of (latitude, longitude), and return them as float64 points on the sphere."""
    check_finite_matrix(matrix, name, workers)
    angles = np.asarray(matrix.values, np.float64)
    try:
        check_radians(angles)
    except ValueError as error:
        raise ValueError(str(error).replace("X", name)) from None
    return Matrix(as_read_only(to_sphere(angles)), angles.dtype, None)


def read_unit_vectors(X: Any, spec: InputSpec, workers: ThreadExecutor, name: str) -> Matrix:
    """Return the points on the sphere for coordinates that match the fitted `spec`."""
    validated = validate_input(X, spec, workers, name=name, accept_sparse=False)
    return to_unit_vectors(validated.matrix, workers, name)


def to_coordinates(points: Array, columns: tuple[Any, ...] | None) -> Array:
    """Return the latitude and longitude of `points`, in the order of `columns`."""
    angles = to_radians(points)
    return angles[:, ::-1].copy() if detect_longitude_first(columns) else angles
