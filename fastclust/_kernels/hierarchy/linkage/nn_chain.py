"""The nearest-neighbor chain on a matrix."""

from ...jit import Array, inline, kernel
from .chain import Chain, get_last_links, is_on_chain, push_link
from .lance_williams import Rule
from .matrix import SPARE_ROWS, Arena, find_nearest, initialize_arena, merge_clusters, release_row


@inline
def _release_singleton_row(arena: Arena, slot: int) -> None:
    """Release a row that can be read again from the matrix."""
    if arena.created_at[slot] == 0:
        release_row(arena, slot)


@kernel
def run_chain(
    stop: int, arena: Arena, rule: Rule, is_weighted: bool, links: Array, depths: Array
) -> None:
    """Resume until there are `stop` merges, with SciPy's ties. See `Chain` for the arrays."""
    initialize_arena(arena)
    counts, chain = arena.counts[0], Chain(links, depths, arena.counts)
    no_table = arena.rows  # never read, as no reducible method has a table of coefficients
    while counts.merges < stop:
        if counts.depth == 0:
            while arena.created_at[counts.first] < 0:
                counts.first += 1
            push_link(chain, counts.first)
        tip, previous = get_last_links(chain)
        nearest, min_distance = find_nearest(arena, tip, is_weighted)
        row = arena.rows[arena.row_indices[tip]]
        if counts.depth > 1 and row[arena.columns[previous]] <= min_distance:
            counts.depth -= 2
            low, high = min(tip, previous), max(tip, previous)
            merge_clusters(arena, rule, is_weighted, no_table, low, high)
            continue
        if is_on_chain(chain, nearest):
            # Rounding violated reducibility and caused a cycle. Remove it.
            for link in links[depths[nearest] + 1 : counts.depth]:
                _release_singleton_row(arena, link)
            counts.depth = depths[nearest]
        push_link(chain, nearest)
        if counts.depth > SPARE_ROWS - 4:
            _release_singleton_row(arena, links[counts.depth - SPARE_ROWS + 3])
