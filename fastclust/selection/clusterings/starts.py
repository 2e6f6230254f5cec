"""Starting partitions into exactly k clusters."""

from collections.abc import Iterator

import numpy as np

from ..._kernels.jit import Array


def count_partitions(n: int, k: int, cap: int) -> int:
    """Return the Stirling number of the second kind S(n, k), or `cap` if that is smaller."""
    if k in (1, n):
        return 1
    if n > 1 + 2 * cap**0.5:  # the minimum, n(n - 1)/2 at k = n - 1, is over the cap
        return cap
    counts = [1] + [0] * k
    for _ in range(n):
        counts = [0] + [min(cap, counts[j - 1] + j * counts[j]) for j in range(1, k + 1)]
    return counts[k]


def iter_partitions(n: int, k: int) -> Iterator[Array]:
    """Yield each partition once, with its clusters numbered by first appearance."""
    if k in (1, n):
        yield np.arange(n) % k
        return
    for prefix in iter_partitions(n - 1, k - 1):
        yield np.append(prefix, k - 1)
    for prefix in iter_partitions(n - 1, k):
        yield from (np.append(prefix, label) for label in range(k))


def draw_partition(n: int, k: int, rng: np.random.Generator) -> Array:
    labels = rng.integers(k, size=n)
    labels[rng.choice(n, k, replace=False)] = np.arange(k)
    return labels


def perturb_partition(labels: Array, k: int, n_moves: int, rng: np.random.Generator) -> Array:
    """Move up to `n_moves` random rows to other clusters, leaving none empty."""
    order = rng.permutation(len(labels))
    movable = np.delete(order, np.unique(labels[order], return_index=True)[1])
    rows, moved = rng.permutation(movable)[:n_moves], labels.copy()
    moved[rows] = (moved[rows] + rng.integers(1, max(k, 2), len(rows))) % k
    return moved


def sample_partitions(start: Array, k: int, count: int, rng: np.random.Generator) -> list[Array]:
    """Return `start`, increasing perturbations of it, then pairs of similar random partitions."""
    n, n_near = len(start), count // 2
    move_counts = np.geomspace(1, max(1, n - n // k), n_near)
    starts = [start, *(perturb_partition(start, k, round(moves), rng) for moves in move_counts)]
    while len(starts) < count:
        other = draw_partition(n, k, rng)
        starts += [other, perturb_partition(other, k, round(n ** rng.random()), rng)]
    return starts[:count]
