"""A validated request for a tree: the whole input of the plan and the algorithms."""

from typing import Any, NamedTuple, cast

from .._core import memory
from .._core.arguments import as_non_negative
from .._core.threads import ThreadExecutor
from .._data.matrix import as_weights
from .._distances import DistanceSource, MetricSpace
from .._kernels.jit import Array
from .merges import StopCriterion
from .methods import METHODS, LinkageMethod

_WEIGHT_RANGE = 1e15


class LinkageJob(NamedTuple):
    source: DistanceSource
    method: LinkageMethod
    stop: StopCriterion
    workers: ThreadExecutor
    weights: Array | None = None
    budget: float | None = None  # bytes
    edges: Array | None = None  # of a connected graph, outside which no clusters may merge
    oriented: bool = False  # for single linkage: list first the child that Prim adds first

    @property
    def space(self) -> MetricSpace:
        """The rows, for the algorithms that the plan chooses only when there are rows."""
        return cast(MetricSpace, self.source)

    @property
    def title(self) -> str:
        return f"{self.method.name} linkage"

    def reaches_threshold(self, merges: Array) -> bool:
        return self.stop.is_reached(merges, self.source.units)

    def choose_cache_bytes(self, limit: float, *, affects_ties: bool) -> float:
        """Size a cache. One whose size `affects_ties` must not depend on free memory."""
        available = memory.get_total_memory if affects_ties else memory.get_available_memory
        return min(limit, available() / 2 if self.budget is None else self.budget)


def check_budget(memory_budget: float | None) -> float | None:
    return None if memory_budget is None else as_non_negative(memory_budget, "memory_budget")


def check_weights(sample_weight: Any, n: int, method: LinkageMethod) -> Array | None:
    weights = as_weights(sample_weight, n)
    if weights is None:
        return None
    if method.name not in METHODS:
        raise ValueError(
            f"sample_weight has no meaning under {method.name} linkage, where repeated rows give "
            f"a result that depends on their order. Use one of {', '.join(METHODS)}."
        )
    if not 1 / _WEIGHT_RANGE <= weights.min() <= weights.max() <= _WEIGHT_RANGE:
        raise ValueError(
            f"sample_weight runs from {weights.min():g} to {weights.max():g}, but a hierarchy "
            "needs weights from 1e-15 to 1e15. Drop the rows of zero weight, or rescale them."
        )
    return weights
