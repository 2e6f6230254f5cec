"""The conversion of a list of merges to a linkage matrix.

A merge is three floats: a row from each of the two clusters, and the height.
"""

from ...graph.union_find import find_root
from ...jit import Array, inline, kernel
from ...simd import prefetch


@inline
def record_merge(merges: Array, step: int, a: int, b: int, height: float) -> None:
    merges[step, 0], merges[step, 1], merges[step, 2] = a, b, height


@kernel
def fill_linkage(merges: Array, order: Array, oriented: bool, work: Array, Z: Array) -> None:
    """Number the nodes as SciPy does, taking `merges` in `order`. `work` has shape (2, n).

    Merges within a cluster are skipped. The lower node comes first, unless `oriented`.
    """
    parents, nodes, step, n = work[0], work[1], 0, work.shape[1]
    for row in range(n):
        parents[row], nodes[row] = -1, row  # a root holds minus its size
    for index, merge in enumerate(order):
        prefetch(merges, (order[min(index + 16, len(order) - 1)], 0))
        a, b = find_root(parents, int(merges[merge, 0])), find_root(parents, int(merges[merge, 1]))
        if a == b:
            continue
        first = nodes[a] if oriented else min(nodes[a], nodes[b])
        record_merge(Z, step, first, nodes[a] + nodes[b] - first, merges[merge, 2])
        if parents[a] > parents[b]:
            a, b = b, a
        parents[a] += parents[b]
        parents[b], nodes[a], Z[step, 3] = a, n + step, -parents[a]
        step += 1


@kernel
def propagate_roots(
    Z: Array, weights: Array, equal_weights: bool, roots: Array, fractions: Array
) -> None:
    """Find each node's root in a partial tree, and its weight fraction in the root's center.

    `weights` holds those of the leaves, followed by space for the other nodes.
    """
    n = len(roots) - len(Z)
    for step in range(len(Z)):
        weights[n + step] = weights[int(Z[step, 0])] + weights[int(Z[step, 1])]
    for step in range(len(Z) - 1, -1, -1):
        for child in (int(Z[step, 0]), int(Z[step, 1])):
            roots[child] = roots[n + step]
            fraction = 0.5 if equal_weights else weights[child] / weights[n + step]
            fractions[child] = fractions[n + step] * fraction
