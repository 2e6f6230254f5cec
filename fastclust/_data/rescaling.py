"""Exact rescaling by powers of two, which keeps the squares of extreme values in range."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.jit import Array

_RESCALED_EXPONENT = 400
_SAFE_EXPONENT = 200  # within 2**±this, float64 holds squares and long sums of them
_FLOAT64 = np.dtype(np.float64)


def _find_exponent(magnitude: float, safe: int) -> int:
    """Return the power of two that makes squares of values up to `magnitude` representable.

    It is 0 if `magnitude` is within 2**±`safe`.
    """
    exponent = math.frexp(magnitude)[1]
    return 0 if abs(exponent) <= safe else min(_RESCALED_EXPONENT - exponent, 1000)


class Units(NamedTuple):
    """The conversion between the user's original values and the scaled ones that kernels read.

    Input is converted to scaled units once, and results are converted back once. The
    defaults describe float64 values in their original units.
    """

    dtype: np.dtype[Any] = _FLOAT64  # of results. Centers are rounded to it at every step
    magnitude: float = 1.0  # of the largest scaled value
    normalized: bool = False  # rows are first L2-normalized
    exponent: int = 0  # scaled values are the original ones times 2**exponent
    weight_exponent: int = 0  # and likewise for weights

    @classmethod
    def from_magnitude(
        cls,
        dtype: np.dtype[Any],
        magnitude: float,
        normalized: bool = False,
        centers: Array | None = None,
        max_weight: float = 1.0,
    ) -> Self:
        """Choose units for rows of `magnitude`, `centers`, and weights up to `max_weight`."""
        center_magnitude = 0 if centers is None else float(max(centers.max(), -centers.min()))
        magnitude = max(1.0 if normalized else magnitude, center_magnitude)
        exponent = _find_exponent(magnitude, _SAFE_EXPONENT)
        weight_exponent = 1 - math.frexp(max_weight)[1]  # scales `max_weight` into [1, 2)
        return cls(dtype, math.ldexp(magnitude, exponent), normalized, exponent, weight_exponent)

    @classmethod
    def for_squares(cls, magnitude: float, *, force: bool = False) -> Self:
        """Choose units for the squares of values up to `magnitude`.

        With `force`, moderate values are scaled up too, which keeps tiny ones from underflowing.
        """
        return cls(exponent=_find_exponent(magnitude, -1 if force else 100))

    @classmethod
    def for_powers(cls, magnitude: float, p: float) -> Self:
        """Choose units for the `p`-th powers of values up to `magnitude`."""
        exponent = -math.frexp(magnitude)[1]
        # Scaling changes how powers round, so it is used only where it is needed.
        return cls(exponent=0 if abs(exponent) * max(p, 1) < _SAFE_EXPONENT else exponent)

    def compose(self, other: Units) -> Units:
        """Return the units of values that are scaled by both `self` and `other`."""
        return Units(exponent=self.exponent + other.exponent)

    def to_degree(self, degree: int) -> Units:
        """Return the units of a quantity that is homogeneous of this `degree` in the values."""
        return Units(exponent=self.exponent * degree)

    def with_original_weights(self) -> Self:
        return self._replace(weight_exponent=0)

    def with_weight_sum_below_one(self, weights: Array) -> Self:
        """Return units in which no sum of distances with these `weights` can overflow."""
        exponent = math.frexp(weights.max())[1] + len(weights).bit_length()
        return self._replace(weight_exponent=-exponent)

    def compute_log_factor(self, degree: int) -> float:
        """Return the log of the factor by which a quantity of this `degree` is scaled."""
        return degree * self.exponent * math.log(2)

    @property
    def is_rescaled(self) -> bool:
        return self.exponent != 0

    @property
    def factor(self) -> float:
        return math.ldexp(1, self.exponent)

    @property
    def is_float32(self) -> bool:
        return self.dtype == np.float32

    def round_centers(self, centers: Array) -> Array:
        """Round float64 `centers` to values that `dtype` holds exactly."""
        return centers.astype(np.float32).astype(np.float64) if self.is_float32 else centers

    def check_dynamic_range(self, values: Array) -> None:
        """Check that no square of a row or distance in `values` underflows after scaling."""
        if self.exponent >= 0:
            return
        magnitudes = values
        if values.ndim == 2:  # `fmax` and `fmin` ignore NaN
            magnitudes = np.maximum(np.fmax.reduce(values, axis=1), -np.fmin.reduce(values, axis=1))
        minimum = magnitudes.min(where=magnitudes > 0, initial=math.inf)
        if minimum < math.ldexp(1, -_RESCALED_EXPONENT - self.exponent):
            raise ValueError(
                f"X has values of size {minimum:.3g} and far larger ones, but float64 cannot hold "
                "the squares of both. Drop or clip the extreme values."
            )

    def scale_values(self, values: Array) -> Array:
        """Convert float64 `values` to scaled units. Return `values` itself if they are the same."""
        return np.ldexp(values, self.exponent) if self.exponent else values

    def to_scaled(self, centers: Array) -> Array:
        """Return `centers` in scaled units as writable float64. The result may share memory."""
        return self.scale_values(np.require(centers, np.float64, ["C", "A", "W", "E"]))

    def to_scaled_weights(self, weights: Array | None) -> Array | None:
        return None if weights is None else np.ldexp(weights, self.weight_exponent)

    def to_scaled_squares(self, value: float) -> float:
        return value * self.factor * self.factor

    def to_original(self, values: Array, degree: int = 1, *, in_place: bool = False) -> Array:
        """Convert float64 coordinates or distances, to the power `degree`, to original units."""
        if not self.exponent:
            return values
        return np.ldexp(values, -degree * self.exponent, out=values if in_place else None)

    def round_trip(self, centers: Array) -> Array:
        """Drop the digits that underflow in the original units. Return `centers` if none can."""
        return self.to_scaled(self.to_original(centers)) if self.exponent > 0 else centers

    def to_original_centers(self, centers: Array) -> Array:
        return self.to_original(centers).astype(self.dtype)

    def to_original_weights(self, weights: Array) -> Array:
        return np.ldexp(weights, -self.weight_exponent)

    def to_original_total(self, total: float, degree: int = 2) -> float:
        """Convert a weighted sum of distances to the power `degree` to original units."""
        try:
            return math.ldexp(total, -degree * self.exponent - self.weight_exponent)
        except OverflowError:
            return math.inf
