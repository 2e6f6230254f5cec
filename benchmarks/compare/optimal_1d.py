"""Optimal 1-D k-means against ckmeans, which is written in Rust."""

from collections.abc import Iterator
from functools import partial

import ckmeans
import numpy as np

import fastclust as fc

from ..realdata import load
from .checks import CheckResult, check_cost
from .timing import Benchmark, Case, Peer


def _check_inertia(result: fc.KMeansResult, clusters: list[np.ndarray], _: Peer) -> CheckResult:
    return check_cost(result.inertia, sum(len(cluster) * cluster.var() for cluster in clusters))


def generate_cases(n_rows: int = 235_000) -> Iterator[Case]:
    x = load("cities", n_rows)[:, 0].copy()
    for k in (8, 128):
        call = partial(fc.kmeans, x, k, algorithm="optimal")
        peer_calls = {Peer("ckmeans", is_serial=True): partial(ckmeans.ckmeans, x, k)}
        yield Case(f"{len(x):,} values, k = {k}", call, peer_calls, _check_inertia)


BENCHMARKS = {
    "optimal": Benchmark(
        generate_cases,
        "The optimal clusters of the longitudes of cities. ckmeans returns the sorted values of "
        "each cluster, and fastclust also labels the rows.",
    )
}
