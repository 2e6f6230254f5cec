import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import cdist, pdist

import fastclust as fc
from tests.hierarchy.test_linkage import every_path
from tests.oracles.linkage import compute_labels
from tests.support import make_gaussian_data


@every_path
def test_agglomerate_returns_first_merges_of_linkage(method, algorithm):
    X = make_gaussian_data(400, 2)
    Z = scipy_hierarchy.linkage(X, method)
    threshold = np.sort(Z[:, 2])[300:302].mean()
    for stop, n_merges in [
        ({"n_clusters": 1}, 399),
        ({"n_clusters": 7}, 393),
        ({"n_clusters": 400}, 0),
        ({"distance_threshold": threshold}, np.argmax(Z[:, 2] >= threshold)),
        ({"distance_threshold": threshold, "n_clusters": 200}, 200),
    ]:
        result = fc.agglomerate(X, method=method, algorithm=algorithm, **stop)
        assert result.labels.tolist() == compute_labels(Z[:n_merges], 400)
        assert_allclose(result.merges, Z[:n_merges])
        assert (result.n_clusters, result.sizes.sum()) == (400 - n_merges, 400)


@every_path
def test_agglomerate_matches_cut_tree_on_ties(method, algorithm):
    grid = np.random.default_rng(0).integers(6, size=(40, 2))
    for X in (np.array([[0], [1], [20], [21], [30], [31]]), grid):
        Z = fc.linkage(X, method, algorithm=algorithm)
        for k in range(1, len(X) + 1):
            result = fc.agglomerate(X, k, method, algorithm=algorithm)
            assert_array_equal(result.labels, fc.hierarchy.cut_tree(Z, k)[:, 0])
            assert result.labels.tolist() == compute_labels(result.merges, len(X))
        for height in np.unique(Z[:, 2]):
            result = fc.agglomerate(X, None, method, distance_threshold=height, algorithm=algorithm)
            assert_array_equal(result.labels, fc.hierarchy.cut_tree(Z, height=height)[:, 0])


@pytest.mark.parametrize("method", ["average", "ward"])
def test_agglomerate_pickle_excludes_caches(method):
    X = make_gaussian_data(300, 20)
    result = fc.agglomerate(X, 5, method)
    before, labels = len(pickle.dumps(result)), result.predict(X)
    assert len(pickle.dumps(result)) == before
    assert before < (1.5 if method == "average" else 0.5) * X.nbytes
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), labels)


LINKS = {
    "single": lambda new, rows: cdist(new, rows).min(axis=1),
    "complete": lambda new, rows: cdist(new, rows).max(axis=1),
    "average": lambda new, rows: cdist(new, rows).mean(axis=1),
    "centroid": lambda new, rows: cdist(new, [rows.mean(axis=0)])[:, 0],
    "ward": lambda new, rows: LINKS["centroid"](new, rows) ** 2 * len(rows) / (len(rows) + 1),
}


@pytest.mark.parametrize("method", LINKS)
def test_agglomerate_predicts_by_linkage_distance(method):
    X, new = make_gaussian_data(120, 3), make_gaussian_data(201, 3, seed=1)
    result = fc.agglomerate(X, 25, method)
    links = [LINKS[method](new, X[result.labels == label]) for label in range(25)]
    assert_array_equal(result.predict(new), np.argmin(links, axis=0))


def test_agglomerate_median_center_ignores_sizes():
    # The first cluster's median center is 2.25, where its mean is 1.67.
    result = fc.agglomerate([[0.0], [1.0], [4.0], [20.0]], 2, "median")
    assert result.predict([[11.1], [11.2]]).tolist() == [0, 1]


def test_agglomerate_rejects_invalid_calls():
    X = make_gaussian_data(9, 2)
    with pytest.raises(ValueError, match="both None"):
        fc.agglomerate(X)
    with pytest.raises(ValueError, match="came from distances"):
        fc.agglomerate(pdist(X), 2).predict(X)
    with pytest.raises(ValueError, match="has 1 features"):
        fc.agglomerate(X, 2).predict(X[:, :1])
