"""Linkage against fastcluster and quitefastmst."""

from collections.abc import Iterator
from functools import partial

import fastcluster
import numpy as np
import quitefastmst
from scipy.spatial.distance import pdist

import fastclust as fc

from ..realdata import load
from ..suites.common import CENTER_METHODS, LINKAGE_METHODS
from .checks import check_close, check_height_sum, check_heights
from .timing import FASTCLUSTER, Benchmark, Case, Peer


def _make_case(
    title: str, y: np.ndarray, method: str, *, use_vector: bool = False, has_ties: bool = False
) -> Case:
    call, peer_call = (
        partial(module.linkage_vector if use_vector else module.linkage, y, method)
        for module in (fc, fastcluster)
    )
    check = check_height_sum if has_ties else check_heights
    return Case(f"{title}, {method}", call, {FASTCLUSTER: peer_call}, check)


def generate_condensed_cases() -> Iterator[Case]:
    for name in ("flights", "fashion50", "tokens"):
        distances = pdist(load(name, 8000, float))
        yield from (_make_case(f"8,000 {name}", distances, method) for method in LINKAGE_METHODS)


def generate_feature_cases() -> Iterator[Case]:
    for name in ("flights", "fashion50", "tokens"):
        for method in ("complete", "average", "weighted"):
            yield _make_case(f"5,000 {name}", load(name, 5000, float), method)
    for name in ("cities", "flights"):
        X = load(name, 10_000, float)
        yield from (_make_case(f"10,000 {name}", X, method) for method in ("complete", "average"))


def generate_center_cases() -> Iterator[Case]:
    for name, n_rows in [("cities", 20_000), ("flights", 15_000), ("fashion50", 8000)]:
        X, title = load(name, n_rows), f"{n_rows:,} {name}"
        for method in CENTER_METHODS:
            yield _make_case(title, X, method, use_vector=True, has_ties=name == "cities")


def generate_mst_cases() -> Iterator[Case]:
    row_counts = {"cities": None, "pixels": 200_000, "flights": 100_000, "fashion50": 10_000}
    for name, n_rows in {**row_counts, "tokens": 3000}.items():
        X = load(name, n_rows, float)
        yield Case(
            f"{len(X):,} {name}",
            partial(fc.linkage, X, "single"),
            {Peer("quitefastmst"): partial(quitefastmst.mst_euclid, X)},
            lambda Z, mst, _: check_close(Z[:, 2], mst[0]),
        )


def generate_degenerate_cases() -> Iterator[Case]:
    steps = np.arange(5000.0)[:, None]
    for title, X, has_ties in [
        ("2,000 rows with hubs", load("tokens", 2000, float), False),
        ("5,000 rows with duplicates", load("pixels", 5000, float) // 32, True),
        ("5,000 even steps", steps, True),
        ("5,000 growing steps", 1.01**steps, False),
        ("5,000 shrinking steps", 0.99**steps, False),
    ]:
        for method in ("single", "average", "ward", "centroid"):
            use_vector = method != "average" and X.shape[1] < 9  # fastcluster's faster function
            yield _make_case(title, X, method, use_vector=use_vector, has_ties=has_ties)


BENCHMARKS = {
    "linkage-condensed": Benchmark(
        generate_condensed_cases, "Seven methods on condensed distances."
    ),
    "linkage-rows": Benchmark(
        generate_feature_cases, "Complete, average and weighted linkage from rows."
    ),
    "linkage-centers": Benchmark(
        generate_center_cases, "Ward, centroid and median linkage with no distance matrix."
    ),
    "linkage-single": Benchmark(
        generate_mst_cases, "Single linkage against a minimum spanning tree."
    ),
    "linkage-awkward": Benchmark(
        generate_degenerate_cases, "Hubs, duplicates and chains, which prevent pruning."
    ),
}
