"""`MetricSpace` of dense rows: dtypes, containers and memory use."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage as scipy_linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import silhouette_score

import fastclust as fc
from fastclust import hierarchy
from fastclust._core.threads import ThreadExecutor
from fastclust._distances import as_metric
from fastclust._input import InputSpec, validate_input
from fastclust.hierarchy.prediction import describe_clusters

METRICS = "cosine", "correlation", "euclidean", "sqeuclidean"


def make_rows(kind, shape=(60, 12)):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if kind == "bfloat16" else kind
    low, high = (0, 255) if kind == "uint8" else (-127, 127)
    return np.random.default_rng(0).uniform(low, high, shape).astype(dtype)


def wrap_in_container(X, container):
    if container == "array":
        return X
    if container == "shards":
        return [X[:25], X[25:]]
    library = pytest.importorskip(container)
    if container == "pyarrow":
        return library.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
    return library.Series(list(X) if container == "pandas" else X)


@pytest.mark.parametrize(
    ("kind", "container"),
    [
        *[(kind, "array") for kind in ("float16", "bfloat16", "int8", "uint8")],
        *[("float16", container) for container in ("shards", "pyarrow", "pandas")],
        ("bfloat16", "shards"),
        ("float32", "polars"),
        ("int8", "polars"),
    ],
)
@pytest.mark.parametrize(
    ("method", "metric"),
    [("average", "cosine"), ("ward", "euclidean"), ("complete", "correlation"), ("single", "l1")],
)
def test_space_of_low_precision_or_nested_rows_matches_float64(kind, container, method, metric):
    pytest.importorskip("sklearn")
    X = make_rows(kind)
    rows, float64_rows = wrap_in_container(X, container), X.astype(float)
    Z = scipy_linkage(float64_rows, method, metric.replace("l1", "cityblock"))
    assert_allclose(fc.linkage(rows, method, metric), Z)
    assert_allclose(hierarchy.linkage(rows, method, metric, algorithm="vector"), Z)
    result, expected = (fc.agglomerate(data, 4, method, metric) for data in (rows, float64_rows))
    assert_array_equal(result.predict(rows), expected.predict(float64_rows))
    assert_array_equal(result.representatives(rows), expected.representatives(float64_rows))
    model = fc.AgglomerativeClustering(4, metric=metric, linkage=method).fit(rows)
    assert_array_equal(np.sort(model.children_), Z[:, :2])


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "int8", "uint8"])
def test_linkage_detects_low_precision_distance_matrix(kind):
    X = make_rows(kind, (12, 12))
    assert_allclose(hierarchy.linkage(X), scipy_linkage(X.astype(float)))
    with pytest.warns(hierarchy.ClusterWarning):
        hierarchy.linkage((1 - np.eye(12)).astype(X.dtype))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [1, 2.0**150])
def test_compute_points_reproduces_metric(metric, scale):
    X = make_rows("float64") * scale
    space = validate_input(X, InputSpec(as_metric(metric)), ThreadExecutor()).to_space()
    points = space.compute_points(ThreadExecutor())
    squares = pdist(points, "sqeuclidean")
    actual = {"euclidean": squares**0.5, "sqeuclidean": squares}.get(metric, squares / 2)
    assert_allclose(np.ldexp(actual, -space.units.exponent), pdist(X, metric))
    assert points.flags.writeable
    assert not np.shares_memory(points, X)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_space_error_locates_zero_row(metric):
    X = make_rows("float16", (9000, 12))
    X[8000] = 0
    with pytest.raises(ValueError, match="Row 8000 of X"):
        hierarchy.linkage(X, "average", metric)


@pytest.mark.parametrize(
    ("method", "metric"), [("complete", "cosine"), ("ward", "euclidean"), ("average", "cosine")]
)
def test_space_holds_one_float64_copy(method, metric):
    X, workers = make_rows("float16", (30_000, 256)), ThreadExecutor(1)
    labels = np.arange(len(X)) // 2
    validate_input(X[:9], InputSpec(as_metric(metric)), workers).to_space().compute_points(workers)

    tracemalloc.start()
    space = validate_input(X, InputSpec(as_metric(metric)), workers).to_space()
    after_reading = tracemalloc.get_traced_memory()[1]
    space.compute_points(workers)
    space.X.sum()
    describe_clusters(space, hierarchy.METHODS[method], labels, np.full(len(X), 0.5), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert after_reading < X.nbytes
    assert peak < 1.2 * 8 * X.size


@pytest.mark.parametrize("metric", ["cosine", "correlation", "sqeuclidean"])
def test_predict_by_means_matches_average_distance(metric):
    rng = np.random.default_rng(1)
    X, queries = (rng.normal(size=(n, 1500)) * rng.uniform(0.8, 1.2, (n, 1)) for n in (400, 100))
    X[:, :3], queries[:, :3] = 30 * X[:, :3], 30 * queries[:, :3]
    weights = rng.uniform(1, 5, len(X))
    result = fc.agglomerate(X, 12, "average", metric, sample_weight=weights)
    memberships = np.eye(12)[result.labels] * weights[:, None]
    averages = cdist(queries, X, metric) @ (memberships / memberships.sum(axis=0))
    assert_array_equal(result.predict(queries), averages.argmin(axis=1))
    assert result._space.n == 12


@pytest.mark.parametrize("metric", ["braycurtis", "dice"])
def test_row_of_zeros_is_at_distance_zero_from_itself(metric):
    X = np.random.default_rng(0).random((40, 12)).round(0 if metric == "dice" else 9)
    X[5], labels = 0, np.arange(40) % 3
    distances = pdist(X, metric)
    expected = silhouette_score(squareform(distances), labels, metric="precomputed")
    assert fc.metrics.silhouette_score(X, labels, metric=metric) == pytest.approx(expected)
    actual = hierarchy.linkage(X, "single", metric, algorithm="rows")
    assert_allclose(actual[:, 2], scipy_linkage(distances, "single")[:, 2])
