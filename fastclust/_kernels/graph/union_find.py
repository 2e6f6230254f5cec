"""Union-find on an array of parents, in which a root holds a negative number."""

from ..jit import Array, inline, kernel


@inline
def find_root(parents: Array, item: int) -> int:
    root = item
    while parents[root] >= 0:
        root = parents[root]
    while item != root:
        parents[item], item = root, parents[item]
    return root


@inline
def union_roots(parents: Array, a: int, b: int) -> None:
    """Keep the lower index as the root, so that roots do not depend on the order of edges."""
    if a != b:
        parents[max(a, b)] = min(a, b)


@kernel
def merge_forests(forests: Array, roots: Array) -> None:
    """Fill `roots` with each item's lowest connected index, over all rows of `forests`."""
    parents = forests[0]
    for forest in forests[1:]:
        for item, parent in enumerate(forest):
            if parent >= 0:
                union_roots(parents, find_root(parents, item), find_root(parents, parent))
    for item in range(len(roots)):
        roots[item] = find_root(parents, item)
