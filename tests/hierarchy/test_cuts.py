import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy as scipy

from fastclust.hierarchy import cut_tree, fcluster
from tests.oracles.linkage import compute_labels
from tests.oracles.trees import generate_trees, make_chain, make_points


def test_fcluster_matches_scipy():
    for Z in generate_trees():
        R, counts = scipy.inconsistent(Z, 3), range(1, len(Z) + 3)
        for thresholds, options in [
            ([0, 0.5**0.5, 0.8, 1, 1.15], {}),
            ([0.9, 1.3], {"depth": 4}),
            (R[::5, 3], {"R": R}),
            ([-1, *Z[:, 2]], {"criterion": "distance"}),
            (counts, {"criterion": "maxclust"}),
            (R[::5, 0], {"criterion": "monocrit", "monocrit": R[:, 0]}),
            (counts, {"criterion": "maxclust_monocrit", "monocrit": scipy.maxdists(Z)}),
        ]:
            for t in thresholds:
                expected = scipy.fcluster(Z, t, **options)
                assert_array_equal(fcluster(Z, t, **options), expected, strict=True)


def test_cuts_use_minimum_threshold_for_maxclust_monocrit():
    Z = scipy.linkage(make_points(30, False), "ward")
    scores = scipy.maxinconsts(Z, scipy.inconsistent(Z))
    candidates = [scipy.fcluster(Z, t, "monocrit", monocrit=scores) for t in np.sort(scores)]
    for k in range(1, 30):
        expected = next(labels for labels in candidates if labels.max() <= k)
        assert_array_equal(fcluster(Z, k, "maxclust_monocrit", monocrit=scores), expected)


def test_cut_tree_matches_scipy_on_monotone_trees():
    for Z in [*generate_trees(["single", "complete", "ward"]), make_chain(400)]:
        for options in ({}, {"n_clusters": 2}, {"n_clusters": [1, 1]}, {"height": Z[-1, 2]}):
            assert_array_equal(cut_tree(Z, **options), scipy.cut_tree(Z, **options), strict=True)
        heights = np.unique(Z[:, 2])
        assert_array_equal(cut_tree(Z, height=heights), scipy.cut_tree(Z, height=heights))


def test_cut_tree_gives_singletons_anywhere_in_a_list():
    Z = scipy.linkage(np.array([0.0, 1, 3, 7, 15])[:, None], "single")
    assert cut_tree(Z, [2, 5]).T.tolist() == [[0, 0, 0, 0, 1], [0, 1, 2, 3, 4]]
    assert cut_tree(Z, []).shape == (5, 0)


def test_cut_tree_follows_the_rows_of_an_inverted_tree():
    Z = scipy.linkage([[0, 0], [2, 0], [1, 1.8], [10, 0]], "centroid")
    assert cut_tree(Z, 3).T.tolist() == [[0, 0, 1, 2]]
    assert cut_tree(Z, height=[1.9, 2.1]).T.tolist() == [[0, 1, 2, 3], [0, 0, 0, 1]]
    Z = scipy.linkage(make_points(80, False), "centroid")
    assert not scipy.is_monotonic(Z)
    assert_array_equal(cut_tree(Z).T, [compute_labels(Z[:n_merges], 80) for n_merges in range(80)])


@pytest.mark.parametrize(
    ("cut", "options", "cause"),
    [
        (fcluster, {"t": 1, "criterion": "height"}, "criterion"),
        (fcluster, {"t": np.nan}, "t has NaN"),
        (fcluster, {"t": 0, "criterion": "maxclust"}, "0 clusters"),
        (fcluster, {"t": 1, "criterion": "monocrit"}, "monocrit is None"),
        (fcluster, {"t": 1, "criterion": "monocrit", "monocrit": [1]}, "monocrit has shape"),
        (fcluster, {"t": 1, "R": np.ones((2, 4))}, "R has shape"),
        (fcluster, {"t": 1, "depth": -1}, "depth"),
        (cut_tree, {"n_clusters": 2, "height": 1}, "both"),
        (cut_tree, {"n_clusters": [2, 0]}, "0 clusters"),
        (cut_tree, {"height": np.nan}, "NaN"),
    ],
)
def test_cuts_reject_invalid_options(cut, options, cause):
    with pytest.raises(ValueError, match=cause):
        cut(make_chain(4), **options)
