"""Validated limits on cluster sizes."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._kernels.jit import Array


def _as_sizes(value: ArrayLike, name: str, n_clusters: int, minimum: int) -> Array:
    sizes = np.asarray(value)
    if sizes.shape not in ((), (n_clusters,)):
        raise ValueError(
            f"{name} has shape {sizes.shape}. Give one number, or one for each of the "
            f"{n_clusters:,} clusters."
        )
    if sizes.dtype.kind not in "iuf" or not np.all((sizes >= minimum) & (sizes == sizes.round())):
        raise ValueError(f"{name} is {value!r}. Give integer row counts of at least {minimum}.")
    return np.broadcast_to(sizes.astype(float), n_clusters)


def _format_total(sizes: Array) -> str:
    if sizes.min() == sizes.max():
        return f"{len(sizes):,} × {sizes[0]:,.0f} = {sizes.sum():,.0f} rows"
    return f"{sizes.sum():,.0f} rows in total"


class SizeLimits(NamedTuple):
    """Feasible bounds on the number of rows in each cluster."""

    min_sizes: Array
    max_sizes: Array

    @classmethod
    def from_arguments(
        cls,
        size_min: ArrayLike | None,
        size_max: ArrayLike | None,
        n_rows: int,
        n_clusters: int,
        minimum: int,
        is_weighted: bool,
    ) -> Self:
        """Validate and tighten the limits. `minimum` applies regardless of `size_min`."""
        lower = _as_sizes(0 if size_min is None else size_min, "size_min", n_clusters, 0)
        upper = _as_sizes(np.inf if size_max is None else size_max, "size_max", n_clusters, minimum)
        lower = np.maximum(lower, minimum)
        for name, sizes in (("size_min", lower), ("size_max", upper)):
            # A finite limit above `n_rows` was probably meant as a total weight.
            if is_weighted and (largest := sizes[sizes < np.inf].max(initial=0)) > n_rows:
                raise ValueError(
                    f"{name} is {largest:,.0f}, but X has only {n_rows:,} rows. {name} counts "
                    f"rows, not the sum of their sample_weight. For that sum, use "
                    f"{name.replace('size', 'weight')}. Otherwise give a number of rows: equal "
                    f"clusters have {n_rows // n_clusters:,} to {-(-n_rows // n_clusters):,}."
                )
        if (lower > upper).any():
            c = (lower > upper).argmax()
            raise ValueError(
                f"size_min is {lower[c]:,.0f} for cluster {c}, above its size_max of "
                f"{upper[c]:,.0f}. Lower size_min, or raise size_max."
            )
        if lower.sum() > n_rows:
            raise ValueError(
                f"size_min needs {_format_total(lower)}, but X has {n_rows:,}. It counts rows, not "
                f"weights. Lower it: equal clusters have at least {n_rows // n_clusters:,}."
            )
        if upper.sum() < n_rows:
            raise ValueError(
                f"size_max allows only {_format_total(upper)}, but X has {n_rows:,}. Raise it: "
                f"equal clusters have up to {-(-n_rows // n_clusters):,}."
            )
        upper = np.minimum(upper, lower + n_rows - lower.sum())
        lower = np.maximum(lower, upper + n_rows - upper.sum())
        return cls(lower.astype(np.int64), upper.astype(np.int64))

    def scale_to_sample(self, n_rows: int, sample_size: int) -> SizeLimits:
        """Scale the limits. Rounding their cumulative sums keeps them feasible."""
        lower = np.diff(self.min_sizes.cumsum() * sample_size // n_rows, prepend=0)
        upper = np.diff(-(-self.max_sizes.cumsum() * sample_size // n_rows), prepend=0)
        return SizeLimits(lower, np.maximum(lower, upper))

    def compute_quotas(self, sizes: Array, prices: Array) -> Array:
        """Return the sizes nearest to `sizes` that satisfy complementary slackness at `prices`."""
        lower, upper = self
        return np.where(prices > 0, upper, np.where(prices < 0, lower, sizes.clip(lower, upper)))

    def normalize_prices(self, prices: Array, n_rows: int) -> Array:
        """Subtract a constant from `prices`, so that their quotas can sum to `n_rows`."""
        order = np.argsort(-prices, kind="stable")
        slack = (self.max_sizes - self.min_sizes)[order].cumsum()
        rank = slack.searchsorted(n_rows - self.min_sizes.sum()) if slack[-1] else len(order) // 2
        return prices - prices[order[min(rank, len(order) - 1)]]
