"""Factorization of the rows of an array, by a hash table with linear probing."""

import numpy as np

from ..jit import Array, inline, kernel


@inline
def _hash_row(words: Array) -> int:
    digest = np.uint64(0)
    for word in words:
        digest = (digest ^ word ^ (word >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(29)
    return np.int64(digest >> np.uint64(1))  # type: ignore[return-value]


@inline
def _are_equal(a: Array, b: Array) -> bool:
    n_equal = 0
    while n_equal < len(a) and a[n_equal] == b[n_equal]:
        n_equal += 1
    return n_equal == len(a)


@kernel
def _fill_codes(words: Array, table: Array, codes: Array, first_indices: Array) -> int:
    """Return the number of unique rows, or -1 if it exceeds `len(first_indices)`."""
    count, mask = 0, len(table) - 1
    for i in range(len(words)):
        slot = _hash_row(words[i]) & mask
        while table[slot] and not _are_equal(words[first_indices[table[slot] - 1]], words[i]):
            slot = (slot + 1) & mask
        if not table[slot]:
            if count == len(first_indices):
                return -1
            first_indices[count], count = i, count + 1
            table[slot] = count
        codes[i] = table[slot] - 1
    return count


def factorize_rows(values: Array) -> tuple[Array, Array]:
    """Return a code for each row, and the index of each code's first occurrence.

    Rows are compared bytewise, and codes are assigned in order of first occurrence.
    """
    raw = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8)
    if raw.shape[1] % 8:
        raw = np.pad(raw, [(0, 0), (0, -raw.shape[1] % 8)])
    words, codes = raw.view(np.uint64), np.empty(len(values), np.int32)
    words.setflags(write=False)
    # Try a table that fits in the CPU cache first, since there are often few unique rows.
    for capacity in (min(len(values), 2**13), len(values)):
        table = np.zeros(2 << capacity.bit_length(), np.int32)
        first_indices = np.empty(capacity, np.intp)
        count = _fill_codes(words, table, codes, first_indices)
        if count >= 0:
            break
    return codes, first_indices[:count]
