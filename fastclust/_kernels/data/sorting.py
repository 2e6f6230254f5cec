"""A counting sort of rows by small integer keys, in two passes that can each run in parallel."""

from ..jit import Array, kernel


@kernel
def count_keys(start: int, stop: int, keys: Array, counts: Array) -> None:
    for key in keys[start:stop]:
        counts[key] += 1


@kernel
def scatter_by_key(
    start: int,
    stop: int,
    keys: Array,
    labels: Array,
    cursors: Array,
    order: Array,
    sorted_labels: Array,
) -> None:
    """Write each row's index and label at `cursors[key]`, the key's next output position."""
    for i in range(start, stop):
        position = cursors[keys[i]]
        order[position], sorted_labels[position], cursors[keys[i]] = i, labels[i], position + 1
