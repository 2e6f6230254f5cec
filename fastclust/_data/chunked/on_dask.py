"""Dask arrays and DataFrames, whose chunks stay on the workers."""

import dataclasses
import math
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate, compress
from typing import Any, Self

import dask
import dask.array as da
import dask.sizeof
import numpy as np

from ..._core import memory
from ..._core.threads import ThreadExecutor
from ..._kernels.jit import Array
from ..blocks import BLOCK_SIZE
from ..containers import is_dask, is_frame, is_instance
from ..labels import check_same_length
from ..matrix import as_matrix, as_numbers
from ..series import convert_to_numpy
from ..vectors import is_vector_column, stack_vectors
from .array import Block, ChunkedArray, Merge, Shard, fold_shard, reduce_tree

_MAX_COPIED_BYTES = 2**22  # bytes of arguments, above which they are sent once as a separate task
_MAX_FETCHED_VALUES = 2**25  # values that are fetched from the workers at once


class _PersistedArray(da.Array):  # type: ignore[misc]
    """A result stored on a cluster's workers, which raises a clear error once they are closed."""

    __slots__ = ()

    def __reduce__(self) -> Any:
        return type(self) if self._get_futures() else da.Array, super().__reduce__()[1]

    def _get_futures(self) -> list[Any]:
        return [task for task in self.dask.values() if is_instance(task, "distributed.Future")]

    def __dask_graph__(self) -> Any:
        if not all(map(_is_alive, self._get_futures())):
            raise ValueError(
                "This result was kept on a Dask cluster whose client is closed or is in another "
                "process. Call predict(X) to label the rows again from the centers."
            )
        return self.dask


def _get_client() -> Any:
    """Return the current distributed client, or None."""
    return getattr(dask.base.get_scheduler(), "__self__", None)  # the client's bound `get`


def _is_alive(future: Any) -> bool:
    client = future.client or _get_client()  # an unpickled future has none
    return getattr(client, "status", None) == "running" and future.key in client.futures


class _Call:
    """A function and its trailing arguments, wrapped so that Dask does not traverse them."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._function, self._args = function, args

    def apply(self, item: Any) -> Any:
        return self._function(item, *self._args)


def _create_tasks(
    name: str, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]
) -> list[Any]:
    """Create one task group. Dask would schedule a much larger group without data locality."""
    group, delayed = f"{name.strip('_')}-{uuid.uuid4().hex}", dask.delayed(function)
    return [delayed(*call, dask_key_name=(group, i)) for i, call in enumerate(calls)]


def _convert_frame(frame: Any, name: str, dtype: Any) -> Array:
    if not len(frame):
        return np.empty(frame.shape, dtype)
    return as_matrix(frame, name, ThreadExecutor(1)).values.astype(dtype, copy=False)


def _convert_vectors(part: Any, name: str, first_row: int, template: Array) -> Array:
    rows = as_numbers(stack_vectors(part, name, first_row, template.shape[1]), name)
    return rows.astype(template.dtype, copy=False)


def unpack_vectors(values: Any, name: str) -> Any:
    """Convert a Dask series or one-column frame of vectors to an array. Return others as is."""
    if isinstance(values, da.Array) or (is_frame(values) and len(values.columns) != 1):
        return values
    column = values[values.columns[0]] if is_frame(values) else values
    if column.dtype.kind != "O":
        return values
    sizes, parts = column.map_partitions(len).compute().tolist(), column.to_delayed()
    if not any(sizes) or not is_vector_column(head := next(compress(parts, sizes)).compute()):
        return values
    template = as_numbers(head, name)[:0].copy()
    if column.dtype == object and template.dtype.kind != "f":  # later cells may hold fractions
        template = template.astype(np.float64)
    chunks = [
        da.from_delayed(
            dask.delayed(_convert_vectors)(part, name, first, template),
            (size, template.shape[1]),
            meta=template,
        )
        for part, first, size in zip(parts, accumulate(sizes, initial=0), sizes, strict=False)
        if size
    ]
    return da.concatenate(chunks)


def _as_array(values: Any, name: str) -> Any:
    if is_frame(values):
        dtype = np.float32 if all(dtype == np.float32 for dtype in values.dtypes) else np.float64
        parts = (dask.delayed(_convert_frame)(part, name, dtype) for part in values.to_delayed())
        return da.concatenate(
            [da.from_delayed(part, (np.nan, len(values.columns)), dtype) for part in parts]
        )
    if not isinstance(values, da.Array):  # a series, whose type may be one that NumPy lacks
        kind = values.dtype if isinstance(values.dtype, np.dtype) else object
        parts = (dask.delayed(convert_to_numpy)(part) for part in values.to_delayed())
        return da.concatenate([da.from_delayed(part, (np.nan,), kind) for part in parts])
    if not isinstance(chunk := da.utils.meta_from_array(values), np.ndarray):
        raise ValueError(
            f"{name} is a Dask array of {type(chunk).__name__} chunks, but they must be dense "
            "NumPy arrays. Make sparse chunks dense with map_blocks, or compute one sparse matrix."
        )
    has_whole_rows = math.prod(values.numblocks[1:]) == 1
    return values if has_whole_rows else values.rechunk(dict.fromkeys(range(1, values.ndim), -1))


def _resolve_chunk_sizes(array: Any) -> Any:
    # `compute_chunk_sizes` works in place, so it gets a copy of the user's array.
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _create_shard(values: Any, first: int) -> Shard:
    rows = max(1, BLOCK_SIZE // math.prod(values.shape[1:]))
    return Shard((values,), 0, values.shape[0], first, rows)


def _map_shard(shard: Shard, function: Callable[[Block], Array]) -> Array:
    return np.concatenate([function(block) for block in shard.iter_blocks()])


@dataclass
class DaskArray(ChunkedArray):
    """The items are `Delayed`. Each depends only on its chunk, so Dask can recompute a lost one."""

    sizes: tuple[int, ...]  # of all chunks; an empty one has no item

    storage = "dask"

    @classmethod
    def from_collection(cls, values: Any, name: str, workers: ThreadExecutor) -> Self:
        array = _resolve_chunk_sizes(_as_array(values, name))
        sizes, chunks = array.chunks[0], array.to_delayed().ravel()
        offsets = zip(chunks, accumulate(sizes, initial=0), strict=False)
        shards = _create_tasks("shard", _create_shard, compress(offsets, sizes))
        columns = tuple(values.columns) if is_frame(values) else None
        return cls(shards, array.shape, array.dtype, columns, workers, sizes)

    def persist(self) -> Self:
        """Compute and cache the items, unless there is no cluster and too little memory."""
        if client := _get_client():
            return dataclasses.replace(self, items=client.persist(self.items, optimize_graph=False))
        if memory.can_allocate(3 * math.prod(self.shape) * self.dtype.itemsize, None):
            return dataclasses.replace(self, items=list(dask.persist(*self.items)))
        return self

    def zip_blocks(self, values: Any, name: str) -> Self:
        array = _resolve_chunk_sizes(_as_array(values, name)) if is_dask(values) else values
        check_same_length(**{"the first array": len(self), name: array.shape[0]})
        if not isinstance(array, da.Array):
            array = da.from_array(values, (self.sizes,), name=False)
        chunks = array.rechunk({0: self.sizes}).to_delayed().ravel()[np.flatnonzero(self.sizes)]
        joined = _create_tasks("join", Shard.zip_blocks, zip(self.items, chunks, strict=True))
        return dataclasses.replace(self, items=joined)

    def _map_items(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        call = _Call(function, *args)
        if dask.sizeof.sizeof(args) * len(self.items) > _MAX_COPIED_BYTES:
            call = dask.delayed(call, traverse=False)
        name = (args[0] if function is fold_shard else function).__name__
        return _create_tasks(name, _Call.apply, ((call, item) for item in self.items))

    def map_shards(self, function: Callable[..., Any], *args: Any) -> Self:
        return dataclasses.replace(self, items=self._map_items(function, *args)).persist()

    def fold[Part](self, function: Callable[..., Part], merge: Merge[Part], *args: Any) -> Part:
        merged = reduce_tree(self._map_items(function, *args), dask.delayed(merge))
        return merged.compute(optimize_graph=False)

    def stack(self, template: Array, kind: type = _PersistedArray) -> Any:
        """Concatenate the items, arrays with rows like `template`, in the input's chunks."""
        items = iter(self.items)
        chunks = [next(items) if size else dask.delayed(template[:0]) for size in self.sizes]
        name = f"fastclust-{dask.base.tokenize([chunk.key for chunk in chunks])}"
        layer = {(name, i, *[0] * (template.ndim - 1)): chunk.key for i, chunk in enumerate(chunks)}
        graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, layer, chunks)
        return kind(graph, name, (self.sizes, *zip(template.shape[1:])), meta=template[:0])

    def map_blocks(
        self, function: Callable[[Block], Array], template: Array, out: Any = None
    ) -> Any:
        mapped = dataclasses.replace(self, items=self._map_items(_map_shard, function))
        array = mapped.stack(template, da.Array)
        if out is None:
            return array
        # This process writes the rows. Workers would fill copies of `out`, or write at once.
        offsets = list(accumulate(self.sizes, initial=0))
        chunks = array.to_delayed(optimize_graph=False).ravel()
        step = max(1, _MAX_FETCHED_VALUES // (max(self.sizes) * math.prod(template.shape[1:])))
        for start in range(0, len(chunks), step):
            for i, rows in enumerate(dask.compute(*chunks[start : start + step]), start):
                out[offsets[i] : offsets[i + 1]] = rows
        return out
