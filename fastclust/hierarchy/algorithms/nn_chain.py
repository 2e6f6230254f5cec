"""The nearest-neighbor chain, for the reducible methods: complete, average, weighted and Ward.

The chain steps from each cluster to its nearest neighbor, until two clusters are each other's
nearest and can be merged. Ties are broken as SciPy breaks them.

Murtagh (1983), "A survey of recent advances in hierarchical clustering algorithms".
"""

import numpy as np

from ..._kernels.hierarchy.linkage.nn_chain import run_chain
from ..job import LinkageJob
from ..merges import Merges
from .matrix import iter_batches, new_arena


def link(job: LinkageJob) -> Merges:
    """Return all merges, since the chain does not find them in order of height."""
    arena, units = new_arena(job)
    links, depths = np.zeros((2, len(arena.columns)), np.intp)
    is_weighted = job.weights is not None and job.method.name == "ward"
    for _, stop in iter_batches(job, len(arena.merges)):
        run_chain(stop, arena, job.method.rule, is_weighted, links, depths)
    return Merges(arena.merges, units)
