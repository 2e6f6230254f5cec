"""Jobs on a linkage matrix."""

from functools import partial
from typing import Any

import numpy as np
from scipy.cluster import hierarchy as scipy_hierarchy

import fastclust as fc

from ..checks import check_close, check_equal, compare_by
from ..trees import compute_scipy_correlation, compute_scipy_support, compute_support
from .jobs import Job, get_patched_namespace, make_job


def make_inputs(n_leaves: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(n_leaves)
    return {
        "balanced": fc.linkage_vector(rng.random((n_leaves, 2)), "ward"),
        "one chain": fc.linkage_vector(np.arange(n_leaves)[:, None] ** 2, "single"),
        "tied": fc.linkage_vector(rng.integers(6, size=(n_leaves, 2)), "single"),
    }


def _make_scipy_job(name: str, *args: Any, module: Any = fc.hierarchy, **options: Any) -> Job:
    return make_job(lambda module: getattr(module, name)(*args), module, scipy_hierarchy, **options)


def make_jobs(Z: np.ndarray) -> dict[str, Job]:
    R, T = fc.hierarchy.inconsistent(Z), fc.hierarchy.fcluster(Z, 5, "maxclust")
    is_shallow = fc.hierarchy.inconsistent(Z, 300)[-1, 2] == len(Z)  # SciPy's dendrogram recurses
    X = np.random.default_rng(0).random((len(Z) + 1, 8))
    support_args = X, "ward", "euclidean", 10
    return {
        "fcluster by count": _make_scipy_job("fcluster", Z, 5, "maxclust"),
        "fcluster by distance": _make_scipy_job("fcluster", Z, np.median(Z[:, 2]), "distance"),
        "patched fcluster": _make_scipy_job(
            "fcluster", Z, 0.9, module=get_patched_namespace(scipy_hierarchy)
        ),
        "cut_tree": _make_scipy_job("cut_tree", Z, [2, 5], max_size=500 if is_shallow else 40),
        "inconsistent": _make_scipy_job(
            "inconsistent", Z, 4, check=partial(check_close, rtol=1e-6, atol=1e-6)
        ),
        "maxdists": _make_scipy_job("maxdists", Z),
        "maxRstat": _make_scipy_job("maxRstat", Z, R, 1),
        "maxinconsts": _make_scipy_job("maxinconsts", Z, R),
        "leaders": _make_scipy_job("leaders", Z, T),
        "leaves_list": _make_scipy_job("leaves_list", Z),
        "from_mlab_linkage": _make_scipy_job(
            "from_mlab_linkage", scipy_hierarchy.to_mlab_linkage(Z)
        ),
        "to_tree": _make_scipy_job(
            "to_tree", Z, check=compare_by(lambda root: root.pre_order(), check_equal)
        ),
        "dendrogram": make_job(
            lambda module: module.dendrogram(Z, no_plot=True)["leaves"],
            fc.hierarchy,
            scipy_hierarchy,
            max_size=5000 if is_shallow else 40,
        ),
        "cophenetic_correlation": Job(
            partial(fc.hierarchy.cophenetic_correlation, Z, X),
            partial(compute_scipy_correlation, Z, X),
            max_size=5000,
        ),
        "branch_support": Job(
            partial(compute_support, *support_args),
            partial(compute_scipy_support, *support_args),
            max_size=5000,
        ),
        "to_newick": Job(partial(fc.hierarchy.to_newick, Z), None),
        "merge_schedule": Job(partial(fc.hierarchy.merge_schedule, Z), None),
    }
