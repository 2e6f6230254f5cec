"""Communities of a given number or minimum size."""

import heapq
import math

import numpy as np

from .._kernels.graph.concurrent_union_find import fill_roots
from .._kernels.jit import Array
from .optimizer import LeidenOptimizer

_MAX_TRIALS = 16
_MIN_RESOLUTION_RATIO = 1.02  # between the ends of a bracket that is still worth halving


def merge_smallest(
    optimizer: LeidenOptimizer,
    labels: Array,
    node_sizes: Array,
    resolution: float,
    min_size: int,
    max_count: float = math.inf,
) -> Array:
    """Merge the smallest community into the neighbor that keeps the highest modularity.

    Repeat until both limits hold, except for communities that have no neighbor.
    """
    sizes = np.bincount(labels, node_sizes)
    count = len(sizes)
    if sizes.min() >= min_size and count <= max_count:
        return labels
    starts, stops, targets, weights, strengths = optimizer.aggregate(optimizer.graph, labels, count)
    edges = {}
    for c in np.flatnonzero(stops > starts).tolist():
        span = slice(starts[c], stops[c])
        edges[c] = dict(zip(targets[span].tolist(), weights[span].tolist(), strict=True))
    heap, parents = sorted((sizes[c], c) for c in edges), np.arange(count, dtype=np.int32)
    while heap and (heap[0][0] < min_size or count > max_count):
        size, source = heapq.heappop(heap)
        if size != sizes[source] or not edges.get(source):
            continue
        rate = resolution * strengths[source] / optimizer.total_strength
        neighbors = edges.pop(source)
        target = max((weight - rate * strengths[c], c) for c, weight in neighbors.items())[1]
        for neighbor, weight in neighbors.items():
            del edges[neighbor][source]
            if neighbor != target:
                total = edges[target].get(neighbor, 0) + weight
                edges[target][neighbor] = edges[neighbor][target] = total
        strengths[target] += strengths[source]
        sizes[target] += size
        parents[source], count = target, count - 1
        heapq.heappush(heap, (sizes[target], target))
    roots = np.empty_like(parents)
    fill_roots(0, len(roots), parents, roots)
    return np.unique(roots, return_inverse=True)[1].astype(np.int32)[labels]


def search_resolution(
    optimizer: LeidenOptimizer,
    n_clusters: int,
    node_sizes: Array,
    min_size: int,
    n_iter: int,
    seed: int,
) -> tuple[Array, float]:
    """Return labels with `n_clusters` communities if any are found, and their resolution.

    If no resolution gives that count, merge the smallest communities of the nearest larger one.
    """
    low, high, resolution = 0.0, math.inf, 1.0
    trials: list[tuple[tuple[bool, int], float, Array]] = []
    while len(trials) < _MAX_TRIALS and high > low * _MIN_RESOLUTION_RATIO:
        labels = optimizer.optimize(resolution, n_iter, seed)
        labels = merge_smallest(optimizer, labels, node_sizes, resolution, min_size)
        excess = int(labels.max()) + 1 - n_clusters
        trials.append(((excess < 0, abs(excess)), resolution, labels))
        if not excess:
            break
        low, high = (resolution, high) if excess < 0 else (low, resolution)
        # The count grows about as the square root of the resolution.
        factor = (n_clusters / (n_clusters + excess)) ** 2
        factor = min(max(factor, 1.3), 64) if excess < 0 else max(min(factor, 1 / 1.3), 1 / 64)
        resolution = math.sqrt(low * high) if 0 < low < high < math.inf else resolution * factor
    _, resolution, labels = min(trials, key=lambda trial: trial[0])
    labels = merge_smallest(optimizer, labels, node_sizes, resolution, min_size, n_clusters)
    return labels, resolution
