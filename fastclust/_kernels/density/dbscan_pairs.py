"""The three steps of DBSCAN on batches of near pairs, as (2, m) arrays of indices.

The search skips pairs in one group, so merging `groups` saves it pairs that can change nothing.
"""

from ..graph.concurrent_union_find import find_shared_root, unite_shared
from ..jit import Array, kernel


@kernel
def subtract_pair_weights(pairs: Array, weights: Array, deficits: Array, groups: Array) -> None:
    for pair in range(pairs.shape[1]):
        for side in range(2):
            point = pairs[side, pair]
            deficits[point] -= weights[pairs[1 - side, pair]]
            groups[point] = point if deficits[point] > 0 else -1


@kernel
def unite_pairs(pairs: Array, parents: Array, groups: Array) -> None:
    for pair in range(pairs.shape[1]):
        unite_shared(parents, pairs[0, pair], pairs[1, pair])
    for point in pairs.flat:
        groups[point] = find_shared_root(parents, point)


@kernel
def lower_pair_labels(pairs: Array, labels: Array, out: Array) -> None:
    for pair in range(pairs.shape[1]):
        out[pairs[0, pair]] = min(out[pairs[0, pair]], labels[pairs[1, pair]])
