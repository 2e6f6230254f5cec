"""Neighbor search among the points of a few clusters for each query."""

from typing import NamedTuple

from ..jit import Array, kernel
from ..simd import bits, load
from .block_search import TILE_WIDTH, Axis, merge_row
from .lists import NeighborLists, insert_sorted
from .quantized import LANES, ROW_BATCH, QuantizedRows, fill_all_bounds

_TILE_BLOCKS = TILE_WIDTH // LANES


class InvertedLists(NamedTuple):
    """The packed points by cluster. Each cluster is padded to whole blocks."""

    packed: QuantizedRows
    block_starts: Array  # for each cluster, and then the block count
    columns: Axis  # its groups are the points' indices, and its floors exclude the padding


@kernel
def scan_clusters(
    queries: QuantizedRows,
    query_indices: Array,
    ends: Array,
    index: InvertedLists,
    rows: Axis,
    lists: NeighborLists,
    tile: Array,
) -> None:
    """Merge each cluster's columns into the `lists` of its queries, which end at `ends`."""
    for cluster, stop in enumerate(ends):
        last_block = index.block_starts[cluster + 1]
        for first in range(ends[cluster - 1] if cluster else 0, stop, ROW_BATCH):
            batch = query_indices[first : min(first + ROW_BATCH, stop)]
            for block in range(index.block_starts[cluster], last_block, _TILE_BLOCKS):
                blocks = slice(block, min(block + _TILE_BLOCKS, last_block))
                packed = QuantizedRows(index.packed.codes[blocks], index.packed.stats[blocks])
                fill_all_bounds(queries, batch, packed, tile)
                left, right = blocks.start * LANES, blocks.stop * LANES
                for r, i in enumerate(batch):
                    merge_row(tile[r], i, left, right, rows, index.columns, False, lists)


@kernel
def add_reverse_neighbors(
    start: int, stop: int, found: NeighborLists, limits: Array, out: NeighborLists
) -> None:
    """Offer each point to its neighbors in a range, whose lists in `out` start as those `found`.

    `limits` has the last distance of each list that was found.
    """
    for source in range(len(found.indices)):
        for rank, target in enumerate(found.indices[source]):
            value = found.distances[source, rank]
            if not start <= target < stop or value > limits[target]:
                continue
            is_listed = 0
            for j in range(0, found.indices.shape[1], 8):
                is_listed |= bits(load(found.indices, (target, j), 8) == source)
            if not is_listed:
                insert_sorted(out, target, source, value)
