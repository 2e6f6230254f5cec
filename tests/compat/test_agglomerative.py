import contextlib
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastclust as fc
from fastclust import AgglomerativeClustering
from tests.support import TRIPLES, make_gaussian_data

LINKAGES = ("ward", "complete", "average", "single")


def assert_fit_matches_sklearn(X, **options):
    actual, expected = (
        estimator_class(**options).fit(X)
        for estimator_class in (AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert vars(actual).keys() - {"_heights"} == vars(expected).keys()  # kept for `to_linkage`
    assert_array_equal(actual.children_, expected.children_, strict=True)
    assert_array_equal(actual.labels_, expected.labels_, strict=True)
    for name in ("n_clusters_", "n_leaves_", "n_connected_components_", "distances_"):
        assert_allclose(getattr(actual, name, 0), getattr(expected, name, 0), rtol=1e-9)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_estimator_passes_sklearn_checks(linkage):
    results = check_estimator(AgglomerativeClustering(linkage=linkage), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("shape", [(2, 1), (70, 3), (1300, 2), (2000, 20)])
@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_fit_matches_sklearn(linkage, shape, decimals):
    X = (3 * make_gaussian_data(*shape)).round(decimals)
    assert_fit_matches_sklearn(
        X, linkage=linkage, n_clusters=min(len(X), 23), compute_distances=True
    )
    assert_fit_matches_sklearn(X, linkage=linkage, n_clusters=None, distance_threshold=1.234)


@pytest.mark.parametrize("linkage", ["single", "average"])
@pytest.mark.parametrize(
    "metric",
    [
        *("l1", "l2", "manhattan", "chebyshev", "minkowski", "hamming", "jaccard", "sqeuclidean"),
        *("cosine", "correlation", "canberra", "precomputed", manhattan_distances),
    ],
)
def test_fit_matches_sklearn_for_metric(linkage, metric):
    X = (2 * make_gaussian_data(80, 7)).round()
    X = cdist(X, X) if metric == "precomputed" else X
    assert_fit_matches_sklearn(
        X, linkage=linkage, metric=metric, n_clusters=9, compute_distances=True
    )


def test_single_linkage_matches_sklearn_without_memory_for_matrix(monkeypatch):
    monkeypatch.setattr("fastclust._core.memory.can_allocate", lambda *_, **__: False)
    for X in (make_gaussian_data(500, 2).round(1), np.eye(300)[np.arange(900) % 300]):
        for metric in ("euclidean", "cityblock"):
            assert_fit_matches_sklearn(X, linkage="single", metric=metric, n_clusters=9)


def test_fit_accepts_negative_precomputed_distances():
    X = make_gaussian_data(30, 4)
    assert_fit_matches_sklearn(
        -X @ X.T, linkage="average", metric="precomputed", compute_distances=True
    )


@pytest.mark.parametrize("connectivity", [None, grid_to_graph(6, 10)])
def test_ward_accepts_precomputed_distances(connectivity):
    X, options = (
        make_gaussian_data(60, 3),
        {"connectivity": connectivity, "compute_distances": True},
    )
    actual = AgglomerativeClustering(metric="precomputed", **options).fit(cdist(X, X))
    expected = cluster.AgglomerativeClustering(**options).fit(X)
    assert_array_equal(actual.children_, expected.children_)
    assert_allclose(actual.distances_, expected.distances_)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("n_clusters", [1, 8, 150])
@pytest.mark.parametrize("full", ["auto", True, False])
def test_connectivity_matches_sklearn(linkage, n_clusters, full):
    options = {"linkage": linkage, "n_clusters": n_clusters, "compute_full_tree": full}
    image = np.random.default_rng(0).integers(6, size=(600, 3))
    assert_fit_matches_sklearn(image, connectivity=grid_to_graph(20, 30), **options)
    neighbors = partial(kneighbors_graph, n_neighbors=6)
    assert_fit_matches_sklearn(
        make_gaussian_data(400, 5), connectivity=neighbors, compute_distances=True, **options
    )


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("decimals", [0, 12])
def test_connectivity_joins_components_at_closest_rows(linkage, decimals):
    X = (4 * make_gaussian_data(120, 2)).round(decimals)
    with pytest.warns(UserWarning, match="connected components"):
        assert_fit_matches_sklearn(
            X, linkage=linkage, connectivity=kneighbors_graph(X, 1), n_clusters=5
        )


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_connectivity_breaks_ties_like_sklearn(linkage, metric, dtype):
    image = np.random.default_rng(0).integers(1, 9, size=(1500, 3))
    image = (image if dtype is np.uint8 else image / 255).astype(dtype)
    options = {"linkage": linkage, "metric": metric, "compute_distances": True}
    assert_fit_matches_sklearn(image, connectivity=grid_to_graph(30, 50), **options)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["precomputed", lambda u, v: abs(u - v).max()])
def test_connectivity_accepts_precomputed_and_callable_metrics(linkage, metric):
    X = make_gaussian_data(75, 3, seed=1).round(1)
    adjacency = np.eye(75, k=1) + kneighbors_graph(X, 2).toarray()
    options = {"linkage": linkage, "metric": metric, "compute_distances": True}
    assert_fit_matches_sklearn(
        cdist(X, X) if metric == "precomputed" else X, connectivity=adjacency, **options
    )


@pytest.mark.parametrize("linkage", LINKAGES[1:])
def test_distance_threshold_holds_on_path_graph(linkage):
    model = AgglomerativeClustering(
        None, distance_threshold=8, linkage=linkage, connectivity=np.eye(5, k=1)
    )
    labels = model.fit_predict([[0], [10], [0.5], [30], [31]])
    assert fc.partition_distance(labels, [0, 1, 2, 3, 3]) == 0


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("connectivity", [None, np.eye(6, k=1)])
@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_fit_handles_extreme_magnitudes(linkage, connectivity, scale):
    model = AgglomerativeClustering(
        linkage=linkage, connectivity=connectivity, compute_distances=True
    )
    heights = model.fit(TRIPLES).distances_
    assert fc.partition_distance(model.fit_predict(TRIPLES * scale), [0, 0, 0, 1, 1, 1]) == 0
    assert_allclose(model.distances_, heights * scale)


def test_memory_caches_tree_across_cuts(tmp_path, monkeypatch):
    X, model = make_gaussian_data(50, 2), AgglomerativeClustering(3, memory=str(tmp_path))
    model.fit(X)
    monkeypatch.delattr("fastclust._compat.sklearn.agglomerative.build_tree")
    expected = cluster.AgglomerativeClustering(7).fit_predict(X)
    assert_array_equal(model.set_params(n_clusters=7).fit_predict(X), expected)


def test_estimator_works_in_pipeline_birch_and_feature_agglomeration():
    X = make_gaussian_data(90, 12)

    def run_estimators(estimator_class):
        pipeline = pickle.loads(
            pickle.dumps(clone(make_pipeline(StandardScaler(), estimator_class(4))))
        )
        birch, features = (
            cluster.Birch(n_clusters=estimator_class(3)),
            cluster.FeatureAgglomeration(5),
        )
        return pipeline.fit_predict(X), birch.fit_predict(X), features.fit_transform(X)

    expected = run_estimators(cluster.AgglomerativeClustering)
    with fc.patch():
        assert_equal(run_estimators(AgglomerativeClustering), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 7}, "only 6 rows"),
        ({"distance_threshold": 1}, "Exactly one of"),
        ({"metric": "cosine"}, "Ward can only"),
        ({"metric": "precomputed"}, "should be square"),
        ({"metric": lambda X: X, "linkage": "single"}, r"must map X to \(6, 6\)"),
        ({"connectivity": np.eye(5)}, r"shape \(5, 5\), but there are 6 rows"),
        ({"linkage": "median"}, "'linkage' parameter"),
    ],
)
def test_fit_rejects_invalid_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**options).fit(TRIPLES)


@pytest.mark.parametrize("linkage", ["ward", "single", "average", "complete"])
@pytest.mark.parametrize("n_clusters", [1, 7, 50])
def test_fit_stops_early_without_compute_full_tree(linkage, n_clusters):
    X = np.random.default_rng(0).random((50, 3))
    options = {"linkage": linkage, "compute_full_tree": False, "compute_distances": True}
    actual = fc.AgglomerativeClustering(n_clusters, **options).fit(X)
    expected = cluster.AgglomerativeClustering(n_clusters, **options).fit(X)
    assert_array_equal(actual.children_, expected.children_[: 50 - n_clusters])
    assert_allclose(actual.distances_, expected.distances_[: 50 - n_clusters])
    pairs = set(zip(actual.labels_, expected.labels_, strict=True))
    assert len(pairs) == len(set(actual.labels_)) == n_clusters


@pytest.mark.parametrize("is_patched", [False, True])
def test_ward_with_connectivity_stops_before_inversion_above_threshold(is_patched):
    model = fc.AgglomerativeClustering(None, distance_threshold=8, connectivity=np.eye(3, k=1))
    with fc.patch() if is_patched else contextlib.nullcontext():
        model.fit([[0.0], [9.0], [0.5]])
    assert model.distances_[0] > 8 > model.distances_[1]
    assert (model.n_clusters_, sorted(model.labels_)) == (3, [0, 1, 2])
