"""Union-find that threads can share. A root is its own parent, and is its set's lowest index.

Anderson and Woll (1991), "Wait-free parallel algorithms for the union-find problem".
"""

from ..atomics import compare_and_swap
from ..jit import Array, inline, kernel


@inline
def find_shared_root(parents: Array, item: int) -> int:
    """Return a recent root. Path halving only ever points a non-root at one of its ancestors."""
    parent = parents[item]
    while parents[parent] != parent:
        parents[item] = parents[parent]
        item = parents[parent]
        parent = parents[item]
    return parent


@inline
def unite_shared(parents: Array, a: int, b: int) -> int:
    """Join the sets of `a` and `b`, and return a recent root."""
    while True:
        a, b = find_shared_root(parents, a), find_shared_root(parents, b)
        if a == b or compare_and_swap(parents, max(a, b), max(a, b), min(a, b)):
            return min(a, b)


@kernel
def fill_roots(start: int, stop: int, parents: Array, roots: Array) -> None:
    for item in range(start, stop):
        roots[item] = find_shared_root(parents, item)


@kernel
def unite_edges(sources: Array, targets: Array, parents: Array, sizes: Array, out: Array) -> None:
    """Unite the ends of each edge in turn. Write the size of the smaller set, or 0 if it is one."""
    for edge in range(len(sources)):
        a, b = find_shared_root(parents, sources[edge]), find_shared_root(parents, targets[edge])
        out[edge] = min(sizes[a], sizes[b]) if a != b else 0
        if a != b:
            parents[max(a, b)], sizes[min(a, b)] = min(a, b), sizes[a] + sizes[b]
