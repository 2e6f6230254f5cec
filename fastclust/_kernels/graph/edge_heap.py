"""A binary heap of edges, in which equal keys are popped in the same order as by `heapq`."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline


class EdgeHeap(NamedTuple):
    keys: Array
    pairs: Array  # int64: the newer node in the high half, and the older in the low half
    size: Array  # shape (1,)


def new_queue(keys: Array, newer: Array, older: Array) -> EdgeHeap:
    """Return a full queue, which still needs `heapify`."""
    return EdgeHeap(keys.copy(), newer.astype(np.int64) << 32 | older, np.array([len(keys)]))


def reserve_capacity(queue: EdgeHeap, extra_count: int) -> EdgeHeap:
    """Return the same entries, with capacity for at least `extra_count` more."""
    if queue.size[0] + extra_count <= len(queue.keys):
        return queue
    padding = 0, len(queue.keys) // 2 + extra_count
    return EdgeHeap(
        np.pad(queue.keys, padding, "empty"), np.pad(queue.pairs, padding, "empty"), queue.size
    )


@inline
def _sift_up(queue: EdgeHeap, root: int, index: int, key: float, pair: int) -> None:
    keys, pairs = queue.keys, queue.pairs
    while index > root and key < keys[(index - 1) >> 1]:
        parent = (index - 1) >> 1
        keys[index], pairs[index], index = keys[parent], pairs[parent], parent
    keys[index], pairs[index] = key, pair


@inline
def _sift_down(queue: EdgeHeap, root: int, key: float, pair: int) -> None:
    """Move the hole at `root` down to a leaf, going right on a tie, then sift the entry up."""
    keys, pairs, size, index = queue.keys, queue.pairs, queue.size[0], root
    while 2 * index + 1 < size:
        child = 2 * index + 1
        if child + 1 < size:
            child += keys[child] >= keys[child + 1]
        keys[index], pairs[index], index = keys[child], pairs[child], child
    _sift_up(queue, root, index, key, pair)


@inline
def heapify(queue: EdgeHeap) -> None:
    for index in range(queue.size[0] // 2 - 1, -1, -1):
        _sift_down(queue, index, queue.keys[index], queue.pairs[index])


@inline
def push(queue: EdgeHeap, key: float, newer: int, older: int) -> None:
    queue.size[0] += 1
    _sift_up(queue, 0, queue.size[0] - 1, key, newer << 32 | older)


@inline
def pop(queue: EdgeHeap) -> tuple[float, int, int]:
    key, pair = queue.keys[0], queue.pairs[0]
    queue.size[0] -= 1
    _sift_down(queue, 0, queue.keys[queue.size[0]], queue.pairs[queue.size[0]])
    return key, pair >> 32, pair & 0xFFFFFFFF
