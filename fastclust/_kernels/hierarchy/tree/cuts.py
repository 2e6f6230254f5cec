"""Flat clusters from a dendrogram."""

from ...jit import Array, inline, kernel


@kernel
def label_depth_first(children: Array, is_cluster: Array, counts: Array, labels: Array) -> None:
    """Label the leaves, with one cluster for each maximal subtree whose row has `is_cluster`.

    `counts` and `labels` have one entry per node. A node's label is the minimum in its subtree.
    """
    n = len(children) + 1
    counts[:n] = 1
    for row in range(n - 1):
        counts[n + row] = (
            1 if is_cluster[row] else counts[children[row, 0]] + counts[children[row, 1]]
        )
    labels[-1] = 1
    for row in range(n - 2, -1, -1):
        first, second = children[row, 0], children[row, 1]
        if first < n <= second:  # SciPy labels a subtree before a sibling leaf
            first, second = second, first
        labels[first] = labels[second] = labels[n + row]
        if counts[n + row] == 1:
            counts[first] = counts[second] = 1
        else:
            labels[second] += counts[first]


@inline
def _label_from_merges(
    children: Array, merge_rows: Array, roots: Array, root_labels: Array, labels: Array
) -> None:
    n = len(labels)
    for node in range(len(roots)):
        roots[node], root_labels[node] = node, -1
    for row in merge_rows[::-1]:
        roots[children[row, 0]] = roots[children[row, 1]] = roots[n + row]
    n_labels = 0
    for leaf in range(n):
        if root_labels[roots[leaf]] < 0:
            root_labels[roots[leaf]] = n_labels
            n_labels += 1
        labels[leaf] = root_labels[roots[leaf]]


@inline
def _merge_labels(previous: Array, a: int, b: int, labels: Array) -> None:
    target, source = min(a, b), max(a, b)
    for leaf in range(len(labels)):
        label = previous[leaf]
        labels[leaf] = target if label == source else label - (label > source)


@kernel
def label_by_first_occurrence(
    children: Array,
    order: Array,
    representatives: Array,
    n_merges: Array,
    workspace: Array,
    cuts: Array,
) -> None:
    """Fill `cuts[c]` with the labels after the merges `order[:n_merges[c]]`.

    `representatives[node]` is any leaf of that node.
    """
    for c in range(len(cuts)):
        if c > 0 and n_merges[c] == n_merges[c - 1] + 1:
            row, previous = order[n_merges[c] - 1], cuts[c - 1]
            left, right = representatives[children[row, 0]], representatives[children[row, 1]]
            _merge_labels(previous, previous[left], previous[right], cuts[c])
        else:
            _label_from_merges(children, order[: n_merges[c]], workspace[0], workspace[1], cuts[c])
