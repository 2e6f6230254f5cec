"""The SciPy, fastcluster and scikit-learn interfaces to linkage, against those libraries."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import fastcluster
import numpy as np
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist
from skimage.data import astronaut
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

import fastclust as fc

from ..realdata import load
from ..suites.common import CENTER_METHODS, LINKAGE_METHODS
from .checks import Check, CheckResult, check_close, check_height_sum
from .timing import FASTCLUSTER, SCIPY, SERIAL_SKLEARN, Benchmark, Case, Peer


def _check_tied_tree(actual: np.ndarray, expected: np.ndarray, peer: Peer) -> CheckResult:
    """Require SciPy's tree. fastcluster breaks ties differently, so compare only its height sum."""
    return (check_close if peer == SCIPY else check_height_sum)(actual, expected)


def _make_linkage_case(title: str, y: np.ndarray, method: str, check: Check = check_close) -> Case:
    modules = {SCIPY: scipy_hierarchy, FASTCLUSTER: fastcluster}
    peer_calls = {peer: partial(module.linkage, y, method) for peer, module in modules.items()}
    return Case(f"{title}, {method}", partial(fc.hierarchy.linkage, y, method), peer_calls, check)


def generate_untied_cases() -> Iterator[Case]:
    for n_rows in (10, 50, 200, 1000, 4000):
        X = load("fashion50", n_rows)[:, :20].copy()
        for input_name, y in (("rows", X), ("rows, condensed", pdist(X))):
            for method in LINKAGE_METHODS:
                yield _make_linkage_case(f"{n_rows:,} {input_name}", y, method)


def generate_tied_cases() -> Iterator[Case]:
    for n_rows in (200, 1000, 4000):
        with_duplicates = load("fashion50", n_rows)
        with_duplicates[::100] = with_duplicates[1::100]
        datasets = {
            "pixels": load("pixels", n_rows, float),
            "pixels in 512 colors": load("pixels", n_rows, float) // 32,
            "cities to a tenth of a degree": load("cities", n_rows).round(1),
            "fashion50 with 1% duplicates": with_duplicates,
            "points of a lattice": np.column_stack(np.divmod(np.arange(float(n_rows)), 100)),
        }
        for name, X in datasets.items():
            for method in ("single", "average", "ward"):
                yield _make_linkage_case(f"{n_rows:,} {name}", X, method, _check_tied_tree)


def generate_vector_cases() -> Iterator[Case]:
    settings = [(method, "euclidean") for method in ("single", *CENTER_METHODS)]
    settings += [("single", metric) for metric in ("cityblock", "cosine", "seuclidean")]
    for n_rows in (50, 1000, 10_000):
        X = load("fashion50", n_rows)[:, :8].copy()
        for method, metric in settings:
            call = partial(fc.linkage_vector, X, method, metric)
            peer_calls = {FASTCLUSTER: partial(fastcluster.linkage_vector, X, method, metric)}
            yield Case(f"{n_rows:,} rows, {method}, {metric}", call, peer_calls, check_close)


def check_agglomerative_fit(actual: Any, expected: Any, _: Peer) -> CheckResult:
    if not np.array_equal(actual.labels_, expected.labels_):
        return CheckResult(False, "labels differ")
    passed, message = check_close(actual.distances_, expected.distances_, rtol=1e-6, atol=1e-9)
    return CheckResult(passed, f"equal labels, heights {message}")


def _generate_fit_cases(title: str, X: np.ndarray, graph: Any = None) -> Iterator[Case]:
    def fit_model(module: Any, linkage: str) -> Any:
        options = {"linkage": linkage, "connectivity": graph, "compute_distances": True}
        return module.AgglomerativeClustering(10, **options).fit(X)

    for linkage in ("ward", "single", "complete", "average"):
        call = partial(fit_model, fc, linkage)
        peer_calls = {SERIAL_SKLEARN: partial(fit_model, cluster, linkage)}
        yield Case(f"{title}, {linkage}", call, peer_calls, check_agglomerative_fit)


def generate_estimator_cases() -> Iterator[Case]:
    sizes = [("flights", 50), ("flights", 1000), ("pixels", 5000), ("fashion50", 5000)]
    for name, n_rows in sizes:
        yield from _generate_fit_cases(f"{n_rows:,} {name}", load(name, n_rows, float))


def generate_graph_cases() -> Iterator[Case]:
    for side in (16, 128, 256):
        X = astronaut()[:: 512 // side, :: 512 // side].reshape(-1, 3).astype(np.float64)
        yield from _generate_fit_cases(f"{side} × {side} image", X, grid_to_graph(side, side))
    for name, n_rows in [("flights", 50), ("fashion50", 5000), ("flights", 20_000)]:
        X, title = load(name, n_rows), f"{n_rows:,} {name}, 10 neighbors"
        yield from _generate_fit_cases(title, X, kneighbors_graph(X, 10))


BENCHMARKS = {
    "hierarchy-untied": Benchmark(
        generate_untied_cases,
        "`hierarchy.linkage` on 20 features of fashion50, where no distances tie.",
        0.05,
    ),
    "hierarchy-tied": Benchmark(
        generate_tied_cases,
        "`hierarchy.linkage` where distances tie, and the tree must be SciPy's.",
        0.05,
    ),
    "hierarchy-vector": Benchmark(
        generate_vector_cases, "`linkage_vector` on 8 features of fashion50."
    ),
    "hierarchy-estimator": Benchmark(
        generate_estimator_cases, "`AgglomerativeClustering` with 10 clusters."
    ),
    "hierarchy-graphs": Benchmark(
        generate_graph_cases, "`AgglomerativeClustering` with `connectivity`."
    ),
}
