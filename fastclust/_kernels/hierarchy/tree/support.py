"""Dendrograms of resampled features, and the branches that they share with a reference tree."""

from typing import Any, NamedTuple

import numpy as np

from ...distances.pairwise import (
    WIDTH,
    compute_distance_range,
    compute_four_rows_to_tile,
    store_condensed,
)
from ...jit import Array, inline, kernel
from ...simd import load, splat, sqrt, store_within
from ..linkage.lance_williams import Rule
from ..linkage.matrix import Arena, fill_square
from ..linkage.merges import fill_linkage
from ..linkage.nn_chain import run_chain

_HEIGHT_RTOL = 1e-12  # heights within this relative tolerance are equal


class BranchIndex(NamedTuple):
    """A tree's branches as intervals of its leaf order, with constant-time lookup.

    No two left children end at the same leaf, and no two right children start at the same leaf.
    """

    starts: Array  # indexed by node, as is `sizes`
    sizes: Array
    left_by_last: Array
    right_by_first: Array


class FeatureWeighting(NamedTuple):
    """The transform by which one scaled feature replaces several copies under a metric."""

    factors: Array  # indexed by the number of copies
    center: bool
    normalize: bool


@inline
def _find_branch(branches: BranchIndex, first: int, last: int, size: int) -> int:
    """Return the node whose `size` leaves are the positions `first` to `last`, or -1."""
    if last - first + 1 == size:
        for node in (branches.left_by_last[last], branches.right_by_first[first]):
            if branches.starts[node] == first and branches.sizes[node] == size:
                return node
    return -1


@kernel
def count_matching_branches(
    trees: Array, branches: BranchIndex, leaf_ranges: Array, match_counts: Array
) -> None:
    """Increment `match_counts[node]` for each linkage matrix in `trees` that has that branch.

    `leaf_ranges` is a (nodes, 2) buffer.
    """
    n = trees.shape[1] + 1
    for leaf in range(n):
        leaf_ranges[leaf, 0] = leaf_ranges[leaf, 1] = branches.starts[leaf]
    for Z in trees:
        for row in range(n - 1):
            a, b, height = int(Z[row, 0]), int(Z[row, 1]), Z[row, 2]
            leaf_ranges[n + row, 0] = min(leaf_ranges[a, 0], leaf_ranges[b, 0])
            leaf_ranges[n + row, 1] = max(leaf_ranges[a, 1], leaf_ranges[b, 1])
            for child in (a, b):
                # A zero-length branch is an artifact of tie-breaking.
                if child >= n and abs(height - Z[child - n, 2]) > _HEIGHT_RTOL * height:
                    node = _find_branch(
                        branches, leaf_ranges[child, 0], leaf_ranges[child, 1], int(Z[child - n, 3])
                    )
                    if node >= 0:
                        match_counts[node] += 1
        match_counts[2 * n - 2] += 1


@inline
def _weight_tile(
    tile: Array, sampled: Array, counts: Array, weighting: FeatureWeighting, target: Array
) -> None:
    origin = mean = squares = splat(0.0, WIDTH)
    if weighting.center:
        origin = load(tile, (sampled[0], 0), WIDTH)  # so that a constant row becomes exactly zero
        for j in sampled:
            mean += (load(tile, (j, 0), WIDTH) - origin) * float(counts[j])
        mean = mean / float(len(counts))
    for k, j in enumerate(sampled):
        values = (load(tile, (j, 0), WIDTH) - origin - mean) * weighting.factors[counts[j]]
        squares += values * values
        store_within(target[k], 0, values)
    if weighting.normalize:
        scales = splat(1.0, WIDTH) / sqrt(squares)
        for k in range(len(sampled)):
            store_within(target[k], 0, load(target, (k, 0), WIDTH) * scales)


@kernel
def apply_feature_weights(
    features: Array, packed: Array, weighting: FeatureWeighting, workspace: Array, weighted: Array
) -> int:
    """Write each distinct one of `features`, scaled, to the front of `weighted`. Return the count.

    `workspace` has shape (2, features). Normalization turns a row of zero norm into NaN.
    """
    counts, sampled, n_sampled = workspace[0], workspace[1], 0
    counts[:] = 0
    for j in features:
        counts[j] += 1
    for j in range(len(counts)):
        sampled[n_sampled] = j
        n_sampled += counts[j] > 0
    for t in range(len(packed)):
        _weight_tile(packed[t], sampled[:n_sampled], counts, weighting, weighted[t])
    return n_sampled


@inline
def _fill_condensed(metric_kernel: Any, packed: Array, n: int, n_features: int, out: Array) -> None:
    """Compute the condensed distances of `n` packed rows over their first `n_features` features."""
    for s in range(len(packed)):
        rows, first = packed[s][:n_features].T, s * WIDTH
        for t in range(s, len(packed)):
            for i in range(0, min(WIDTH, n - 1 - first), 4):
                vectors = compute_four_rows_to_tile(metric_kernel, rows, i, packed, t)
                for step, distances in enumerate(vectors):
                    store_condensed(out, n, first + i + step, t, distances)


class ResampleWorkspace(NamedTuple):
    """One thread's buffers, reused for each resample."""

    features: Array  # (2, features)
    weighted: Array  # same shape as the packed rows
    distances: Array  # the buffer behind `arena.condensed`
    arena: Arena
    counts: Array  # an int64 view of `arena.counts`
    lists: Array  # (2, row width of `arena`)
    steps: Array  # 0 to n - 2
    forest: Array  # (2, n)


@kernel
def link_resamples(
    resamples: Array,
    packed: Array,
    weighting: FeatureWeighting,
    metric_kernel: Any,
    rule: Rule,
    workspace: ResampleWorkspace,
    trees: Array,
) -> bool:
    """Write an unsorted tree per row of `resamples`. Return False on a non-finite distance."""
    arena, n = workspace.arena, len(workspace.steps) + 1
    for i in range(len(resamples)):
        n_sampled = apply_feature_weights(
            resamples[i], packed, weighting, workspace.features, workspace.weighted
        )
        _fill_condensed(metric_kernel, workspace.weighted, n, n_sampled, workspace.distances)
        if compute_distance_range(0, len(workspace.distances), arena.condensed)[1] == np.inf:
            return False
        workspace.counts[:], workspace.lists[:], arena.lists[:], arena.sizes[:n] = 0, 0, 0, 1.0
        if arena.is_square:
            fill_square(arena.condensed, arena.scale, arena.rows)
        run_chain(n - 1, arena, rule, False, workspace.lists[0], workspace.lists[1])
        fill_linkage(arena.merges, workspace.steps, False, workspace.forest, trees[i])
    return True
