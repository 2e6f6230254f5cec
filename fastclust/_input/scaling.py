"""A fitted shift and scale for each numeric feature."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.docstrings import fill_docstring
from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.chunked import Block, ChunkedArray, is_chunked
from .._data.matrix import Matrix, as_read_only, as_rows
from .._data.moments import standardize_features
from .._data.validation import check_values
from .._kernels.jit import Array
from .quantiles import Knots, interpolate_columns
from .statistics import ColumnStatistics


def _check_output(out: Any, shape: tuple[int, ...]) -> None:
    if out is not None and (tuple(out.shape) != shape or np.dtype(out.dtype).kind != "f"):
        raise ValueError(
            f"out has shape {out.shape} and type {out.dtype}. Give floats of shape {shape}."
        )


def _copy_to_output(rows: Array, out: Any) -> Any:
    if out is None:
        return rows
    _check_output(out, rows.shape)
    out[:] = rows
    return out


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class Scaling(Report):
    """A shift and a scale for each feature, as fitted by `scaling`.

    Attributes
    ----------
    means : ndarray of shape (d,)
        The shift of each feature: its mean, or its median if `is_robust`. Under "quantile", the
        shift and the divisor apply to ranks from 0 to 1. Dates and durations are in seconds.
    scales : ndarray of shape (d,)
        The divisor of each feature, which is 1 for a constant feature. It includes the effect of
        `feature_weights`.
    columns : tuple or None
        The column names of a DataFrame, against which new rows are checked.
    is_robust : bool
        Whether it was fitted by the method "robust".
    is_constant : ndarray of shape (d,) or None
        Whether each feature was constant in the fit, up to rounding error. `transform` gives 0 for
        any value of such a feature. None if the scaling was stored without this attribute.

    Examples
    --------
    >>> scaling([[0, 7], [10, 7]])
    feature  mean  scale
          0     5      5
          1     7      1
    """

    means: NDArray[np.float64]
    scales: NDArray[np.float64]
    columns: tuple[Any, ...] | None = None
    is_robust: bool = False
    is_constant: NDArray[np.bool_] | None = None
    _table: dict[str, Any] | None = None  # the other fields of the `Encoder` that holds it, if any
    _knots: tuple[Knots, ...] | None = None  # of each feature, under "quantile"
    _factors: Array | None = None  # from `feature_weights`; `scales` is divided by the nonzero ones

    @classmethod
    def _from_statistics(
        cls, statistics: ColumnStatistics, columns: Any, method: str, factors: Array
    ) -> Self:
        locations, scales, is_constant, knots = statistics
        scales = scales / np.where(is_constant | (factors == 0), 1, factors)
        stored_factors = None if (factors == 1).all() else factors
        is_robust = method == "robust"
        return cls(locations, scales, columns, is_robust, is_constant, None, knots, stored_factors)

    @cached_property
    def _divisors(self) -> Array:
        """`scales`, with infinity for ignored features, which maps values to 0 and keeps NaN."""
        is_constant = False if self.is_constant is None else self.is_constant
        has_no_weight = False if self._factors is None else self._factors == 0
        return np.where(is_constant | has_no_weight, np.inf, self.scales)

    def _encode_points(self, points: Array) -> Array:
        """Scale a few points, such as centers, without validation."""
        if self._knots is not None:
            points = interpolate_columns(points, self._knots, ThreadExecutor(1))
        return (points - self.means) / self._divisors

    def _decode_points(self, points: Array) -> Array:
        points = points * self.scales + self.means
        if self._knots is None:
            return points
        return interpolate_columns(points, self._knots, ThreadExecutor(1), inverse=True)

    def _get_columns(self) -> dict[str, Any]:
        features = self.columns or range(len(self.means))
        location = "median" if self.is_robust else "mean rank" if self._knots else "mean"
        return {"feature": features, location: self.means, "scale": self.scales}

    def _read_rows(self, X: ArrayLike, workers: ThreadExecutor) -> Matrix:
        from . import InputSpec, read_numeric_rows  # whose modules import this one

        spec = InputSpec(columns=self.columns, n_features=len(self.means))
        return read_numeric_rows(X, spec, workers, in_blocks=is_chunked(X))

    def _scale_matrix(
        self, matrix: Matrix, workers: ThreadExecutor, features: Any = ..., inverse: bool = False
    ) -> Array:
        means = np.array(self.means, np.float64)[features]
        scales = np.array(self.scales if inverse else self._divisors, np.float64)[features]
        dtype = np.float64 if inverse else matrix.dtype
        values, allow_missing = matrix.values, bool(self._table and self._table["allow_missing"])
        knots = self._knots and [self._knots[j] for j in np.arange(len(self.means))[features]]
        if knots and not inverse:
            check_values(matrix, workers, allow_missing)  # interpolation would clip infinity
            values = as_read_only(interpolate_columns(values, knots, workers))
        scaled, is_finite = standardize_features(values, means, scales, dtype, workers, inverse)
        if not is_finite:
            check_values(matrix, workers, allow_missing)
        return interpolate_columns(scaled, knots, workers, True) if knots and inverse else scaled

    def _scale_block(self, block: Block) -> Array:
        return self._scale_matrix(block.matrix(self.columns), ThreadExecutor(1))

    @fill_docstring
    def transform(self, X: ArrayLike, *, out: Any = None) -> Any:
        """Apply the fitted shift and scale to the rows of `X`.

        The `scaling` of a model also takes a table with the categories and dates of its fit, and
        returns the encoded features that the model compares.

        Parameters
        ----------
        {X}
        out : array-like of shape (n, d), optional
            An array of floats, in memory or in a file, to fill and return.

        Returns
        -------
        array of shape (n, d)
            The scaled rows. Float32 stays float32, and Dask input stays lazy.

        Raises
        ------
        ValueError
            If the features are not the fitted ones.

        Examples
        --------
        >>> scaling([[0], [10]]).transform([[20]]).tolist()
        [[3.0]]
        """
        workers = ThreadExecutor()
        if self._table is not None:
            from .encoder import Encoder  # which imports this module

            if (encoder := Encoder(self, **self._table)).needs_encoding(X):
                return _copy_to_output(encoder.encode(X, workers), out)
        return self._transform(self._read_rows(X, workers), out, workers)

    def _transform(self, matrix: Matrix, out: Any, workers: ThreadExecutor) -> Any:
        if isinstance(matrix.values, ChunkedArray):
            _check_output(out, matrix.values.shape)
            template = np.empty((0, matrix.values.shape[1]), matrix.dtype)
            return matrix.values.map_blocks(self._scale_block, template, out)
        return _copy_to_output(self._scale_matrix(matrix, workers), out)

    def inverse_transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Convert scaled rows, such as cluster centers, back to the original units.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The scaled rows.

        Returns
        -------
        ndarray of shape (n, d)
            The rows in float64, in memory.

        Examples
        --------
        >>> scaling([[0], [10]]).inverse_transform([[3]]).tolist()
        [[20.0]]
        """
        workers = ThreadExecutor()
        matrix = self._read_rows(as_rows(X, "X") if is_chunked(X) else X, workers)
        return self._scale_matrix(matrix, workers, inverse=True)
