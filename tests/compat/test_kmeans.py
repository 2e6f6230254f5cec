"""The center-based estimators match scikit-learn, except where its results are inexact."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastclust as fc
from tests.compat import subprocess_jobs
from tests.support import TRIPLE_LABELS, TRIPLES, call_in_subprocess, make_blobs

NAMES = ["KMeans", "MiniBatchKMeans", "BisectingKMeans"]


def init_from_scaled_rows(X, n_clusters, random_state):
    return sparse.csr_array(X[random_state.permutation(X.shape[0])[:n_clusters]]).toarray() / 2


PARAMETERS = [
    *((name, {}) for name in NAMES),
    *(
        (name, {"init": init, "n_init": 3})
        for name in NAMES
        for init in ("random", "k-means++", init_from_scaled_rows)
    ),
    ("KMeans", {"tol": 0}),
    ("KMeans", {"max_iter": 2}),
    ("MiniBatchKMeans", {"batch_size": 50, "reassignment_ratio": 0.3}),
    ("MiniBatchKMeans", {"batch_size": 100, "tol": 1e-3, "max_no_improvement": None}),
    ("BisectingKMeans", {"bisecting_strategy": "largest_cluster"}),
]


@pytest.mark.parametrize("kind", ["plain", "weighted", "sparse"])
@pytest.mark.parametrize(("name", "parameters"), PARAMETERS)
def test_fit_matches_sklearn_for_same_random_state(name, parameters, kind):
    for seed in range(3):
        X = make_blobs(seed, d=[2, 5, 20][seed])
        weights = np.random.default_rng(seed).random(len(X)) if kind == "weighted" else None
        X = sparse.csr_array(X) if kind == "sparse" else X
        actual, expected = (
            getattr(module, name)(9, random_state=np.random.RandomState(seed), **parameters).fit(
                X, sample_weight=weights
            )
            for module in (fc, cluster)
        )
        assert_array_equal(actual.labels_, expected.labels_, strict=True)
        assert_allclose(actual.cluster_centers_, expected.cluster_centers_, atol=1e-10)
        assert actual.inertia_ == pytest.approx(expected.inertia_)
        for count in ("n_iter_", "n_steps_"):
            assert getattr(actual, count, None) == getattr(expected, count, None)
        assert actual.random_state.random() == expected.random_state.random()
        assert_array_equal(actual.predict(X[::3] * 1.1), expected.predict(X[::3] * 1.1))
        assert_allclose(actual.transform(X), expected.transform(X), atol=1e-6)
        assert actual.score(X, sample_weight=weights) == pytest.approx(
            expected.score(X, sample_weight=weights)
        )


def test_partial_fit_matches_sklearn():
    actual, expected = (module.MiniBatchKMeans(7, random_state=0) for module in (fc, cluster))
    for batch in np.array_split(make_blobs(0), 12):
        actual = pickle.loads(pickle.dumps(actual))
        for model in (actual, expected):
            model.partial_fit(batch, sample_weight=1 + batch[:, 0] ** 2)
        assert_array_equal(actual.labels_, expected.labels_)
    assert_allclose(actual.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("n_local_trials", [None, 1, 6])
def test_k_means_and_kmeans_plusplus_match_sklearn(n_local_trials):
    X = make_blobs(0)
    actual, expected = (
        (
            *module.kmeans_plusplus(X, 20, random_state=1, n_local_trials=n_local_trials),
            *module.k_means(X, 5, random_state=1, return_n_iter=True),
        )
        for module in (fc, cluster)
    )
    for pair in zip(actual, expected, strict=True):
        assert_allclose(*pair)


@pytest.mark.parametrize("name", [*NAMES, "KMedians"])
def test_estimator_passes_same_checks_as_sklearn(name):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(getattr(fc, name)(2, n_init=2), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert not {k: v for k, v in failed.items() if "sample_weight_equivalence" not in k}


@pytest.mark.parametrize("name", NAMES)
def test_default_parameters_match_sklearn(name):
    actual, expected = (getattr(module, name)().get_params() for module in (fc, cluster))
    assert actual.items() >= expected.items()
    assert name == "KMeans" or actual == expected  # only it has native parameters


@pytest.mark.parametrize("name", [*NAMES, "KMedians"])
def test_estimator_supports_pipeline_clone_pickle_and_dataframe(name):
    frame = pd.DataFrame(make_blobs(0), columns=list("abcde"), index=np.arange(900) + 7)
    pipeline = make_pipeline(StandardScaler(), getattr(fc, name)(3, random_state=0))
    pipeline = clone(pipeline.set_output(transform="pandas"))
    distances = pipeline.fit_transform(frame)
    assert list(distances.columns) == [f"{name.lower()}{i}" for i in range(3)]
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(pipeline)).transform(frame), distances)
    assert distances.index.equals(frame.index)
    with pytest.raises(ValueError, match="order"):
        pipeline[-1].predict(frame[list("edcba")])


def test_predict_does_not_revalidate_fitted_feature_names(monkeypatch):
    frame = pd.DataFrame(make_blobs(0), columns=list("abcde"))
    model = fc.KMeans(3, random_state=0).fit(frame)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(frame.to_numpy())
    monkeypatch.delattr("fastclust._compat.sklearn.base.validate_data")
    assert_array_equal(model.predict(frame), model.labels_)


def test_grid_search_runs_in_worker_processes():
    actual, expected = (
        GridSearchCV(model, {"n_clusters": [2, 5]}, cv=2, n_jobs=n_jobs).fit(make_blobs(0))
        for model, n_jobs in [(fc.KMeans(random_state=0), 2), (cluster.KMeans(random_state=0), 1)]
    )
    assert_allclose(actual.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])


def test_kmedians_matches_function_and_uses_cityblock():
    X = make_blobs(1)
    model, result = fc.KMedians(4, init=X[:4]).fit(X), fc.kmedians(X, 4, X[:4])
    assert_array_equal(model.cluster_centers_, result.centers)
    distances = cdist(X, result.centers, "cityblock")
    assert_allclose(model.transform(X), distances)
    assert_array_equal(model.predict(X), distances.argmin(axis=1))
    assert model.score(X) == pytest.approx(-distances.min(axis=1).sum())


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_fit_is_exact_far_from_origin(convert):
    start, X = 1.7e9 + TRIPLES[[0, 5]], convert(1.7e9 + TRIPLES)
    model = fc.KMeans(2, init=start).fit(X)
    batches = fc.MiniBatchKMeans(2, init=start, random_state=0).fit(X)
    assert (
        model.labels_.tolist()
        == model.predict(X).tolist()
        == batches.labels_.tolist()
        == TRIPLE_LABELS
    )
    assert (model.score(X), model.transform(X)[0].tolist()) == (-4, [1, 11])


def test_fit_accumulates_float32_exactly():
    X = np.repeat(np.float32([[0.1], [100.7]]), 2_000_000, axis=0)
    model = fc.KMeans(2, init=X[[0, -1]]).fit(X)
    assert_array_equal(model.cluster_centers_, X[[0, -1]], strict=True)
    assert model.inertia_ == 0


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("X", [TRIPLES * 1e160, TRIPLES * 1e-170, np.float32(TRIPLES * 1e20)])
def test_fit_handles_extreme_magnitudes(X, name):
    model = getattr(fc, name)(2, random_state=0).fit(X)
    assert (
        fc.partition_distance(model.labels_, TRIPLE_LABELS)
        == fc.partition_distance(model.predict(X), TRIPLE_LABELS)
        == 0
    )
    assert_allclose(model.transform(X), abs(X - model.cluster_centers_.T), rtol=1e-6)


def test_labels_reflect_relocated_center():
    X = np.array([3.0, 8, 0, 8, 4])[:, None]
    model = fc.KMeans(3, init=[[12.0], [3.0], [-7.0]]).fit(X)
    squares = (X - model.cluster_centers_.T) ** 2
    assert_array_equal(model.labels_, squares.argmin(axis=1))
    assert model.inertia_ == squares.min(axis=1).sum()


def test_fit_converges_despite_outlier():
    X = np.r_[np.arange(100.0), 1e6][:, None]
    assert fc.KMeans(3, init=X[[0, 1, 100]]).fit(X).inertia_ == 20825


def test_fit_avoids_empty_clusters():
    X = np.arange(20.0)[:, None] ** 2
    for seed in range(10):
        assert len(set(fc.MiniBatchKMeans(15, random_state=seed).fit(X).labels_)) == 15
    X = np.r_[np.zeros(10), 50, 60][:, None]
    model = fc.BisectingKMeans(3, bisecting_strategy="largest_cluster", random_state=0).fit(X)
    assert (len(set(model.labels_)), model.inertia_) == (3, 0)
    for estimator_class in (fc.KMeans, fc.BisectingKMeans):
        with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
            model = estimator_class(5, random_state=0).fit(X)
        assert model.inertia_ == 0
        assert_array_equal(model.cluster_centers_[model.predict(X)], X)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtypes", [(np.float32, np.float64), (np.float64, np.float32)])
def test_predict_accepts_other_float_dtype(name, dtypes):
    model = getattr(fc, name)(2, random_state=0).fit(TRIPLES.astype(dtypes[0]))
    assert_array_equal(model.predict(TRIPLES.astype(dtypes[1])), model.labels_)
    assert fc.partition_distance(model.labels_, TRIPLE_LABELS) == 0


def test_import_without_sklearn_names_extra():
    assert "fastclust[sklearn]" in call_in_subprocess(subprocess_jobs.import_without_sklearn)
