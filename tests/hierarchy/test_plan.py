import numpy as np
import pytest

from fastclust._core.threads import ThreadExecutor
from fastclust._distances import as_metric
from fastclust._input import InputSpec, validate_input
from fastclust.hierarchy import METHODS, LinkageJob, StopCriterion
from fastclust.hierarchy.plan import plan_linkage


def make_job(method, shape, metric="euclidean", **fields):
    X, spec = np.random.default_rng(0).random(shape), InputSpec(as_metric(metric))
    source = validate_input(X, spec, ThreadExecutor(), accept_condensed=True).to_source()
    return LinkageJob(
        source, METHODS[method], StopCriterion(source.n - 1), ThreadExecutor(), **fields
    )


@pytest.mark.parametrize(
    ("method", "shape", "metric", "budget", "algorithm", "fallback"),
    [
        ("single", (50, 2), "euclidean", None, "mst_prim", None),
        ("ward", (50, 2), "euclidean", None, "nn_chain", None),
        ("median", (45,), "euclidean", None, "generic", None),
        ("single", (700, 2), "cosine", None, "mst_boruvka", "mst_prim"),
        ("single", (4000, 2), "euclidean", 1e10, "mst_boruvka", "mst_prim_on_rows"),
        ("single", (4000, 2), "cityblock", 1e10, "mst_prim_on_rows", None),
        ("ward", (700, 2), "euclidean", None, "ward_chain", "nn_chain"),
        ("ward", (700, 2), "euclidean", 1e3, "centroid_heap", None),
        ("centroid", (700, 2), "euclidean", None, "centroid_heap", None),
        ("average", (12_000, 2), "euclidean", 1e10, "member_bounds", "nn_chain"),
        ("average", (3000, 8), "sqeuclidean", 1e10, "candidate_chain_in_order", "nn_chain"),
        ("complete", (3000, 30), "cosine", 1e10, "nn_chain", None),
        ("complete", (20_000, 30), "cosine", 1e10, "candidate_chain", "nn_chain"),
        ("average", (700, 2), "euclidean", 1e3, "member_bounds", None),
        ("average", (700, 2), "cityblock", 1e3, "row_cache", None),
    ],
)
def test_plan_selects_algorithm_and_fallback(method, shape, metric, budget, algorithm, fallback):
    job = make_job(method, shape, metric, budget=budget)
    plan = plan_linkage(job, "auto")
    assert plan.algorithm == algorithm
    assert (plan.fallback and plan.fallback(job).algorithm) == fallback


@pytest.mark.parametrize(
    ("choice", "use_tree"), [("vector", None), ("kdtree", True), ("scan", False)]
)
@pytest.mark.parametrize("method", ["single", "ward"])
def test_plan_has_no_matrix_fallback_when_forced(method, choice, use_tree):
    plan = plan_linkage(make_job(method, (700, 2)), choice)
    assert (plan.use_tree, plan.fallback) == (use_tree, None)


@pytest.mark.parametrize(
    ("stop", "algorithm"),
    [
        (StopCriterion(2999, 1.0), "candidate_chain"),
        (StopCriterion(2999, 2.2), "nn_chain"),
        (StopCriterion(500), "candidate_chain"),
        (StopCriterion(2990), "nn_chain"),
    ],
)
def test_plan_scans_complete_linkage_with_early_stop(stop, algorithm):
    job = make_job("complete", (3000, 30), budget=1e10)._replace(stop=stop)
    assert plan_linkage(job, "auto").algorithm == algorithm


@pytest.mark.parametrize("budget", [0, 1, 1e5])
def test_cache_size_is_limited_by_budget(budget):
    job = make_job("average", (100, 2), budget=budget)
    assert job.choose_cache_bytes(2**29, affects_ties=True) == budget
