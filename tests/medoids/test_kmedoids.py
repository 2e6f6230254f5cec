import pickle
import tracemalloc
import warnings
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import fastclust as fc
from fastclust.medoids.fasterpam import search_matrix
from tests.oracles import medoids as oracle


def make_clustered_rows(n, d=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(6, d))[rng.integers(6, size=n)]


def assert_nearest(result, D, weights):
    assigned = D[np.arange(len(D)), result.medoids[result.labels]]
    assert_allclose(assigned, D[:, result.medoids].min(axis=1), atol=1e-7)
    assert result.inertia == pytest.approx(oracle.compute_loss(D, result.medoids, weights))
    assert_array_equal(result.sizes, np.bincount(result.labels))
    assert (np.diff(result.medoids) > 0).all()
    assert weights[result.medoids].all()


def assert_swap_optimal(result, D, weights=None):
    weights = np.ones(len(D)) if weights is None else weights
    assert_nearest(result, D, weights)
    assert result.converged
    assert not result.sampled
    lower_bound = oracle.compute_loss(D, result.medoids, weights) * (1 - 1e-10)
    assert oracle.find_best_swap_loss(D, result.medoids, weights) >= lower_bound


@pytest.mark.parametrize(("n", "k"), [(2, 1), (2, 2), (33, 32), (500, 1), (700, 40), (2100, 5)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_kmedoids_reaches_swap_optimum(n, k, is_weighted):
    X, weights = make_clustered_rows(n), np.random.default_rng(1).exponential(size=n) ** 3
    weights[k::3] = 0
    weights = weights if is_weighted else None
    assert_swap_optimal(fc.kmedoids(X, k, sample_weight=weights, rng=0), cdist(X, X), weights)


@pytest.mark.parametrize("seed", range(12))
def test_kmedoids_handles_ties_and_outliers_from_poor_init(seed):
    X = (3 * make_clustered_rows(900, 2, seed)).round(seed % 2 * 5)
    X[-[1, 2, 300][seed % 3] :, 0] += 10.0 ** [3, 15, 30, 9][seed % 4]
    result = fc.kmedoids(X, 7, "cityblock", init=np.arange(7))
    assert_swap_optimal(result, cdist(X, X, "cityblock"))


def add_missing(X):
    X = X.copy()
    X[::3, 1] = X[::4, 2] = np.nan
    return X


X = make_clustered_rows(300)
D = cdist(X, X)
CASES = {
    **{
        metric: (X, {"metric": metric}, squareform(pdist(X, metric)))
        for metric in ("sqeuclidean", "cosine", "correlation", "canberra", "mahalanobis")
    },
    "minkowski": (X, {"metric": "minkowski", "metric_params": {"p": 3}}, cdist(X, X, "m", p=3)),
    "spearman": (X, {"metric": "spearman"}, squareform(pdist(rankdata(X, axis=1), "correlation"))),
    "haversine": (X[:, :2] / 9, {"metric": "haversine"}, haversine_distances(X[:, :2] / 9)),
    "gower": (X, {"metric": "gower"}, squareform(pdist(X / np.ptp(X, axis=0), "cityblock")) / 4),
    "sparse": (sparse.csr_array(X), {}, D),
    "missing": (add_missing(X), {"allow_missing": True}, nan_euclidean_distances(add_missing(X))),
    "scale": (X, {"scale": "range"}, squareform(pdist(X / np.ptp(X, axis=0)))),
    "square": (D, {"metric": "precomputed"}, D),
    "fortran_order": (np.asfortranarray(D), {"metric": "precomputed"}, D),
    "float32": (D.astype("f4"), {"metric": "precomputed"}, D.astype("f4").astype(float)),
}


@pytest.mark.parametrize("name", CASES)
def test_kmedoids_fits_predicts_and_serializes_each_metric(name, tmp_path):
    data, options, expected = CASES[name]
    result = fc.kmedoids(data, 4, rng=0, **options)
    assert_swap_optimal(result, expected)
    fc.save(result, tmp_path / "model")
    for model in (result, fc.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        assert_array_equal(model.predict(data), result.labels)
        assert_allclose(model.transform(data[:9]), expected[:9, result.medoids], atol=1e-7)
    assert_nearest(fc.kmedoids(data, 4, sample_size=50, rng=0, **options), expected, np.ones(300))


def test_kmedoids_accepts_condensed_triangular_and_callable_distances():
    for data in (pdist(X), np.tril(D)):
        assert_swap_optimal(fc.kmedoids(data, 3, "precomputed", rng=0), D)
    result = fc.kmedoids(X[:40], 3, lambda a, b: np.linalg.norm(a - b), rng=0)
    assert_swap_optimal(result, D[:40, :40])


@pytest.mark.parametrize("options", [{"metric": "gower"}, {"scale": "zscore", "allow_missing": 1}])
def test_kmedoids_accepts_mixed_dataframes(options, tmp_path):
    table = pd.DataFrame(add_missing(X), columns=list("abcd"))
    table = table.assign(kind=["x", "y", None, "z"] * 75, member=X[:, 0] > 0)
    result = fc.kmedoids(table, 4, rng=0, **options)
    expected = table.iloc[result.medoids].reset_index(drop=True)
    assert result.to_frame().to_csv() == expected.to_csv()
    for data in (table, pl.from_pandas(table), pa.Table.from_pandas(table)):
        assert_array_equal(fc.kmedoids(data, 4, rng=0, **options).labels, result.labels)
        model = fc.KMedoids(4, random_state=0, **options).fit(data)
        fc.save(model, tmp_path / "model")
        assert_array_equal(fc.load(tmp_path / "model").predict(table), model.labels_)


@pytest.mark.parametrize("sample_size", [None, 600])
def test_kmedoids_is_independent_of_thread_count(sample_size):
    rows = make_clustered_rows(3000, 9)
    a, b = (fc.kmedoids(rows, 12, sample_size=sample_size, rng=0, n_threads=t) for t in (1, 3))
    assert (a.medoids.tolist(), a.inertia) == (b.medoids.tolist(), b.inertia)


def test_kmedoids_sampling_finds_small_distant_cluster():
    rows, weights = make_clustered_rows(3000), np.arange(3000) % 4
    rows[-3:] += 1000
    full = fc.kmedoids(rows, 7, sample_weight=weights, rng=0)
    result = fc.kmedoids(rows, 7, sample_weight=weights, sample_size=200, rng=0)
    assert result.sampled
    assert "sampled" in repr(result)
    assert_nearest(result, cdist(rows, rows), weights)
    assert result.inertia < 1.02 * full.inertia


def test_kmedoids_sampling_is_accurate_in_high_dimensions():
    rows = np.random.default_rng(0).normal(size=(3000, 30))
    full = fc.kmedoids(rows, 8, rng=0).inertia
    sampled = [fc.kmedoids(rows, 8, sample_size=400, rng=seed).inertia for seed in range(4)]
    assert np.mean(sampled) < 1.004 * full


def test_kmedoids_uses_linear_memory_without_copying_precomputed():
    rows = make_clustered_rows(1500)
    matrix = cdist(rows, rows).T
    for data, metric, max_bytes in [
        (make_clustered_rows(50_000), "euclidean", 2e8),
        (matrix, "precomputed", 4e6),
    ]:
        fc.kmedoids(data[:50, :50].copy(), 3, metric)
        tracemalloc.start()
        fc.kmedoids(data, 3, metric, rng=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < max_bytes


def test_kmedoids_respects_n_init_and_max_iter():
    rows = make_clustered_rows(2000, 2)
    assert fc.kmedoids(rows, 30, n_init=6, rng=0).inertia < fc.kmedoids(rows, 30, rng=0).inertia
    assert not fc.kmedoids(rows, 30, init=np.arange(30), max_iter=1).converged


@pytest.mark.parametrize("sample_size", [None, 5])
def test_kmedoids_warns_on_too_few_distinct_rows(sample_size):
    with pytest.warns(fc.ConvergenceWarning, match="Only 2 of 3"):
        result = fc.kmedoids([[0], [1]] * 9, 3, sample_size=sample_size, rng=0)
    assert (len(set(result.medoids)), result.inertia) == (3, 0)


def corrupt_distances(value, *indices):
    matrix = D.copy()
    for index in indices:
        matrix[index] = value
    return matrix


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {"init": [0, 0]}, "distinct row indices"),
        (X, {"init": [0, 300]}, "distinct row indices"),
        (X, {"init": X[:3]}, "init has 3 rows, but n_clusters is 2"),
        (X, {"init": X[:2, :3]}, "rows of init must be like"),
        (D, {"init": X[:2], "metric": "precomputed"}, "distances to all 300 rows"),
        (X, {"init": "k-means++"}, "Use one of 'random'"),
        (X, {"sample_size": 1}, "sample_size is 1"),
        (X, {"sample_weight": np.eye(300)[0]}, "positive weight"),
        (X, {"metric": "gower", "scale": "range"}, "Leave out scale"),
        (pdist(X), {"scale": "range"}, "Leave out scale"),
        (add_missing(X), {}, "allow_missing"),
        (-pdist(X), {}, "negative"),
        (D - 1, {"metric": "precomputed"}, "negative"),
        (corrupt_distances(99, (299, 250)), {"metric": "precomputed"}, "not symmetric"),
        (corrupt_distances(np.nan, (3, 299)), {"metric": "precomputed"}, "NaN|missing"),
        (corrupt_distances(np.inf, (3, 299), (299, 3)), {"metric": "precomputed"}, "infinity"),
        (corrupt_distances(-1, (3, 299), (299, 3)), {"metric": "precomputed"}, "not nearest"),
        (np.exp(-D), {"metric": "precomputed"}, "similarities"),
    ],
)
def test_kmedoids_rejects_invalid_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        fc.kmedoids(data, 2, **options)


def test_estimator_checks():
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(fc.KMedoids(3), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    # Like k-means, it draws its start by row, so repeating rows is not the same as weighting them.
    assert not {k: v for k, v in failed.items() if "sample_weight_equivalence" not in k}


def test_kmedoids_grid_search_splits_precomputed_like_rows():
    scores = [
        GridSearchCV(fc.KMedoids(metric=metric, random_state=0), {"n_clusters": [2, 5]}, cv=2)
        .fit(data)
        .cv_results_["mean_test_score"]
        for data, metric in [(X, "euclidean"), (D, "precomputed")]
    ]
    assert_allclose(*scores)


@pytest.mark.parametrize("options", [{"metric": "gower"}, {"allow_missing": True}])
def test_kmedoids_excludes_mostly_missing_rows(options):
    X = np.random.default_rng(0).normal(size=(60, 6)) + np.repeat([0, 9], 30)[:, None]
    X[:, 0], X[0, 1:] = 1, np.nan  # so the first row is at no distance from any other
    result = fc.kmedoids(X, 2, rng=0, **options)
    assert 0 not in result.medoids
    assert result.labels[1:].tolist() == [0] * 29 + [1] * 30


# Recorded from scikit-learn-extra 0.3.0.
@pytest.mark.parametrize(
    ("method", "init", "expected"),
    [
        ("alternate", "random", [24, 54, 39, 44]),
        ("alternate", "k-medoids++", [70, 26, 23, 73]),
        ("alternate", "build", [23, 73, 62, 66]),
        ("alternate", "heuristic", [26, 43, 67, 69]),
        ("pam", "random", [40, 7, 39, 44]),
        ("pam", "k-medoids++", [70, 62, 5, 73]),
        ("pam", "build", [39, 40, 44, 7]),
        ("pam", "heuristic", [7, 39, 40, 44]),
    ],
)
def test_estimator_matches_scikit_learn_extra(method, init, expected):
    rows = np.random.RandomState(0).normal(size=(80, 3))
    model = fc.KMedoids(4, "manhattan", method, init, 300, 1).fit(rows)
    assert_array_equal(model.labels_[model.medoid_indices_], range(4))
    assert_array_equal(model.predict(rows), model.labels_)
    if init == "heuristic":  # the default there, whose order depends on NumPy's `argpartition`
        assert sorted(model.medoid_indices_) == expected
        model = fc.KMedoids(4, "manhattan", method).fit(rows)
        assert sorted(model.medoid_indices_) == expected
    else:
        assert model.medoid_indices_.tolist() == expected


INIT_NAMES = ["random", "heuristic", "k-medoids++", "build"]
WEIGHTS = np.random.default_rng(1).exponential(size=300) * (np.arange(300) % 3 > 0)


def test_classic_methods_make_one_weighted_step_per_round():
    def fit_one_round(method):
        with pytest.warns(ConvergenceWarning, match="max_iter=1"):
            return fc.KMedoids(3, method=method, init=start, max_iter=1).fit(X, None, WEIGHTS)

    start = [4, 1, 2]
    assert fit_one_round("pam").inertia_ == pytest.approx(
        oracle.find_best_swap_loss(D, start, WEIGHTS)
    )
    expected = oracle.move_medoids_within_clusters(D, start, WEIGHTS)
    assert fit_one_round("alternate").medoid_indices_.tolist() == expected


def test_max_iter_zero_keeps_the_weighted_initial_medoids():
    def select_medoids(init):
        return fc.KMedoids(4, init=init, max_iter=0).fit(X, None, WEIGHTS).medoid_indices_.tolist()

    assert select_medoids("build") == oracle.build_greedily(D, 4, WEIGHTS)
    central_rows = [row for row in (D @ WEIGHTS).argsort() if WEIGHTS[row]]
    assert set(select_medoids("heuristic")) == set(central_rows[:4])
    assert fc.kmedoids(X, 2, init=[7, 9], max_iter=0, sample_size=50).medoids.tolist() == [7, 9]


@pytest.mark.parametrize("init", INIT_NAMES)
def test_named_init_works_in_full_and_sampled_searches(init):
    options = {"init": init, "sample_weight": WEIGHTS, "n_init": 2, "rng": 0}
    assert_swap_optimal(fc.kmedoids(X, 4, **options), D, WEIGHTS)
    assert_nearest(fc.kmedoids(X, 4, sample_size=50, **options), D, WEIGHTS)
    assert len(set(fc.kmedoids(D * 1e300, 4, "precomputed", **options).medoids)) == 4


@pytest.mark.parametrize("method", ["fasterpam", "pam", "alternate"])
@pytest.mark.parametrize("init", [*INIT_NAMES, [[0], [0], [0]]])
def test_estimator_selects_different_medoids_among_duplicates(method, init):
    with pytest.warns(ConvergenceWarning, match="Only [12] of 3"):
        model = fc.KMedoids(3, method=method, init=init, random_state=0).fit([[0], [1]] * 5)
    assert len(set(model.medoid_indices_)) == 3


@pytest.mark.parametrize("name", [name for name in CASES if name != "spearman"])  # ranks tie
def test_init_rows_select_their_indices_in_order(name):
    data, options, _ = CASES[name]
    model = fc.KMedoids(3, init=data[[250, 7, 101]], max_iter=0, **options).fit(data)
    assert model.medoid_indices_.tolist() == [250, 7, 101]


@pytest.mark.parametrize("options", [{"metric": "gower"}, {"scale": "zscore"}])
def test_init_rows_of_a_table_override_n_clusters(options):
    table = pd.DataFrame({"age": [20, 21, 60, 61], "plan": list("abab")})
    init = pd.DataFrame({"age": [64, 19], "plan": list("ba")})
    with pytest.warns(UserWarning, match="n_clusters=8 is ignored: init has 2 rows"):
        model = fc.KMedoids(init=init, max_iter=0, **options).fit(table)
    assert (model.medoid_indices_.tolist(), model.n_clusters) == ([3, 0], 8)


def test_sparse_init_rows_work_with_dense_rows():
    result = fc.kmedoids(X, 2, init=sparse.csr_array(X[[4, 8]]), max_iter=0)
    assert result.medoids.tolist() == [4, 8]


def test_estimator_without_method_in_its_state_uses_fasterpam():
    model = fc.KMedoids(2)
    del model.method
    model.__setstate__(model.__getstate__() | {"_fastclust_format": 1})
    assert model.get_params() == fc.KMedoids(2).get_params()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([[1.0, 2.0]], {}),
        ([[1.0, 2.0]], {"metric": "cosine", "init": "build"}),
        ([[1.0, 2.0]], {"metric": lambda a, b: abs(a - b).sum()}),
        ([[1.0, np.nan]], {"allow_missing": True}),
        ([[0.0]], {"metric": "precomputed"}),
        (sparse.csr_array([[1.0, 2.0]]), {}),
        (pd.DataFrame({"age": [20], "plan": ["a"]}), {"metric": "gower"}),
        (pd.DataFrame({"age": [20], "plan": ["a"]}), {"scale": "zscore"}),
    ],
)
def test_kmedoids_accepts_one_row(data, options):
    result = fc.kmedoids(data, 1, **options)
    assert result.labels.tolist() == result.predict(data).tolist() == [0]
    assert result.inertia == pytest.approx(0)
    for method in ("fasterpam", "pam", "alternate"):
        assert fc.KMedoids(1, method=method, **options).fit_predict(data).tolist() == [0]


def test_estimator_takes_positional_and_routed_weights():
    rows, weights = [[0.0], [1.0], [2.0], [9.0]], np.array([9, 1, 1, 1])
    assert fc.KMedoids(1).fit_transform(rows, None, weights).tolist() == rows
    assert fc.KMedoids(2).fit_predict(rows, None, [9, 0, 9, 1]).tolist() == [0, 0, 1, 1]
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(fc.KMedoids(), {"n_clusters": [1]}, cv=2)
        assert search.fit(rows, sample_weight=weights).best_estimator_.medoid_indices_ == [0]
        search.estimator.set_fit_request(sample_weight=False)
        assert search.fit(rows, sample_weight=weights).best_estimator_.medoid_indices_ != [0]


def test_estimator_fit_does_not_change_the_warning_filters():
    def measure_distance(a, b):
        filters_during_fit.append(list(warnings.filters))
        return abs(a - b).sum()

    filters_during_fit = []
    fc.KMedoids(2, measure_distance).fit(X[:3])
    assert filters_during_fit[-1] == warnings.filters


@pytest.mark.parametrize(
    ("init", "expected_count"),
    [(None, 3), ("random", 3), ("k-medoids++", 3), ("build", 1), ("heuristic", 1), ([0, 1], 1)],
)
def test_n_init_repeats_only_random_searches(monkeypatch, init, expected_count):
    search = Mock(wraps=search_matrix)
    monkeypatch.setattr("fastclust.medoids.fit.search_matrix", search)
    result = fc.kmedoids([[0], [1], [3], [10], [11], [15]], 2, init=init, n_init=3, rng=0)
    assert (result.medoids.tolist(), search.call_count) == ([1, 4], expected_count)
