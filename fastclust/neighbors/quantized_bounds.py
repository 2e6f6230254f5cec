"""Lower and upper bounds on squared distances from 8-bit codes, tuned to near pairs.

Let d be the distance between two quantized rows, and a and b their quantization errors. By the
triangle inequality the true distance is within a + b of d. For any t between 0 and 1, its square is
therefore within t·d² + 2·(a² + b²)·(1 + t) / t of d². That is tightest where t = (a + b) / d, and
it has a term for each row, so it adds nothing to the cost of the dot products.
"""

from typing import NamedTuple, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .._kernels.neighbors.block_search import fill_code_sq_norms
from .._kernels.neighbors.distance_bounds import sample_indices
from .._kernels.neighbors.integer_dot import CODES_PER_WORD
from .._kernels.neighbors.quantized import ERROR, MIN_SQ_NORM, NORM, STEP, QuantizedRows
from .points import Coordinates
from .scalar_quantizer import ScalarQuantizer

_PROBE_COUNT, _MAX_SAMPLE_SIZE = 24, 4096
_MIN_TOLERANCE = 2.0**-16
_MAX_TOLERANCE = 0.15  # beyond it, so many pairs are undecided that exact blocks are faster
_MAX_NORM = 2.0**39  # in scaled units
_ROUNDING = 2.0**-19  # above the float32 rounding of a bound, relative to the squared norms


class BoundedRows(NamedTuple):
    codes: QuantizedRows  # whose statistics make `fill_all_bounds` compute the lower bounds
    widths: Array  # each row's term in `BoundQuantizer.compute_upper_bounds`


class BoundQuantizer(NamedTuple):
    """Its bounds are on squared distances times `sq_scale`."""

    quantizer: ScalarQuantizer
    tolerance: float  # t. With 0, the lower bounds are replaced by unbiased estimates

    @classmethod
    def fit(cls, points: Coordinates) -> Self | None:
        """Return None if quantization errors are large beside the distances of near pairs."""
        sample = points.take(sample_indices(points.n, min(_MAX_SAMPLE_SIZE, 128 + points.n // 8)))
        probes = sample.take(np.arange(_PROBE_COUNT))
        quantizer = ScalarQuantizer.fit(sample.get_rows(sample.factorize()[1][:128]))
        if not quantizer:
            return None
        stats = quantizer.quantize_unchecked(probes.for_kernels, ThreadExecutor(1))[0].stats
        errors = np.nan_to_num(stats[:, ERROR].astype(float), nan=_MAX_NORM, posinf=_MAX_NORM)
        sq_distances = sample.compute_cross(probes)
        nearest = np.sqrt(sq_distances.min(axis=1, where=sq_distances > 0, initial=np.inf))
        tolerance = float(np.median(2 * errors / quantizer.scale / nearest))
        return (
            cls(quantizer, max(tolerance, _MIN_TOLERANCE)) if tolerance < _MAX_TOLERANCE else None
        )

    @property
    def sq_scale(self) -> float:
        return self.quantizer.scale**2

    def quantize(self, points: Coordinates, workers: ThreadExecutor) -> BoundedRows:
        rows = self.quantizer.quantize_unchecked(points.for_kernels, workers)[0]
        (words, stats), t, sq_norms = rows, self.tolerance, np.empty(points.n)
        is_far = ~(stats[:, NORM] < _MAX_NORM)  # these get trivial bounds, which cannot overflow
        words[is_far], stats[is_far] = 0, 0
        codes = words.view(f"i{4 // CODES_PER_WORD}")
        workers.parallel_for(fill_code_sq_norms, points.n, 0.2 * codes.shape[1], codes, sq_norms)
        steps, errors = stats[:, [STEP, ERROR]].T.astype(np.float64)
        sq_norms *= steps**2
        slack = (2 * errors**2 * (1 + t) / t if t else errors**2) + _ROUNDING * sq_norms + 2.0**-100
        stats[:, MIN_SQ_NORM] = (1 - t) * sq_norms - slack * (1 + _ROUNDING)
        stats[:, STEP], stats[:, [ERROR, NORM]] = steps * np.sqrt(1 - t), 0
        widths = slack * (1 + 2 * _ROUNDING) * 2 / (1 - t) + 2 * _ROUNDING * sq_norms
        stats[is_far, MIN_SQ_NORM], widths[is_far] = -(_MAX_NORM**3), np.inf
        return BoundedRows(rows, widths)

    def compute_upper_bounds(self, lower_bounds: Array, width_sums: Array) -> Array:
        """`width_sums` has the sum of the two rows' widths for each of the `lower_bounds`."""
        return lower_bounds * ((1 + self.tolerance) / (1 - self.tolerance)) + width_sums


class BoundedPoints(NamedTuple):
    quantizer: BoundQuantizer
    rows: BoundedRows
    packed: QuantizedRows
    pair_cost: float

    @classmethod
    def from_points(
        cls, points: Coordinates, quantizer: BoundQuantizer, workers: ThreadExecutor
    ) -> Self:
        rows, scalar = quantizer.quantize(points, workers), quantizer.quantizer
        return cls(quantizer, rows, scalar.pack(rows.codes, workers), scalar.estimate_pair_cost())
