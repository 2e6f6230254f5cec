"""Functions of a linkage matrix, against SciPy."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist

import fastclust as fc

from ..realdata import load
from .checks import Check, check_close, check_equal, check_leaf_order
from .timing import SCIPY, Benchmark, Case


def _make_case(
    name: str, detail: str, *args: object, check: Check = check_equal, **options: object
) -> Case:
    call, peer_call = (
        partial(getattr(module, name), *args, **options)
        for module in (fc.hierarchy, scipy_hierarchy)
    )
    return Case(f"{name}, {detail}", call, {SCIPY: peer_call}, check)


def generate_large_cases() -> Iterator[Case]:
    small, large = pdist(load("fashion50", 1000)), pdist(load("fashion50", 5000))
    for method, shape in [("single", "chain-like"), ("ward", "balanced")]:
        Z, detail = scipy_hierarchy.linkage(small, method), f"1,000 leaves, {shape}"
        check = partial(check_leaf_order, small)
        yield _make_case("optimal_leaf_ordering", detail, Z, small, check=check)
        yield _make_case("cut_tree", f"{detail}, k = 10", Z, 10)
        yield _make_case("cut_tree", f"{detail}, every k", Z)
        Z, detail = scipy_hierarchy.linkage(large, method), f"5,000 leaves, {shape}"
        yield _make_case("fcluster", f"{detail}, maxclust", Z, 10, "maxclust")
        yield _make_case("fcluster", f"{detail}, inconsistent", Z, 1.0)
        yield _make_case("cophenet", detail, Z)


def generate_small_cases() -> Iterator[Case]:
    for n_leaves in (10, 200):
        Z = scipy_hierarchy.linkage(load("fashion50", n_leaves), "ward")
        detail = f"{n_leaves} leaves"
        yield _make_case("fcluster", detail, Z, 3, "maxclust")
        yield _make_case("cut_tree", detail, Z, 3)
        yield _make_case("leaders", detail, Z, scipy_hierarchy.fcluster(Z, 3, "maxclust"))
        yield _make_case("maxinconsts", detail, Z, scipy_hierarchy.inconsistent(Z))
        yield _make_case("inconsistent", detail, Z, check=check_close)
        yield from (_make_case(name, detail, Z) for name in ("cophenet", "leaves_list", "maxdists"))
        yield _make_case("dendrogram", detail, Z, no_plot=True)


def _compute_branch_masks(Z: np.ndarray) -> list[int]:
    """Return each branch's leaves as a bit mask, the fastest set in pure Python."""
    masks = [1 << leaf for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int).tolist():
        masks.append(masks[left] | masks[right])
    return masks[len(Z) + 1 :]


def compute_scipy_support(X: np.ndarray, method: str, metric: str, n_resamples: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    branches = _compute_branch_masks(scipy_hierarchy.linkage(X, method, metric))
    counts = np.zeros(len(branches))
    for _ in range(n_resamples):
        resample = X.take(rng.integers(X.shape[1], size=X.shape[1]), axis=1)
        resampled = set(_compute_branch_masks(scipy_hierarchy.linkage(resample, method, metric)))
        counts += [branch in resampled for branch in branches]
    return counts / n_resamples


def compute_support(X: np.ndarray, method: str, metric: str, n_resamples: int) -> np.ndarray:
    return fc.hierarchy.branch_support(X, method, metric, n_resamples=n_resamples, rng=0)[1]


def compute_scipy_correlation(Z: np.ndarray, X: np.ndarray) -> float:
    return scipy_hierarchy.cophenet(Z, pdist(X))[0]


def _make_validation_case(
    title: str, function: Callable, peer_function: Callable, *args: object
) -> Case:
    return Case(
        title, partial(function, *args), {SCIPY: partial(peer_function, *args)}, check_close
    )


def generate_validation_cases() -> Iterator[Case]:
    for name, n_rows, method, metric, n_resamples in (
        ("fashion", 75, "average", "correlation", 500),
        ("fashion", 200, "ward", "euclidean", 100),
        ("fashion50", 2000, "average", "euclidean", 10),
        ("fashion50", 4000, "ward", "euclidean", 4),
    ):
        X = load(name, n_rows, float)
        shape = f"{n_rows:,} × {X.shape[1]}"
        title = f"branch_support, {shape}, {method}, {metric}, {n_resamples} resamples"
        yield _make_validation_case(
            title, compute_support, compute_scipy_support, X, method, metric, n_resamples
        )
    X = load("fashion50", 5000)
    Z, title = fc.hierarchy.linkage(X, "average"), "cophenetic_correlation, 5,000 × 50"
    yield _make_validation_case(
        title, fc.hierarchy.cophenetic_correlation, compute_scipy_correlation, Z, X
    )


BENCHMARKS = {
    "trees-trust": Benchmark(
        generate_validation_cases, "Branch support and the cophenetic correlation, from rows."
    ),
    "trees": Benchmark(
        generate_large_cases, "Leaf ordering, flat clusters and cophenetic distances."
    ),
    "trees-small": Benchmark(generate_small_cases, "Functions of a small linkage matrix.", 0.05),
}
