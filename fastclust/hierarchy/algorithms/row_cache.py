"""The nearest-neighbor chain under any metric, with no matrix.

A cluster's row of distances is computed from its members when it is needed, and kept in a cache
of bounded size. Every distance goes through the same Lance–Williams updates as in `nn_chain`, so
the merges are those of a matrix, bit for bit, whatever the size of the cache.

Murtagh (1983), "A survey of recent advances in hierarchical clustering algorithms".
"""

from collections.abc import Iterator

import numpy as np

from ..._core.progress import Progress
from ..._data.blocks import split_into_blocks
from ..._distances import MetricSpace
from ..._kernels.argmin import pad_to_scan_width
from ..._kernels.hierarchy.linkage import row_cache
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import UniqueRows, find_unique_rows

CACHE_BYTES = 2**29


class _RowCache:
    """Clusters' distances to all slots, by node. An evicted row is rebuilt from its subtree."""

    def __init__(self, job: LinkageJob, space: MetricSpace, weights: Array) -> None:
        self._space, self._rule, self._workers, n = space, job.method.rule, job.workers, space.n
        max_bytes = job.choose_cache_bytes(CACHE_BYTES, affects_ties=False)
        self._weights = np.pad(weights.astype(float), (0, pad_to_scan_width(n) - n))
        self._capacity = max(8, int(max_bytes / self._weights.nbytes))
        # Each row with the number of merges applied to it, least recently used first.
        self._rows: dict[int, tuple[Array, int]] = {}
        self.nodes = list(range(n))  # by slot: -1 once the cluster is merged
        self._sizes: list[float] = self._weights[:n].tolist()  # by node, as is the next
        self._leaf_counts = [1] * n
        self._children: list[tuple[int, int]] = []  # by merge, as are the next two
        self._pairs, self._terms = np.empty((n, 2), np.uint32), np.empty((n, 3))

    def _apply_merges(self, node: int, row: Array, start: int, stop: int) -> int:
        merges = self._pairs[start:stop], self._terms[start:stop]
        return row_cache.apply_merges(self._rule, row, self._sizes[node], *merges)

    def _compute_leaf_rows(self, leaves: list[int]) -> Iterator[Array]:
        space = self._space
        for span in split_into_blocks(len(leaves), space.n):
            block = leaves[span]
            distances = space.compute_cross(space.X[block], self._workers)
            for index, leaf in enumerate(block):
                row = np.empty(len(self._weights))
                row[: space.n], row[space.n :], row[leaf] = distances[index], np.inf, np.inf
                yield row

    def _take_row(self, root: int) -> tuple[Array, int]:
        """Remove a node's row from the cache, or compute it from those of its descendants."""
        n, stack, order = self._space.n, [root], []
        while stack:
            order.append(node := stack.pop())
            if node >= n and node not in self._rows:
                # The larger subtree is computed first, so that only O(log n) rows are pending.
                children = self._children[node - n]
                stack += sorted(children, key=self._leaf_counts.__getitem__, reverse=True)
        order = [node for node in reversed(order) if node not in self._rows]
        leaf_rows = self._compute_leaf_rows([node for node in order if node < n])
        for node in order:
            self._rows[node] = (next(leaf_rows), 0) if node < n else self._merge_rows(node - n)
        return self._rows.pop(root)

    def _merge_rows(self, step: int) -> tuple[Array, int]:
        rows = []
        for child in self._children[step]:
            row, n_applied = self._rows.pop(child)
            self._apply_merges(child, row, n_applied, step)
            rows.append(row)
        merges = self._pairs[: step + 1], self._terms[: step + 1]
        row_cache.merge_two_rows(self._rule, rows[0], rows[1], *merges, self._weights.copy())
        return rows[1], step + 1

    def find_nearest(self, slot: int) -> tuple[int, Array]:
        """Return a cluster's nearest neighbor, and the cluster's own row of distances."""
        node, merge_count = self.nodes[slot], len(self._children)
        row, n_applied = self._rows.pop(node) if node in self._rows else self._take_row(node)
        self._rows[node] = row, merge_count
        if len(self._rows) > self._capacity:
            self._evict()
        return self._apply_merges(node, row, n_applied, merge_count), row

    def _evict(self) -> None:
        """Of the older half of the rows, drop the half that are cheapest to compute again."""
        older = sorted(list(self._rows)[: len(self._rows) // 2], key=self._leaf_counts.__getitem__)
        for node in older[: len(older) // 2]:
            del self._rows[node]

    def merge(self, source: int, target: int, height: float) -> None:
        a, b, step = self.nodes[source], self.nodes[target], len(self._children)
        self._pairs[step] = source, target
        self._terms[step] = height, self._sizes[a], self._sizes[b]
        self._children.append((a, b))
        self._sizes.append(self._sizes[a] + self._sizes[b])
        self._leaf_counts.append(self._leaf_counts[a] + self._leaf_counts[b])
        self.nodes[source], self.nodes[target] = -1, self._space.n + step
        self._rows[self.nodes[target]] = self._take_row(self.nodes[target])


def _run_chain(cache: _RowCache, merges: Array, progress: Progress) -> None:
    chain: list[int] = []
    start = 0
    for step in range(len(merges)):
        while cache.nodes[start] < 0:
            start += 1
        chain = chain or [start]
        old_link_count = len(chain) - 1
        while True:
            nearest, row = cache.find_nearest(chain[-1])
            if len(chain) > 1 and row[chain[-2]] <= row[nearest]:
                break
            if nearest in chain:
                # Rounding violated reducibility, so remove the cycle as `nn_chain` does. Only an
                # asymmetric metric can form a cycle of new links, which would repeat forever.
                index = chain.index(nearest)
                if index >= old_link_count:
                    break
                chain, old_link_count = chain[:index], index
            chain.append(nearest)
        tip, previous = chain.pop(), chain.pop()
        merges[step] = min(tip, previous), max(tip, previous), row[previous]
        cache.merge(min(tip, previous), max(tip, previous), row[previous])
        progress.advance()


def select_unique_rows(job: LinkageJob, deduplicate: bool = True) -> tuple[MetricSpace, UniqueRows]:
    space = job.space
    # Under SciPy's metrics and the cosine, a row need not be at distance 0 from its duplicate.
    deduplicate &= space.metric_kernel is not None and not (space.is_cosine or space.is_sparse)
    unique = find_unique_rows(space.X if deduplicate else space.rows, job.weights, deduplicate)
    return space.take(unique.indices), unique


def link(job: LinkageJob, deduplicate: bool) -> Array:
    """Return all merges. `deduplicate` saves work, but breaks ties unlike a matrix."""
    space, unique = select_unique_rows(job, deduplicate)
    cache, merges = _RowCache(job, space, unique.weights), np.empty((space.n - 1, 3))
    with Progress(job.title, len(merges), "merges") as progress:
        _run_chain(cache, merges, progress)
    return unique.expand_merges(merges)
