from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist

from fastclust import hierarchy
from tests.oracles.trees import generate_trees, make_chain, make_points
from tests.support import run_python

READERS = [
    hierarchy.cophenet,
    hierarchy.cut_tree,
    hierarchy.inconsistent,
    hierarchy.leaves_list,
    hierarchy.maxdists,
    hierarchy.merge_schedule,
    hierarchy.to_tree,
    partial(hierarchy.dendrogram, no_plot=True),
    partial(hierarchy.fcluster, t=1),
    partial(hierarchy.leaders, T=np.ones(4, np.int32)),
    partial(hierarchy.maxinconsts, R=np.ones((3, 4))),
    partial(hierarchy.maxRstat, R=np.ones((3, 4)), i=0),
    partial(hierarchy.optimal_leaf_ordering, y=np.ones(6)),
]


def corrupt_linkage(cell, value):
    Z = make_chain(4)
    Z[cell] = value
    return Z


@pytest.mark.parametrize(
    ("Z", "cause"),
    [
        (np.empty((0, 4)), "shape"),
        (np.ones(4), "shape"),
        (make_chain(4)[:, :3], "shape"),
        ([[0, 1e9, 1, 2]], "before it is formed"),
        (corrupt_linkage((1, 1), 5), "before it is formed"),
        (corrupt_linkage((1, 1), np.inf), "before it is formed"),
        (corrupt_linkage((1, 0), np.nan), "invalid node"),
        (corrupt_linkage((1, 0), -1), "invalid node"),
        (corrupt_linkage((1, 0), 2.5), "invalid node"),
        (corrupt_linkage((1, 0), 0), "more than once"),
        (corrupt_linkage((1, 2), -1), "height"),
        (corrupt_linkage((1, 2), np.nan), "height"),
        (corrupt_linkage((1, 3), 9), r"excessive observations in a cluster \(9 in row 1\)"),
    ],
)
def test_tree_validation_reports_cause(Z, cause):
    for read in READERS:
        with pytest.raises(ValueError, match=cause):
            read(Z)


def test_tree_sizes_are_recomputed():
    Z = scipy.linkage(make_points(30, False), "ward")
    manual = np.column_stack([Z[:, :3], np.arange(2, 31)])
    assert hierarchy.dendrogram(manual, no_plot=True) == scipy.dendrogram(Z, no_plot=True)


def test_nodes_and_leaders_match_scipy():
    def describe(nodes):
        return [(node.id, node.dist, node.count, node.pre_order()) for node in nodes]

    for Z in generate_trees():
        assert describe(hierarchy.to_tree(Z, True)[1]) == describe(scipy.to_tree(Z, True)[1])
        for t in (1, 2, 7, len(Z) + 1):
            T = scipy.fcluster(Z, t, "maxclust")
            assert_array_equal(hierarchy.leaders(Z, T), scipy.leaders(Z, T), strict=True)
    with pytest.raises(ValueError, match="not one subtree"):
        hierarchy.leaders(make_chain(4), [1, 2, 1, 2])


def test_matlab_trees_are_checked_and_converted():
    assert_array_equal(
        hierarchy.from_mlab_linkage(hierarchy.to_mlab_linkage(make_chain(5))), make_chain(5)
    )
    with pytest.raises(ValueError, match="before it is formed"):
        hierarchy.from_mlab_linkage([[1, 2, 1], [3, 1e9, 2]])


def test_tree_public_names_resolve():
    assert all(getattr(hierarchy, name) for name in hierarchy.__all__)
    assert hierarchy.ClusterWarning is scipy.ClusterWarning
    assert not hasattr(hierarchy, "np")


def test_tree_import_skips_scipy_and_matplotlib():
    slow_modules = "{'scipy.cluster', 'scipy.spatial', 'matplotlib'}"
    code = f"import sys, fastclust.hierarchy; print({slow_modules} & set(sys.modules))"
    assert run_python("-c", code) == "set()"


@pytest.mark.parametrize("name", ["leaves_list", "cophenet", "maxdists"])
def test_readers_match_scipy(name):
    for Z in [
        *generate_trees(),
        make_chain(700),
        scipy.linkage(make_points(700, False), "centroid"),
    ]:
        assert_array_equal(getattr(hierarchy, name)(Z), getattr(scipy, name)(Z), strict=True)


@pytest.mark.parametrize("depth", [0, 1, 2, 3.0, 100])
def test_inconsistency_matches_scipy(depth):
    for Z in generate_trees():
        R = hierarchy.inconsistent(Z, depth)
        assert_allclose(R, scipy.inconsistent(Z, depth), atol=1e-7)
        assert_array_equal(hierarchy.maxinconsts(Z, R), scipy.maxinconsts(Z, R))


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_statistics_hold_at_any_scale(scale):
    y = pdist(make_points(300, False))
    Z = scipy.linkage(y, "average")
    scaled = Z * [1, 1, scale, 1]
    assert_allclose(hierarchy.cophenet(scaled, y * scale)[0], scipy.cophenet(Z, y)[0])
    assert_allclose(hierarchy.inconsistent(scaled)[:, 3], scipy.inconsistent(Z)[:, 3], rtol=1e-6)


def test_cophenet_rejects_distances_of_another_length():
    with pytest.raises(ValueError, match="6 pairs"):
        hierarchy.cophenet(make_chain(4), np.ones(3))


def test_tree_handles_million_levels():
    Z = make_chain(10**6)
    assert_array_equal(hierarchy.leaves_list(Z), np.arange(10**6)[::-1])
    assert hierarchy.fcluster(Z, 7, "maxclust").max() == 7
    assert hierarchy.fcluster(Z, 2).max() == 1
    assert hierarchy.cut_tree(Z, 7).max() == 6
    assert len(hierarchy.merge_schedule(Z)[-1].members) == 10**6
