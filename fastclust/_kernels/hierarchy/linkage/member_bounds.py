"""Complete, average and weighted distances, from the members of clusters.

None is below the distance between the clusters' centers, so a search among centers can prune the
pairs of clusters.
"""

from typing import NamedTuple

import numpy as np

from ...distances.pairwise import WIDTH, EuclideanDistance, compute_four_rows_to_tile
from ...jit import Array, inline, kernel, routine
from ...simd import maximum, splat, store


class MemberLists(NamedTuple):
    """Each cluster is a linked list of points, identified by its head."""

    points: Array
    fractions: Array  # each point's weight in its cluster's center
    next_points: Array  # -1 at the end
    tails: Array  # by head
    is_complete: bool
    equal_weights: bool  # weighted linkage


@routine
def compute_sq_linkage(members: MemberLists, a: int, b: int, limit: float) -> float:
    """Return the squared distance between two clusters, or any value of at least `limit`."""
    points, fractions, next_points = members.points, members.fractions, members.next_points
    largest = mean = 0.0
    while a >= 0 and (largest if members.is_complete else mean * mean) < limit:
        other = b
        while other >= 0:
            sq = 0.0
            for j in range(points.shape[1]):
                sq += (points[np.uintp(a), j] - points[np.uintp(other), j]) ** 2
            if members.is_complete:
                largest = max(largest, sq)
            else:
                mean += fractions[np.uintp(a)] * fractions[np.uintp(other)] * np.sqrt(sq)
            other = next_points[np.uintp(other)]
        a = next_points[a]
    return largest if members.is_complete else mean * mean


@inline
def join_members(members: MemberLists, target: int, source: int, source_fraction: float) -> None:
    fraction = 0.5 if members.equal_weights else source_fraction
    for point, factor in ((target, 1 - fraction), (source, fraction)):
        while point >= 0:
            members.fractions[point] *= factor
            point = members.next_points[point]
    members.next_points[members.tails[target]] = source
    members.tails[target] = members.tails[source]


@kernel
def list_members(members: MemberLists, heads: Array, order: Array, starts: Array) -> None:
    """Fill `order` with the points, cluster by cluster, and `starts` with each cluster's offset."""
    index = 0
    for cluster, point in enumerate(heads):
        starts[cluster] = index
        while point >= 0:
            order[index], point, index = point, members.next_points[point], index + 1


@kernel
def fill_linkage_to_points(
    start: int, stop: int, rows: Array, w: Array, is_complete: bool, packed: Array, out: Array
) -> None:
    """Compute distances to a range of tiles from `rows` of weights `w`, four at a time."""
    for t in range(start, stop):
        total = splat(0.0, WIDTH)
        for i in range(0, len(rows), 4):
            a, b, c, d = compute_four_rows_to_tile(
                EuclideanDistance(not is_complete, 1.0), rows, i, packed, t
            )
            if is_complete:
                total = maximum(total, maximum(maximum(a, b), maximum(c, d)))
            else:
                total += a * w[i] + b * w[i + 1] + (c * w[i + 2] + d * w[i + 3])
        store(out, t * WIDTH, total)
