"""Pooling of the rare levels of a large category into one level."""

from typing import Any

import numpy as np

from .._data.columns import MISSING, Column
from .._kernels.jit import Array

MAX_LEVELS = 256  # of one column, since each takes as much memory as a column of numbers
POOLED_LEVEL = "(other)"


def find_frequent_codes(column: Column, weights: Array | None) -> Array | None:
    """Return the codes of the levels that keep an indicator, or None if no pooling is needed."""
    if len(column.levels) <= MAX_LEVELS:
        return None
    totals = np.bincount(column.values + 1, weights, len(column.levels) + 1)[1:]
    is_frequent = totals > totals.sum() / MAX_LEVELS
    return np.array(
        [c for c in np.flatnonzero(is_frequent) if column.levels[c] != POOLED_LEVEL], int
    )


def pool_levels(levels: tuple[Any, ...], frequent_codes: Array | None) -> tuple[Any, ...]:
    if frequent_codes is None:
        return levels
    return *(levels[code] for code in frequent_codes), POOLED_LEVEL


def pool_column(column: Column, frequent_codes: Array | None) -> Column:
    """Map the levels outside `frequent_codes`, and unseen ones, to `POOLED_LEVEL`."""
    if frequent_codes is None:
        return column
    # The last two entries are those of the negative codes `UNSEEN` and `MISSING`.
    codes = np.full(len(column.levels) + 2, len(frequent_codes), np.int32)
    codes[frequent_codes], codes[MISSING] = range(len(frequent_codes)), MISSING
    levels = pool_levels(column.levels, frequent_codes)
    return column._replace(values=codes[column.values], levels=levels)
