"""Chunked arrays: shards are processed in parallel, each in blocks that fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..._core.threads import ThreadExecutor
from ..._kernels.jit import Array
from ..matrix import Matrix, as_matrix

type Merge[Part] = Callable[[list[Part]], Part]

_FAN_IN = 16


class Block(NamedTuple):
    span: slice  # within its shard
    first: int  # the index of its first row in the whole array
    arrays: tuple[Array, ...]

    def matrix(
        self, columns: tuple[Any, ...] | None = None, keep_low_precision: bool = False
    ) -> Matrix:
        matrix = as_matrix(
            self.arrays[0], "X", ThreadExecutor(1), keep_low_precision=keep_low_precision
        )
        return matrix._replace(first_row=self.first, columns=columns)


@dataclass
class Shard:
    """Rows `offset` to `offset + n` of equally long `arrays`. `first` is their global index."""

    arrays: tuple[Any, ...]
    offset: int
    n: int
    first: int
    block_row_count: int

    def __sizeof__(self) -> int:
        """Report the rows' size, so that Dask moves tasks to a shard and not the reverse."""
        return sum(array.nbytes for array in self.arrays)

    def zip_blocks(self, values: Any) -> Self:
        return replace(self, arrays=(*self.arrays, values))

    @property
    def spans(self) -> list[slice]:
        starts = range(0, self.n, self.block_row_count)
        return [slice(start, min(start + self.block_row_count, self.n)) for start in starts]

    def read(self, span: slice) -> Block:
        rows = slice(self.offset + span.start, self.offset + span.stop)
        return Block(span, self.first + span.start, tuple(array[rows] for array in self.arrays))

    def iter_blocks(self, spans: list[slice] | None = None) -> Iterator[Block]:
        """Yield the blocks at `spans` and prefetch the next, as the OS does for memory maps."""
        spans = self.spans if spans is None else spans
        if len(spans) < 2 or isinstance(self.arrays[0], np.ndarray):
            yield from map(self.read, spans)
            return
        with ThreadPoolExecutor(1, "fastclust-reader") as reader:
            future = reader.submit(self.read, spans[0])
            for span in spans[1:]:
                block, future = future.result(), reader.submit(self.read, span)
                yield block
            yield future.result()


def reduce_tree[Part](parts: Iterable[Part], merge: Merge[Part]) -> Part:
    """Merge `parts` in order by tree reduction, so that few are in memory at once."""
    levels: list[list[Part]] = [[]]
    for part in parts:
        levels[0].append(part)
        for depth, level in enumerate(levels):
            if len(level) == _FAN_IN:
                if level is levels[-1]:
                    levels.append([])
                levels[depth + 1].append(merge(level.copy()))
                level.clear()
    remaining = [part for level in reversed(levels) for part in level]
    return merge(remaining) if len(remaining) > 1 else remaining[0]


def fold_shard[Part](
    shard: Shard, function: Callable[..., Part], merge: Merge[Part], *args: Any
) -> Part:
    return reduce_tree((function(block, *args) for block in shard.iter_blocks()), merge)


@dataclass
class ChunkedArray(ABC):
    """One item for each shard: initially the `Shard`, or else a result of `map_shards`."""

    items: list[Any]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    columns: tuple[Any, ...] | None
    workers: ThreadExecutor

    storage: ClassVar[str]  # "file" or "dask"

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_mapped(self) -> bool:
        """Whether kernels can read the rows without a copy."""
        return False

    def persist(self) -> Self:
        """Return the same array, cached for repeated reads."""
        return self

    @abstractmethod
    def zip_blocks(self, values: Any, name: str) -> Self:
        """Append to each block its rows of `values`, which must have the same length."""

    @abstractmethod
    def map_shards(self, function: Callable[..., Any], *args: Any) -> Self:
        """Persist `function(item, *args)` for each shard. It may be recomputed at any time."""

    @abstractmethod
    def fold[Part](self, function: Callable[..., Part], merge: Merge[Part], *args: Any) -> Part:
        """Merge the results of `function(item, *args)`, in the order of the rows."""

    def fold_blocks[Part](
        self, function: Callable[..., Part], merge: Merge[Part], *args: Any
    ) -> Part:
        """Merge the results of `function(block, *args)`, in the order of the rows."""
        return self.fold(fold_shard, merge, function, merge, *args)

    @abstractmethod
    def map_blocks(
        self, function: Callable[[Block], Array], template: Array, out: Any = None
    ) -> Any:
        """Stack `function(block)` over all blocks, with the dtype and row shape of `template`."""
