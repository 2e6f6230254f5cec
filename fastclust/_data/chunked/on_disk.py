"""Arrays in files, which this process's threads read."""

import dataclasses
import math
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..._core import memory
from ..._core.threads import ThreadExecutor
from ..._kernels.jit import Array
from ..blocks import BLOCK_SIZE
from ..labels import check_same_length
from ..matrix import is_low_precision
from .array import Block, ChunkedArray, Merge, Shard, reduce_tree

_MAX_SHARDS = 32
_MIN_BLOCKS = 4  # in a shard, so that there is a next one to prefetch
_MAX_BLOCK_SIZE = 2**23


def _choose_block_row_count(values: Any) -> int:
    """Return the rows per block: whole chunks, which are decoded as a unit, unless too large."""
    width = max(1, math.prod(values.shape[1:]))
    try:
        chunk = (getattr(values, "chunks", None) or (1,))[0]
    except NotImplementedError:  # Zarr's chunks may differ in size
        chunk = 1
    rows = chunk * max(1, BLOCK_SIZE // width // chunk)
    return int(max(1, min(rows, _MAX_BLOCK_SIZE // width)))


class FileArray(ChunkedArray):
    storage = "file"

    @classmethod
    def from_array(cls, values: Any, workers: ThreadExecutor) -> Self:
        """Split `values` into shards by shape alone, so results do not depend on thread count."""
        n, rows = values.shape[0], _choose_block_row_count(values)
        step = rows * max(_MIN_BLOCKS, math.ceil(n / rows / _MAX_SHARDS))
        shards = [
            Shard((values,), first, min(step, n - first), first, rows)
            for first in range(0, n, step)
        ]
        return cls(shards, tuple(values.shape), np.dtype(values.dtype), None, workers)

    @property
    def is_mapped(self) -> bool:
        values = self.items[0].arrays[0]
        is_array = isinstance(values, np.ndarray)
        is_readable = self.dtype in (np.float32, np.float64) or is_low_precision(self.dtype)
        return is_array and is_readable and values.flags.c_contiguous and values.flags.aligned

    def zip_blocks(self, values: Any, name: str) -> Self:
        check_same_length(**{"the first array": len(self), name: values.shape[0]})
        return self.map_shards(Shard.zip_blocks, values)

    def map_shards(self, function: Callable[..., Any], *args: Any) -> Self:
        return dataclasses.replace(self, items=[function(item, *args) for item in self.items])

    def _map[Part](self, function: Callable[[Any], Part]) -> list[Part]:
        return self.workers.map(
            lambda i: function(self.items[i]), len(self.items), math.prod(self.shape)
        )

    def fold[Part](self, function: Callable[..., Part], merge: Merge[Part], *args: Any) -> Part:
        return reduce_tree(self._map(lambda item: function(item, *args)), merge)

    def map_blocks(
        self, function: Callable[[Block], Array], template: Array, out: Any = None
    ) -> Any:
        if out is None:
            out = memory.allocate_array((len(self), *template.shape[1:]), template.dtype)
        write_lock = threading.Lock()  # two blocks may share a chunk of `out`

        def fill(shard: Shard) -> None:
            for block in shard.iter_blocks():
                rows = function(block)
                with write_lock:
                    out[block.first : block.first + len(rows)] = rows

        self._map(fill)
        return out
