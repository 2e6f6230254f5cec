"""A 4-ary min-heap of integer items. Equal keys are ordered by item."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine


class Heap(NamedTuple):
    keys: Array
    items: Array  # int32
    size: Array  # shape (1,)


def new_heap(capacity: int) -> Heap:
    return Heap(np.empty(capacity), np.empty(capacity, np.int32), np.zeros(1, np.intp))


@inline
def _precedes(key: float, item: int, other_key: float, other_item: int) -> bool:
    return item < other_item if key == other_key else key < other_key


@routine
def sift_down(heap: Heap, index: int, key: float, item: int) -> None:
    """Replace the entry at `index`, which must be 0 unless the heap is being built."""
    keys, items, size = heap.keys, heap.items, heap.size[0]
    while 4 * index + 1 < size:
        child = first = 4 * index + 1
        for sibling in range(first + 1, min(first + 4, size)):
            a, b = np.uintp(sibling), np.uintp(child)
            child = sibling if _precedes(keys[a], items[a], keys[b], items[b]) else child
        if not _precedes(keys[child], items[child], key, item):
            break
        keys[index], items[index], index = keys[child], items[child], child
    keys[index], items[index] = key, item


@inline
def push(heap: Heap, key: float, item: int) -> None:
    keys, items, index = heap.keys, heap.items, heap.size[0]
    heap.size[0] += 1
    while index and _precedes(key, item, keys[(index - 1) >> 2], items[(index - 1) >> 2]):
        parent = (index - 1) >> 2
        keys[index], items[index], index = keys[parent], items[parent], parent
    keys[index], items[index] = key, item


@inline
def pop_min(heap: Heap) -> None:
    heap.size[0] -= 1
    sift_down(heap, 0, heap.keys[heap.size[0]], heap.items[heap.size[0]])


@kernel
def heapify(heap: Heap) -> None:
    for index in range(heap.size[0] // 4, -1, -1):
        sift_down(heap, index, heap.keys[index], heap.items[index])
