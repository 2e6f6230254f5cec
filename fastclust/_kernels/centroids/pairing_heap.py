"""Disjoint min-heaps of integer items, with removal of any item.

Fredman, Sedgewick, Sleator and Tarjan (1986), "The pairing heap: a new form of self-adjusting
heap".
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine

NONE = -1
_CHILD, _NEXT, _PREVIOUS = range(3)  # the previous node of a first child is its parent


class PairingHeaps(NamedTuple):
    keys: Array  # of each item
    roots: Array  # of each heap
    links: Array  # (items, 3)


def allocate_heaps(keys: Array, n_heaps: int) -> PairingHeaps:
    return PairingHeaps(keys, np.full(n_heaps, NONE), np.empty((len(keys), 3), np.intp))


@inline
def _meld_trees(heaps: PairingHeaps, a: int, b: int) -> int:
    """Merge the trees rooted at `a` and `b`, and return the root. Only `a` may be `NONE`."""
    if a == NONE:
        return b
    links = heaps.links
    root, child = (b, a) if heaps.keys[b] < heaps.keys[a] else (a, b)
    sibling = links[root, _CHILD]
    links[child, _NEXT], links[child, _PREVIOUS], links[root, _CHILD] = sibling, root, child
    if sibling != NONE:
        links[sibling, _PREVIOUS] = child
    return root


@inline
def push_item(heaps: PairingHeaps, heap_index: int, item: int) -> None:
    heaps.links[item, _CHILD] = NONE
    heaps.roots[heap_index] = _meld_trees(heaps, heaps.roots[heap_index], item)


@routine
def remove_item(heaps: PairingHeaps, heap_index: int, item: int) -> None:
    links, root = heaps.links, heaps.roots[heap_index]
    if item == root:
        root = NONE
    else:
        previous, sibling = links[item, _PREVIOUS], links[item, _NEXT]
        links[previous, _CHILD if links[previous, _CHILD] == item else _NEXT] = sibling
        if sibling != NONE:
            links[sibling, _PREVIOUS] = previous
    child, pairs = links[item, _CHILD], NONE
    while child != NONE:
        sibling = links[child, _NEXT]
        next_node = NONE if sibling == NONE else links[sibling, _NEXT]
        pair = _meld_trees(heaps, sibling, child)
        links[pair, _NEXT], pairs, child = pairs, pair, next_node
    while pairs != NONE:
        next_node = links[pairs, _NEXT]
        root, pairs = _meld_trees(heaps, root, pairs), next_node
    heaps.roots[heap_index] = root


@kernel
def fill_heaps(heaps: PairingHeaps, heap_indices: Array) -> None:
    for item, heap_index in enumerate(heap_indices):
        push_item(heaps, heap_index, item)
