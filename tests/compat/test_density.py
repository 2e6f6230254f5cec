"""`DBSCAN`, `HDBSCAN` and `KNeighborsTransformer` against scikit-learn's estimators."""

import logging
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet
from scipy.sparse import csr_matrix, issparse
from scipy.spatial.distance import cdist, cityblock
from sklearn import cluster, manifold, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fastclust as fc

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 2)) / 12 + np.tile([[0.2, 0.9], [0.9, 0.2], [-0.7, -0.7]], (80, 1))
QUERIES, GRID = RNG.uniform(-1, 1, (20, 2)), RNG.integers(22, size=(300, 2)).astype(float)
WITH_ZERO_ROW = np.vstack([X, [0, 0]])
# The rows, the parameters, and the implementation that is expected to run.
CASES = {
    "default": (X, {}, "fastclust"),
    "sparse": (csr_matrix(X), {}, "fastclust"),
    "ball tree": (X, {"algorithm": "ball_tree", "n_jobs": 1}, "fastclust"),
    **{
        metric: (X, {"metric": metric}, "fastclust")
        for metric in ("manhattan", "chebyshev", "cosine", "haversine", "sqeuclidean")
    },
    "zero vector": (WITH_ZERO_ROW, {"metric": "cosine"}, "the original"),
    "sparse manhattan": (csr_matrix(X), {"metric": "manhattan"}, "the original"),
    "canberra": (X, {"metric": "canberra"}, "the original"),
    "function": (X[:60], {"metric": cityblock}, "the original"),
    "precomputed": (cdist(X, X), {"metric": "precomputed"}, "the original"),
}


@pytest.fixture(autouse=True)
def capture_debug_log(caplog):
    caplog.set_level(logging.DEBUG, "fastclust")


def to_dense(matrix):
    return matrix.toarray() if issparse(matrix) else matrix


def assert_same_partition(actual, expected):
    assert_array_equal(actual.clip(max=0), expected.clip(max=0))
    assert fc.metrics.adjusted_rand_score(actual, expected) == 1


def compute_cophenetic_distances(model):
    return cophenet(np.array(model._single_linkage_tree_.tolist()))


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN", "KNeighborsTransformer"])
def test_estimator_passes_sklearn_checks(name):
    results = check_estimator(getattr(fc, name)(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("case", CASES)
def test_dbscan_matches_sklearn(case, caplog):
    rows, options, implementation = CASES[case]
    eps = {"cosine": 1e-4, "sqeuclidean": 0.002}.get(options.get("metric"), 0.05)
    actual, expected = (module.DBSCAN(eps, **options).fit(rows) for module in (fc, cluster))
    assert f"DBSCAN: {implementation} ran" in caplog.text
    assert_array_equal(actual.labels_, expected.labels_, strict=True)
    assert_array_equal(actual.core_sample_indices_, expected.core_sample_indices_, strict=True)
    assert type(actual.components_) is type(expected.components_)
    assert_array_equal(to_dense(actual.components_), to_dense(expected.components_))


@pytest.mark.parametrize(("min_weight", "implementation"), [(0, "fastclust"), (-1, "the original")])
def test_patched_dbscan_function_matches_sklearn(min_weight, implementation, caplog):
    options = {"p": 1, "sample_weight": np.arange(len(GRID)) % 3 + min_weight, "min_samples": 3}
    expected = cluster.dbscan(GRID, 1, **options)
    with fc.patch():
        actual = cluster.dbscan(GRID, 1, **options)
    assert f"DBSCAN: {implementation} ran" in caplog.text
    assert_array_equal(np.concatenate(actual), np.concatenate(expected), strict=True)


@pytest.mark.parametrize("case", CASES)
def test_hdbscan_hierarchy_matches_sklearn(case, caplog):
    rows, options, implementation = CASES[case]
    actual, expected = (module.HDBSCAN(8, **options).fit(rows) for module in (fc, cluster))
    assert f"HDBSCAN: {implementation} ran" in caplog.text
    assert_allclose(*map(compute_cophenetic_distances, (actual, expected)), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf", "max_cluster_size": 9},
        {"cluster_selection_method": "leaf", "min_cluster_size": 150, "allow_single_cluster": True},
        {"min_cluster_size": 150, "allow_single_cluster": True},
        {"max_cluster_size": 40},
        {"max_cluster_size": 2},
        {"alpha": 0.5},
    ],
)
def test_hdbscan_matches_sklearn_without_ties(options):
    # With min_samples=1, no core distance is the length of several edges.
    actual, expected = (
        module.HDBSCAN(min_samples=1, store_centers="both", **options).fit(X)
        for module in (fc, cluster)
    )
    assert_same_partition(actual.labels_, expected.labels_)
    assert_allclose(actual.probabilities_, expected.probabilities_)
    for name in ("centroids_", "medoids_"):
        assert_allclose(*(np.sort(getattr(model, name), axis=0) for model in (actual, expected)))


def test_hdbscan_cuts_duplicate_and_nonfinite_rows_like_sklearn():
    rows = GRID.copy()
    rows[[0, 7, 50], 0] = np.nan, np.inf, -np.inf
    actual, expected = (
        fc.HDBSCAN(4, store_centers="centroid").fit(rows),
        cluster.HDBSCAN(4).fit(rows),
    )
    assert_array_equal(actual.labels_[[0, 7, 50]], [-3, -2, -2])
    assert_array_equal(actual.probabilities_[[0, 7, 50]], [np.nan, 0, 0])
    assert len(actual.centroids_) == actual.labels_.max() + 1
    for distance in (0.5, 1, 1.2, 2):
        assert_same_partition(*(model.dbscan_clustering(distance) for model in (actual, expected)))


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN"])
def test_patch_replaces_estimator_and_keeps_instances(name):
    original = getattr(cluster, name)().fit(X)
    with fc.patch():
        assert getattr(cluster, name) is getattr(fc, name)
        assert isinstance(pickle.loads(pickle.dumps(original)), getattr(cluster, name))


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN", "KNeighborsTransformer"])
def test_invalid_algorithm_for_metric_raises(name):
    with pytest.raises(ValueError, match="cosine"):
        getattr(fc, name)(metric="cosine", algorithm="kd_tree").fit(X)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("case", CASES)
def test_transformer_matches_sklearn(case, mode, caplog):
    rows, options, implementation = CASES[case]
    queries = cdist(QUERIES, X) if case == "precomputed" else QUERIES
    outputs = [
        (model.fit_transform(rows), model.transform(queries), model.kneighbors_graph())
        for module in (fc, neighbors)
        for model in [module.KNeighborsTransformer(mode=mode, **options)]
    ]
    assert f"KNeighborsTransformer: {implementation} ran" in caplog.text
    for actual, expected in zip(*outputs, strict=True):
        assert (type(actual), actual.shape) == (type(expected), expected.shape)
        assert_array_equal(actual.indptr, expected.indptr)
        assert_array_equal(actual.indices, expected.indices)
        assert_allclose(actual.data, expected.data, atol=1e-7)


def test_transformer_lists_each_duplicate_row_first():
    graph = fc.KNeighborsTransformer(n_neighbors=2).fit_transform(np.zeros((9, 2)))
    assert_array_equal(graph.indices[::3], range(9))


def test_transformer_delegates_zero_query_under_cosine():
    model = fc.KNeighborsTransformer(metric="cosine").fit(X)
    assert_array_equal(model.transform([[0, 0]]).data, np.ones(6))


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize(
    "estimator",
    [
        cluster.DBSCAN(0.03, metric="precomputed"),
        manifold.Isomap(n_neighbors=10, metric="precomputed", eigen_solver="dense"),
        manifold.TSNE(metric="precomputed", init="random", perplexity=3, random_state=0),
        cluster.SpectralClustering(2, affinity="precomputed_nearest_neighbors", random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_transformer_feeds_pipeline(estimator):
    method = "fit_predict" if hasattr(estimator, "fit_predict") else "fit_transform"
    # Integers make the distances equal to the last bit, which t-SNE needs.
    rows = (X[::3] * 2**20).round() / 2**20
    actual, expected = (
        getattr(make_pipeline(module.KNeighborsTransformer(n_neighbors=12), estimator), method)(
            rows
        )
        for module in (fc, neighbors)
    )
    assert_allclose(actual, expected, atol=1e-9)
