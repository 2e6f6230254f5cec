"""A mergeable selection of the lowest-cost rows of each cluster."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._kernels.jit import Array
from .containers import CsrArray

type RowHasher = Callable[[int], bytes]  # from a row index to a key that only equal rows share


class Ranking(NamedTuple):
    """At most `max_count` rows of each cluster, sorted by label, then cost, then row index."""

    labels: Array
    costs: Array
    rows: Array
    max_count: int
    row_count: int  # of all the rows that were ranked
    keys: list[bytes] | None  # the hash of each of `rows`, if duplicates are skipped

    @classmethod
    def from_costs(
        cls, labels: Array, costs: Array, rows: Array, max_count: int, hasher: RowHasher | None
    ) -> Self:
        """Rank `rows`. Those of equal label and cost must be in increasing order.

        With a `hasher`, which takes an index into `rows`, duplicates are skipped.
        """
        order = np.lexsort((costs, labels))
        if hasher:
            selected, keys = _select_distinct(order, labels[order], max_count, hasher)
        else:
            selected, keys = order[_compute_ranks(labels[order]) < max_count], None
        return cls(labels[selected], costs[selected], rows[selected], max_count, len(rows), keys)

    def table(self, n_clusters: int) -> Array:
        """Return each cluster's row indices, padded with the invalid index `row_count`."""
        table = np.full((n_clusters, self.max_count), self.row_count, np.intp)
        table[self.labels, _compute_ranks(self.labels)] = self.rows
        return table


def _compute_ranks(sorted_labels: Array) -> Array:
    """Return each row's position within its cluster."""
    return np.arange(len(sorted_labels)) - sorted_labels.searchsorted(sorted_labels)


def hash_row(X: Array | CsrArray, index: int) -> bytes:
    """Return a 128-bit hash of the values of one row."""
    if isinstance(X, np.ndarray):
        columns, values = np.arange(X.shape[1]), X[index]
    else:
        entries = slice(X.indptr[index], X.indptr[index + 1])
        columns, values = X.indices[entries], X.data[entries]
    is_nonzero = values != 0  # so that -0.0 and stored zeros equal 0
    content = columns[is_nonzero].tobytes() + values[is_nonzero].tobytes()
    return hashlib.blake2b(content, digest_size=16).digest()


def _select_distinct(
    order: Array, sorted_labels: Array, max_count: int, hasher: RowHasher
) -> tuple[Array, list[bytes]]:
    """Return each cluster's first distinct rows and their keys. No later row is hashed."""
    selected, keys = list[int](), list[bytes]()
    for members in np.split(order, np.flatnonzero(np.diff(sorted_labels)) + 1):
        index_by_key: dict[bytes, int] = {}
        for index in members:
            index_by_key.setdefault(hasher(index), index)
            if len(index_by_key) == max_count:
                break
        selected += index_by_key.values()
        keys += index_by_key
    return np.array(selected, np.intp), keys


def merge_rankings(parts: list[Ranking]) -> Ranking:
    """Merge `parts`, which must be in row order."""
    labels, costs, rows = (np.concatenate([part[i] for part in parts]) for i in range(3))
    keys = [key for part in parts for key in part.keys or ()]
    hasher = keys.__getitem__ if keys else None
    merged = Ranking.from_costs(labels, costs, rows, parts[0].max_count, hasher)
    return merged._replace(row_count=sum(part.row_count for part in parts))
