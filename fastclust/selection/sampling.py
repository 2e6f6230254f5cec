"""The rows that a study clusters: all of them, or a sample if they are many or weighted."""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .null_models import draw_fixed_indices
from .observations import Observations

_MIN_WEIGHTED_ROWS = 100


def rescale_weights(weights: Array) -> Array:
    """Scale by a power of two to a maximum in [1, 2), so that sums cannot overflow."""
    return np.ldexp(weights, 1 - np.frexp(weights.max())[1])


def _draw_rows(n: int, weights: Array | None, max_rows: int) -> Array | None:
    """Return sorted indices in proportion to `weights`, from a fixed seed, or None for all rows."""
    if weights is None:
        return draw_fixed_indices(n, max_rows) if n > max_rows else None
    shares = rescale_weights(weights)
    shares /= shares.sum()
    size = np.minimum(weights, max_rows).sum()
    if (weights % 1).any():  # not counts, so use Kish's effective sample size
        size = max(1 / (shares @ shares), min(np.count_nonzero(weights), _MIN_WEIGHTED_ROWS))
    size, order = round(min(size, max_rows)), np.random.default_rng(0).permutation(n)
    return np.sort(order[shares[order].cumsum().searchsorted((np.arange(size) + 0.5) / size)])


class Sample(NamedTuple):
    """`data` holds the `rows` of `population`, or all of it if `rows` is None."""

    data: Observations
    population: Observations
    rows: Array | None

    @classmethod
    def draw(cls, population: Observations, max_rows: int) -> Sample:
        rows = _draw_rows(population.n, population.weights, max_rows)
        return cls(population.select(rows), population, rows)

    def restrict(self, labels: Array) -> Array:
        return labels if self.rows is None else labels[self.rows]

    def extend(self, labels: Array) -> Array:
        """Give each row of `population` the label of the nearest sampled row."""
        return labels if self.rows is None else self.population.extend_labels(self.rows, labels)
