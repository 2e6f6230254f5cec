"""Lists of tables with the same features, which represent their concatenation."""

import math
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .containers import is_on_disk, is_sparse
from .vectors import is_vector_column


def is_shard_list(values: Any) -> bool:
    """Return True for a list of tables, but not for a list of rows or of labelings."""
    if not (isinstance(values, list | tuple) and values) or isinstance(values[0], list | tuple):
        return False
    return len(getattr(values[0], "shape", ())) == 2 or is_vector_column(values[0])


def is_in_file(shard: Any) -> bool:
    return isinstance(shard, np.memmap) or is_on_disk(shard)


def _check_feature_counts(shards: Any, name: str) -> None:
    for index, shard in enumerate(shards):
        if len(shape := np.shape(shard)) != 2 or shape[1] != shards[0].shape[1]:
            raise ValueError(
                f"Shard {index} of {name} has shape {shape}, but shard 0 has "
                f"{shards[0].shape[1]:,} features. Give 2-D shards with the same features."
            )


def join_if_sparse(values: Any, name: str) -> Any:
    """Stack a list of sparse matrices. Return any other `values` unchanged."""
    if not (is_shard_list(values) and all(map(is_sparse, values))):
        return values
    from scipy.sparse import vstack

    _check_feature_counts(values, name)
    return vstack(values, "csr")


class Shards:
    """A lazy concatenation of arrays, which reads only the rows of a requested slice."""

    ndim = 2

    def __init__(self, parts: list[Any], name: str) -> None:
        _check_feature_counts(parts, name)
        self._parts = parts
        self._starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        self.shape = int(self._starts[-1]), parts[0].shape[1]
        self.dtype = np.result_type(*{part.dtype for part in parts})
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize

    @property
    def chunks(self) -> Any:
        """The chunk shape of the first shard, from which the block size is chosen."""
        return getattr(self._parts[0], "chunks", None)

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        out = np.empty((stop - start, self.shape[1]), self.dtype)
        first, end = self._starts.searchsorted(start, "right") - 1, self._starts.searchsorted(stop)
        for index in range(first, end):
            offset, next_offset = self._starts[index : index + 2].tolist()
            low, high = max(start, offset), min(stop, next_offset)
            part = self._parts[index][low - offset : high - offset]
            if np.ma.is_masked(part):
                out = np.ma.asarray(out)
            elif len(part) == len(out):
                return np.asarray(part, self.dtype)
            out[low - start : high - start] = part
        return out
