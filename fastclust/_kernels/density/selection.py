"""The selection of clusters from a condensed tree, and the membership of points in them.

Each cluster precedes its parent, and the root is last.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel


class CondensedTree(NamedTuple):
    clusters: Array  # of `CLUSTER_DTYPE`
    exit_clusters: Array  # for each point, the lowest cluster that contains it
    exit_heights: Array  # below which the point is in no cluster
    peak_heights: Array  # for each cluster, the lowest positive exit height in its subtree


class Selection(NamedTuple):
    owners: Array  # for each cluster, its selected ancestor or itself, or -1
    max_root_height: float  # of the members, if the root is selected


@kernel
def fill_peak_heights(tree: CondensedTree) -> None:
    clusters, exit_clusters, exit_heights, peaks = tree
    peaks[:] = np.inf
    for point, height in enumerate(exit_heights):
        if height > 0:
            peaks[exit_clusters[point]] = min(peaks[exit_clusters[point]], height)
    for c in range(len(clusters) - 1):
        peaks[clusters[c].parent] = min(peaks[clusters[c].parent], peaks[c])


@kernel
def select_stable_clusters(clusters: Array, is_selected: Array, totals: Array) -> None:
    """Deselect each candidate that is less stable than the best selection among its descendants."""
    totals[:] = 0
    for c in range(len(clusters)):
        is_selected[c] &= clusters[c].stability >= totals[c]
        if clusters[c].parent >= 0:
            totals[clusters[c].parent] += clusters[c].stability if is_selected[c] else totals[c]


@kernel
def fill_owners(clusters: Array, is_selected: Array, owners: Array) -> None:
    """Give each cluster its highest selected ancestor, which may be itself, or -1."""
    for c in range(len(clusters) - 1, -1, -1):
        inherited = owners[clusters[c].parent] if clusters[c].parent >= 0 else -1
        owners[c] = c if inherited < 0 and is_selected[c] else inherited


@kernel
def lift_clusters(
    clusters: Array, epsilon: float, allow_root: bool, is_lifted: Array, is_selected: Array
) -> None:
    """For each cluster in `is_lifted`, select its first ancestor that is born above `epsilon`."""
    root = len(clusters) - 1
    for c in range(root):
        parent = clusters[c].parent
        if is_lifted[c] and parent == root:
            is_selected[root if allow_root else c] = True
        elif is_lifted[c]:
            flags = is_selected if clusters[parent].birth_height > epsilon else is_lifted
            flags[parent] = True


@inline
def _locate(tree: CondensedTree, point: int, height: float) -> tuple[int, float]:
    """Return the exit cluster and height of a row that reaches `point` at `height`."""
    c, height = tree.exit_clusters[point], max(height, tree.exit_heights[point])
    while tree.clusters[c].parent >= 0 and height >= tree.clusters[c].birth_height:
        c = tree.clusters[c].parent
    return c, height


@inline
def _compute_ratio(reference_height: float, height: float) -> float:
    """Return the density at `height` over that at `reference_height`, up to 1."""
    return 1.0 if height <= reference_height else reference_height / height


@kernel
def assign_rows(
    start: int,
    stop: int,
    tree: CondensedTree,
    selection: Selection,
    points: Array,
    heights: Array,
    owners: Array,
    strengths: Array,
    outlier_scores: Array,
) -> None:
    """Describe the rows that reach `points` at `heights`, which is empty for rows at the points."""
    for row in range(start, stop):
        c, height = _locate(tree, points[row], heights[row] if len(heights) else 0.0)
        owner = selection.owners[c]
        if owner == len(tree.clusters) - 1 and height > selection.max_root_height:
            owner = -1
        owners[row], strengths[row] = owner, 0.0
        if owner >= 0:
            strengths[row] = _compute_ratio(tree.clusters[owner].split_height, height)
        outlier_scores[row] = 1 - _compute_ratio(tree.peak_heights[c], height)


class SelectedSubtrees(NamedTuple):
    """For each cluster, the selected clusters in its subtree."""

    counts: Array
    offsets: Array  # of their range in `labels`
    labels: Array
    min_heights: Array  # the lowest height at which one of them reaches its full membership
    shares: Array  # the sum, from the root down, of each range of densities over its count


@kernel
def summarize_subtrees(tree: CondensedTree, labels: Array, out: SelectedSubtrees) -> None:
    """`labels` has the label of each selected cluster, and -1 for the others."""
    clusters, root = tree.clusters, len(tree.clusters) - 1
    out.counts[:], out.min_heights[:], out.offsets[root] = 0, np.inf, 0
    for c in range(root + 1):
        if labels[c] >= 0:
            peak = tree.peak_heights[c]
            if peak == np.inf:  # copies of one point, whose finite densities give no scale
                peak = clusters[c].birth_height / 2 if c < root else 0.0
            out.counts[c], out.min_heights[c] = 1, max(clusters[c].split_height, peak)
        if c < root:  # the offset is relative to the parent's until the second loop
            parent = clusters[c].parent
            out.offsets[c] = out.counts[parent]
            out.counts[parent] += out.counts[c]
            out.min_heights[parent] = min(out.min_heights[parent], out.min_heights[c])
    for c in range(root, -1, -1):
        cluster = clusters[c]
        out.shares[c] = (1 / cluster.split_height - 1 / cluster.birth_height) / out.counts[c]
        if c < root:
            out.offsets[c] += out.offsets[cluster.parent]
            out.shares[c] += out.shares[cluster.parent]
        if labels[c] >= 0:
            out.labels[out.offsets[c]] = labels[c]


@kernel
def fill_memberships(
    start: int,
    stop: int,
    tree: CondensedTree,
    selection: Selection,
    subtrees: SelectedSubtrees,
    points: Array,
    heights: Array,
    out: Array,
) -> None:
    """Share each range of a row's densities equally among the clusters that it is connected to."""
    clusters, (counts, offsets, labels, min_heights, shares) = tree.clusters, subtrees
    for row in range(start, stop):
        c, height = _locate(tree, points[row], heights[row])
        c = selection.owners[c] if selection.owners[c] >= 0 else c
        while not counts[c]:
            c, height = clusters[c].parent, clusters[c].birth_height
        reference, low, high = min_heights[c], offsets[c], offsets[c] + counts[c]
        own = _compute_ratio(reference, max(height, clusters[c].split_height))
        own = (own - reference / clusters[c].birth_height) / counts[c]
        c = clusters[c].parent
        for position in range(low, high):
            out[row, labels[position]] = own + (reference * shares[c] if c >= 0 else 0.0)
        while c >= 0:
            for first, last in ((offsets[c], low), (high, offsets[c] + counts[c])):
                for position in range(first, last):
                    out[row, labels[position]] = reference * shares[c]
            c, low, high = clusters[c].parent, offsets[c], offsets[c] + counts[c]
