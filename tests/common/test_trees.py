"""Checks common to every public function that takes a linkage matrix."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import is_valid_linkage

from fastclust import hierarchy

from .edge_cases import check_each


def make_leaf_rows(Z):
    return np.arange(len(Z) + 1.0)[:, None]


def cut_in_two(Z):
    return hierarchy.fcluster(Z, 2, "maxclust")


CALLS = {
    **{
        criterion: lambda Z, c=criterion: hierarchy.fcluster(
            Z, 1, c, monocrit=make_leaf_rows(Z)[1:, 0]
        )
        for criterion in ("inconsistent", "distance", "maxclust", "monocrit", "maxclust_monocrit")
    },
    "cut_tree": hierarchy.cut_tree,
    "cut_tree by height": lambda Z: hierarchy.cut_tree(Z, height=[0, 1, np.inf]),
    "leaders": lambda Z: hierarchy.leaders(Z, cut_in_two(Z)),
    "leaves_list": hierarchy.leaves_list,
    "cophenet": hierarchy.cophenet,
    "cophenetic_correlation": lambda Z: np.nan_to_num(
        hierarchy.cophenetic_correlation(Z, make_leaf_rows(Z))
    ),
    "to_newick": lambda Z: list(hierarchy.to_newick(Z).encode()),
    "inconsistent": lambda Z: hierarchy.inconsistent(Z, 3),
    "maxdists": hierarchy.maxdists,
    "maxinconsts": lambda Z: hierarchy.maxinconsts(Z, hierarchy.inconsistent(Z)),
    "maxRstat": lambda Z: hierarchy.maxRstat(Z, hierarchy.inconsistent(Z), 0),
    "ordering": lambda Z: hierarchy.optimal_leaf_ordering(Z, make_leaf_rows(Z)),
    "to_tree": lambda Z: hierarchy.to_tree(Z).pre_order(),
    "dendrogram": lambda Z: hierarchy.dendrogram(Z, 3, "level", no_plot=True)["dcoord"],
    "merge_schedule": lambda Z: np.concatenate([m.members for m in hierarchy.merge_schedule(Z)]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def make_random_tree(rng, n, heights):
    sizes, rows = dict.fromkeys(range(n), 1), []
    for node in range(n, 2 * n - 1):
        a, b = rng.choice(list(sizes), 2, replace=False)
        sizes[node] = sizes.pop(a) + sizes.pop(b)
        rows.append([a, b, rng.choice(heights), sizes[node]])
    return np.array(rows, float).reshape(-1, 4)


@each_call
def test_linkage_containers_match_ndarray(call):
    Z = make_random_tree(np.random.default_rng(0), 30, range(9))
    frame = pd.DataFrame(Z, columns=["left", "right", "height", "size"])
    forms = Z.tolist(), Z.astype(np.int16), Z.astype(">f4", order="F"), frame.convert_dtypes()
    for form in forms:
        assert_array_equal(call(form), call(Z))


def iter_edge_case_trees():
    """Yield each size and kind of height intact, and with each corrupt entry."""
    rng = np.random.default_rng(0)
    yield np.zeros((0, 4))
    for n, heights in product([2, 3, 9, 70], [[0], [1, 2], [5e-324, 1e-170], [1, 1e160, 1.7e308]]):
        yield make_random_tree(rng, n, heights)
        for entry in (-1, 0, 0.5, 2 * (n - 1), 2.0**63, np.nan):
            Z = make_random_tree(rng, n, heights)
            Z[rng.integers(len(Z)), rng.integers(3)] = entry
            yield Z


EDGE_CASE_TREES = list(iter_edge_case_trees())


def is_tree(Z):
    nodes = sorted(Z[:, :2].flat)
    is_formed = (len(Z) + 1 + np.arange(len(Z)) > Z[:, :2].T).all()
    return len(Z) and nodes == list(range(2 * len(Z))) and is_formed and (Z[:, 2] >= 0).all()


@each_call
def test_edge_case_tree_returns_if_valid_and_raises_otherwise(call):
    def check(Z):
        before = Z.copy()
        if is_tree(Z):
            assert is_valid_linkage(Z)
            assert np.isfinite(call(Z)).all()
        else:
            with pytest.raises(ValueError, match=r"^Z has .*\.$"):
                call(Z)
        assert_array_equal(Z, before)

    check_each(check, EDGE_CASE_TREES)
