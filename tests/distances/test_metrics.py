"""Gower, Spearman and haversine distances, and missing values, in every function with a metric."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial import distance
from sklearn import metrics as sklearn_metrics

import fastclust as fc
from fastclust.metrics import pdist, silhouette_samples, silhouette_score
from tests.oracles import dissimilarities as oracle

GRADES = ["none", "low", "fair", "unused", "high"]
NAN_METRICS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"]


def make_mixed_table(n, seed, missing=0.15):
    rng = np.random.default_rng(seed)
    grades = rng.choice(["low", "fair", "high"], n)
    table = pd.DataFrame(
        {
            "member": pd.array(rng.random(n) < 0.4, "boolean"),
            "mass": rng.normal(4000, 500, n),
            "color": rng.choice(["red", "green", "blue"], n),
            "grade": pd.Categorical(grades, GRADES, ordered=True),
            "constant": 7.0,
        }
    )
    return table.mask(rng.random(table.shape) < missing).assign(length=rng.random(n))


def make_incomplete_rows(n, seed):
    """Each row keeps its last three features, so that all pairs can be metric_case."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 7))
    X[:, :4][rng.random((n, 4)) < 0.3] = np.nan
    return X


def make_coordinates(n, seed):
    return np.random.default_rng(seed).uniform(-1, 1, (n, 2)) * [np.pi / 2, np.pi]


def make_case(name):
    """Return rows, their metric options, and a naive distance function of two rows."""
    if name == "gower":
        table = make_mixed_table(45, 0)
        return table, {"metric": name}, lambda a, b: oracle.compute_gower_pair(table, a, b)
    if name == "haversine":
        return make_coordinates(45, 0), {"metric": name}, oracle.compute_haversine_pair
    if name == "spearman":
        X = np.random.default_rng(0).integers(9, size=(45, 31))
        return X, {"metric": name}, oracle.compute_spearman_pair
    options = {"metric": name, "allow_missing": True}
    return make_incomplete_rows(45, 0), options, lambda a, b: oracle.compute_nan_pair(a, b, name)


def compute_pairwise(distance_function, A, B):
    A, B = (
        list(rows.itertuples(index=False)) if hasattr(rows, "iloc") else rows for rows in (A, B)
    )
    return np.array([[distance_function(a, b) for b in B] for a in A])


@pytest.fixture(scope="module", params=["gower", "haversine", "spearman", "euclidean", "cosine"])
def metric_case(request):
    X, options, distance_function = make_case(request.param)
    return (
        X,
        options,
        distance_function,
        distance.squareform(compute_pairwise(distance_function, X, X), checks=False),
    )


def test_pdist_matches_oracle_for_any_thread_count(metric_case):
    X, options, _, expected = metric_case
    assert_allclose(pdist(X, **options), expected, atol=1e-14)
    repeated = X.iloc[np.arange(1500) % 45] if hasattr(X, "iloc") else X[np.arange(1500) % 45]
    assert_array_equal(
        pdist(repeated, **options, n_threads=1), pdist(repeated, **options, n_threads=3)
    )


@pytest.mark.parametrize("algorithm", ["matrix", "vector", "rows"])
@pytest.mark.parametrize("method", ["single", "average"])
def test_linkage_matches_scipy(metric_case, method, algorithm):
    X, options, _, expected = metric_case
    Z = fc.hierarchy.linkage(X, method, **options, algorithm=algorithm)
    reference = scipy_hierarchy.linkage(expected, method)
    assert_allclose(scipy_hierarchy.cophenet(Z), scipy_hierarchy.cophenet(reference), atol=1e-12)


def test_divisive_and_silhouette_match_precomputed(metric_case):
    X, options, _, expected = metric_case
    assert_allclose(fc.divisive(X, **options), fc.divisive(expected))
    labels, D = np.arange(45) % 3, distance.squareform(expected)
    reference = sklearn_metrics.silhouette_samples(D, labels, metric="precomputed")
    assert_allclose(silhouette_samples(X, labels, **options), reference, atol=1e-12)


def test_predict_takes_raw_rows_after_saving(metric_case, tmp_path):
    X, options, distance_function, expected = metric_case
    queries = {"gower": make_mixed_table(20, 1, 0.3), "haversine": make_coordinates(20, 1)}.get(
        options["metric"]
    )
    queries = X[:20, ::-1] if queries is None else queries
    if options.get("allow_missing"):
        queries = make_incomplete_rows(20, 1)
    result, D = (
        fc.agglomerate(X, 4, "average", **options),
        compute_pairwise(distance_function, queries, X),
    )
    nearest = np.argmin([D[:, result.labels == label].mean(axis=1) for label in range(4)], axis=0)
    fc.save(result, tmp_path / "model")
    for model in (result, fc.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        assert_array_equal(model.predict(queries), nearest)
    sums = (distance.squareform(expected) * (result.labels == result.labels[:, None])).sum(axis=1)
    minima = [sums[result.labels == label].min() for label in range(4)]
    assert_allclose(sums[result.representatives(X)[:, 0]], minima)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": [1, 2, 5, None], "c": 3}, [0.125, 0.5, 0, 0.375, 0, 0]),
        ({"b": [True, False, False, None], "x": [1, 2, 3, 5]}, [0.625, 0.75, 1, 0.25, 0.75, 0.5]),
        ({"b": True, "x": [1, 2, 5]}, [0.25, 1, 0.75]),
        (
            {"o": pd.Categorical(list("abeb"), list("abcdef"), ordered=True), "x": 1},
            [0.125, 0.5, 0.125, 0.375, 0, 0.375],
        ),
    ],
)
def test_gower_matches_r_daisy(columns, expected):
    assert_allclose(pdist(pd.DataFrame(columns), "gower"), expected)


def test_gower_accepts_every_frame_library():
    table = make_mixed_table(30, 2)
    arrow = pa.Table.from_pandas(table)
    polars = pl.from_arrow(arrow).with_columns(
        pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES))
    )
    for form in (table, arrow, polars):
        assert_allclose(pdist(form, "gower"), oracle.compute_gower(table), atol=1e-15)
        labels = np.arange(30) % 3
        assert silhouette_score(form, labels, metric="gower", noise_label=0) == silhouette_score(
            table[labels > 0], labels[labels > 0], metric="gower"
        )


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("name", ["haversine", "spearman", "euclidean"])
def test_pdist_of_numeric_table_matches_array(name, library):
    X, options, distance_function = make_case(name)
    table = library({f"x{j}": np.where(np.isnan(x), None, x).tolist() for j, x in enumerate(X.T)})
    expected = distance.squareform(compute_pairwise(distance_function, X[:9], X[:9]), checks=False)
    assert_allclose(pdist(table[:9], **options), expected, atol=1e-14)
    assert_array_equal(fc.linkage(table, "average", **options), fc.linkage(X, "average", **options))


def test_gower_predict_accepts_unseen_and_missing_values():
    table = pd.DataFrame({"x": [0.0, 1, 9, 10], "kind": list("aabb")})
    result = fc.agglomerate(table, 2, "average", "gower")
    queries = pd.DataFrame({"x": [8, 2, np.nan, np.nan], "kind": ["z", None, "b", "a"]})
    assert result.predict(queries).tolist() == [1, 0, 1, 0]


def test_gower_is_zero_for_all_false_rows():
    assert pdist([[False, False], [False, False], [True, False]], "gower").tolist() == [0, 1, 1]


@pytest.mark.parametrize("metric", [*NAN_METRICS, "hamming", "jaccard", "minkowski"])
def test_pdist_uses_mean_distance_for_undefined_pairs(metric):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(60, 6)).astype(float)
    X[rng.random(X.shape) < 0.5] = np.nan
    X = X[[len(set(row[row == row])) > 1 for row in X]]
    params = {"p": 3} if metric == "minkowski" else {}
    assert np.isnan(
        distance.pdist(X, lambda a, b: oracle.compute_nan_pair(a, b, "cityblock"))
    ).any()
    actual = pdist(X, metric, metric_params=params, allow_missing=True)
    assert_allclose(actual, oracle.compute_nan_distances(X, metric, **params), atol=1e-14)


def test_gower_uses_mean_distance_for_undefined_pairs():
    table = pd.DataFrame({"x": [0, 1, 4, None], "kind": [None, "a", "b", "a"]})
    assert_allclose(pdist(table, "gower"), oracle.compute_gower(table))


@pytest.mark.parametrize("metric", NAN_METRICS)
def test_allow_missing_on_complete_rows_only_affects_predict(metric):
    X, queries = np.random.default_rng(0).normal(size=(40, 7)), make_incomplete_rows(20, 1)
    result = fc.agglomerate(X, 3, "average", metric, allow_missing=True)
    assert_array_equal(result.merges, fc.agglomerate(X, 3, "average", metric).merges)
    D = compute_pairwise(lambda a, b: oracle.compute_nan_pair(a, b, metric), queries, X)
    means = [D[:, result.labels == label].mean(axis=1) for label in range(3)]
    assert_array_equal(result.predict(queries), np.argmin(means, axis=0))


@pytest.mark.parametrize("unit", [1, 1e200])
def test_ward_accepts_missing_values(unit):
    X, queries = make_incomplete_rows(50, 0), make_incomplete_rows(30, 1)
    result = fc.agglomerate(X * unit, 3, allow_missing=True)
    reference = scipy_hierarchy.ward(oracle.compute_nan_distances(X, "euclidean"))[:-2]
    assert_allclose(result.merges / [1, 1, unit, 1], reference)
    means = [np.nanmean(X[result.labels == label], axis=0) for label in range(3)]
    costs = sklearn_metrics.nan_euclidean_distances(queries, means) ** 2 / (1 + 1 / result.sizes)
    assert_array_equal(result.predict(queries * unit), costs.argmin(axis=1))


@pytest.mark.parametrize("method", ["ward", "average"])
def test_complete_connectivity_has_no_effect_with_missing_values(method):
    X = make_incomplete_rows(20, 0)
    Z = fc.hierarchy.linkage(X, method, allow_missing=True, connectivity=np.ones((20, 20)))
    assert_allclose(
        Z, scipy_hierarchy.linkage(oracle.compute_nan_distances(X, "euclidean"), method)
    )


def test_haversine_is_accurate_at_every_length():
    arcs = np.append(np.geomspace(1e-9, 3, 60), np.pi)
    X = np.column_stack([np.zeros(62), np.append(0, arcs)])
    assert_allclose(pdist(X, "haversine")[:61], arcs, rtol=1e-14)


def test_predict_applies_fitted_scaling(tmp_path):
    table = make_mixed_table(40, 0, missing=0)[["mass", "length"]]
    rows = ((table - table.mean()) / table.std(ddof=0)).to_numpy()
    result, unscaled = fc.agglomerate(table, 3, scale="zscore"), fc.agglomerate(rows, 3)
    assert_allclose(result.merges, unscaled.merges)
    fc.save(result, tmp_path / "model")
    assert_array_equal(fc.load(tmp_path / "model").predict(table[:9]), unscaled.predict(rows[:9]))
    assert_array_equal(result.representatives(table, 2), unscaled.representatives(rows, 2))
    scores = silhouette_samples(table, result.labels, scale="zscore")
    assert_allclose(scores, sklearn_metrics.silhouette_samples(rows, result.labels))


def test_pdist_counts_missing_category_as_one_column():
    table = pd.DataFrame({"x": [0.0, 1, 1, 1, 1], "kind": [None, *"abcd"]})
    distances = pdist(table, "sqeuclidean", scale="range", allow_missing=True)
    assert_allclose(distances, [2] * 4 + [1] * 6)


@pytest.mark.parametrize("form", ["rows", "sparse", "precomputed", "scaled"])
def test_silhouette_excludes_noise(form):
    X, labels = np.random.default_rng(0).normal(size=(40, 30)), np.arange(40) % 4 - 1
    X *= np.eye(40, 30) if form == "sparse" else 1
    is_clustered = labels >= 0
    rows = X[is_clustered] / X[is_clustered].std(axis=0) if form == "scaled" else X[is_clustered]
    expected = sklearn_metrics.silhouette_samples(rows, labels[is_clustered])
    data, options = {
        "rows": (np.where(is_clustered[:, None], X, np.nan), {}),
        "sparse": (sparse.csr_array(X), {}),
        "precomputed": (distance.pdist(X), {"metric": "precomputed"}),
        "scaled": (X.tolist(), {"scale": "zscore"}),
    }[form]
    scores = silhouette_samples(data, labels, noise_label=-1, **options)
    assert_array_equal(np.isnan(scores), ~is_clustered)
    assert_allclose(scores[is_clustered], expected, atol=1e-12)
    assert_allclose(silhouette_score(data, labels, noise_label=-1, **options), expected.mean())


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[48.9, 2.4], [51.5, 0]], {"metric": "haversine"}, "latitude 48.9.*np.radians"),
        ([[0, 100], [1, 0]], {"metric": "haversine"}, "longitude 100"),
        (np.eye(3), {"metric": "haversine"}, "takes two"),
        ([[1, 1], [1, 2]], {"metric": "spearman"}, "Row 0 of X is constant"),
        ([[1, "a"], [None, None]], {"metric": "gower"}, "Row 1 of X has no value"),
        (np.eye(3), {"metric": "gower", "scale": "range"}, "Leave out scale"),
        (np.eye(3), {"metric": "gower", "metric_params": {"w": 1}}, "no arguments"),
        ([[1, 2], [np.nan, 1]], {}, "allow_missing=True"),
        ([[1, 2], [np.nan] * 2], {"allow_missing": True}, "Row 1 of X has no value"),
        ([[1, 2], [np.nan, np.inf]], {"allow_missing": True}, "infinity"),
        ([[1, np.nan], [np.nan, 1]], {"allow_missing": True}, "share too few"),
        (np.eye(3), {"metric": "canberra", "allow_missing": True}, "Use one of .*'gower'"),
        (sparse.eye_array(3), {"allow_missing": True}, "toarray"),
        ([1.0, 2, 3], {}, "already holds distances"),
    ],
)
def test_pdist_rejects_invalid_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        pdist(X, **options)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "names",
    [("longitude", "latitude"), ("LNG", "Lat"), ("long", "y"), ("pickupLon", "pickup_lat_rad")],
)
def test_haversine_reads_columns_by_name(names, library):
    X = make_coordinates(20, 0)
    table, labels = library(dict(zip(names, X.T[::-1], strict=True))), np.arange(20) % 3
    assert_array_equal(pdist(table, "haversine"), pdist(X, "haversine"))
    for method in "single", "average":
        assert_array_equal(*(fc.linkage(rows, method, "haversine") for rows in (table, X)))
    assert_array_equal(
        *(silhouette_samples(rows, labels, metric="haversine") for rows in (table, X))
    )


@pytest.mark.parametrize("names", [["lon", "lat"], ["lat", "lon"], None])
@pytest.mark.parametrize("fit", [fc.kmedoids, partial(fc.agglomerate, method="average")])
def test_haversine_predict_reads_columns_by_name(fit, names, tmp_path):
    table = pd.DataFrame(make_coordinates(30, 0), columns=["lat", "lon"])
    X = table[names] if names else table.to_numpy()
    result = fit(X, 4, metric="haversine")
    expected = result.predict(X)
    assert len(set(expected)) == 4
    fc.save(result, tmp_path / "model")
    swapped = table[["lon", "lat"]].set_axis(["Longitude", "Latitude"], axis=1)
    for model in result, fc.load(tmp_path / "model"):
        for queries in table, swapped, np.asarray(X):
            assert_array_equal(model.predict(queries), expected)
        assert_array_equal(model.predict(swapped.iloc[0]), expected[:1])
    if fit is fc.kmedoids:
        assert_array_equal(result.centers, np.asarray(X)[result.medoids])
        assert_array_equal(expected, result.labels)


@pytest.mark.parametrize("linkage", ["single", "average"])
def test_estimator_reads_haversine_columns_by_name(linkage):
    X = make_coordinates(20, 0)
    model = fc.AgglomerativeClustering(metric="haversine", linkage=linkage, compute_distances=True)
    expected = model.fit(X).distances_
    model.fit(pd.DataFrame(X[:, ::-1], columns=["lon", "lat"]))
    assert_array_equal(model.distances_, expected)
    assert model.feature_names_in_.tolist() == ["lon", "lat"]


@pytest.mark.parametrize(
    ("params", "message"), [(3, "metric_params is 3"), ({"p": None}, "p is None")]
)
def test_metric_params_of_the_wrong_type_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        fc.hierarchy.linkage(np.eye(3), "average", "minkowski", metric_params=params)
