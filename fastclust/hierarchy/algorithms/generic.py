"""Müllner's generic algorithm, for any Lance–Williams rule.

It always merges the globally closest pair, so it does not need reducibility.

Müllner (2011), "Modern hierarchical, agglomerative clustering algorithms".
"""

import numpy as np

from ..._kernels.hierarchy.linkage.generic import RowMinima, find_row_minima, run_generic
from ..._kernels.hierarchy.linkage.matrix import Arena
from ..._kernels.jit import Array
from ..job import LinkageJob
from ..merges import Merges
from ..methods import Coefficients
from .matrix import iter_batches, new_arena


def _fill_table(table: Array, arena: Arena, coefficients: Coefficients) -> None:
    """Fill `table` with the user's `coefficients` for the next merge."""
    counts, sizes = arena.counts[0], arena.sizes
    pair = arena.columns[[counts["first"], counts["second"]]]
    active = np.flatnonzero(sizes)
    n_i, n_j = sizes[pair].tolist()
    result = coefficients(n_i, n_j, sizes[active])
    try:
        for row, values in zip(table, result, strict=True):
            row[active] = values
    except (TypeError, ValueError) as error:
        raise ValueError(
            "method must return (αi, αj, β, γ), each a number or an array like its third argument."
        ) from error
    if not np.isfinite(table).all():
        raise ValueError("method returned NaN or infinity. Return finite coefficients.")


def link(job: LinkageJob) -> Merges:
    """Return the merges in their final order, at least up to `job.stop`."""
    arena, units = new_arena(job)
    n, width = job.source.n, len(arena.sizes)
    rule, coefficients = job.method.rule, job.method.coefficients
    minima = RowMinima(
        min_distances=np.full(width, np.inf),
        neighbors=np.zeros(width, np.intp),
        searched_at=np.zeros(width, np.intp),
        is_singleton=np.sign(arena.sizes),
    )
    job.workers.parallel_for(find_row_minima, n, n / 4, arena, minima)
    table, n_merged = np.zeros((4, width)), 0
    for start, n_merged in iter_batches(job, job.stop.n_merges, 1 if coefficients else None):
        # A run up to `start` merges nothing, but finds the pair whose coefficients are needed.
        if coefficients and run_generic(start, arena, minima, rule, table):
            _fill_table(table, arena, coefficients)
        if not run_generic(n_merged, arena, minima, rule, table):
            raise ValueError("The coefficients drove the distances to infinity. Use smaller ones.")
        if job.stop.is_reached(arena.merges[start:n_merged], units):
            break
    return Merges(arena.merges[:n_merged], units)
