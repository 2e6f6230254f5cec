"""The stack of a nearest-neighbor chain, which is any record with the fields of `Chain`."""

from typing import Any, NamedTuple

from ...jit import Array, inline


class Chain(NamedTuple):
    links: Array  # the slots on the chain, each the nearest neighbor of the previous one
    depths: Array  # by slot: its most recent index in `links`, initially 0
    counts: Array  # one record, whose `depth` is the length of the chain


@inline
def push_link(chain: Any, slot: int) -> None:
    counts = chain.counts[0]
    chain.links[counts.depth], chain.depths[slot] = slot, counts.depth
    counts.depth += 1


@inline
def get_last_links(chain: Any) -> tuple[int, int]:
    """Return the tip and the previous link, which is the tip itself if the depth is 1."""
    depth = chain.counts[0].depth
    return chain.links[depth - 1], chain.links[max(depth - 2, 0)]


@inline
def is_on_chain(chain: Any, slot: int) -> bool:
    return chain.depths[slot] < chain.counts[0].depth and chain.links[chain.depths[slot]] == slot
