"""Latitudes and longitudes, for the haversine distance.

As points in three dimensions they need no sine or cosine for each pair: an arc follows from its
chord.
"""

import math
import re
from typing import Any

import numpy as np

from .._data.matrix import Matrix, as_read_only
from .._kernels.jit import Array

_LIMITS = {"latitude": math.pi / 2, "longitude": 2 * math.pi}
_ATOL = 1e-6  # float32 rounds π/2 up
_LATITUDE_NAMES = frozenset({"lat", "latitude"})
_LONGITUDE_NAMES = frozenset({"lon", "lng", "long", "longitude"})


def _classify_name(name: Any) -> int:
    """Return 1 if a word of `name` denotes latitude, -1 if longitude, and 0 if neither or both."""
    text = str(name)
    words = re.findall("[a-z]+", f"{text} {re.sub('(?<=[a-z])(?=[A-Z])', ' ', text)}".lower())
    return _LONGITUDE_NAMES.isdisjoint(words) - _LATITUDE_NAMES.isdisjoint(words)


def detect_longitude_first(columns: tuple[Any, ...] | None) -> bool | None:
    """Return whether the names put longitude first, or None if they do not state the order."""
    if columns is None or len(columns) != 2:
        return None
    first, second = map(_classify_name, columns)
    return None if first == second else first < second


def swap_coordinates(matrix: Matrix) -> Matrix:
    values = as_read_only(np.ascontiguousarray(matrix.values[:, ::-1]))
    return matrix._replace(values=values, columns=matrix.columns and matrix.columns[::-1])


def match_coordinates(matrix: Matrix, fitted_columns: tuple[Any, ...] | None) -> Matrix:
    """Put named coordinates in the order of `fitted_columns`, or else latitude first."""
    order, fitted_order = map(detect_longitude_first, (matrix.columns, fitted_columns))
    if order not in (None, bool(fitted_order)):
        matrix = swap_coordinates(matrix)
    # Names that state the order are not compared, so that "lon" matches "longitude".
    return matrix if None in (order, fitted_order) else matrix._replace(columns=None)


def check_radians(rows: Array) -> None:
    if rows.shape[1] != 2:
        raise ValueError(
            f"X has {rows.shape[1]} features, but the haversine distance takes two: "
            "latitude and longitude, in radians."
        )
    for (name, limit), angles in zip(_LIMITS.items(), rows.T, strict=True):
        if (is_out_of_range := np.abs(angles, dtype=float) > limit + _ATOL).any():
            row = is_out_of_range.argmax()
            raise ValueError(
                f"Row {row} of X has the {name} {float(angles[row]):g}, which is beyond "
                f"±{limit:.3f} radians. If X is in degrees, give np.radians(X). "
                "Latitude comes first, unless the columns are named, such as 'lon' and 'lat'."
            )


def to_sphere(rows: Array) -> Array:
    latitude, longitude = rows.T
    radius = np.cos(latitude)
    x, y = radius * np.cos(longitude), radius * np.sin(longitude)
    return np.column_stack([x, y, np.sin(latitude)])


def to_arcs(sq_chords: Array) -> Array:
    return 2 * np.arcsin(np.minimum(np.sqrt(sq_chords) / 2, 1))


def to_radians(points: Array) -> Array:
    x, y, z = points.T
    return np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
