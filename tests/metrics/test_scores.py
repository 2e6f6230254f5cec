import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.sparse import coo_matrix, csr_array
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import cluster as sklearn_metrics

import fastclust as fc
from fastclust import metrics
from fastclust._core import memory
from tests.support import TRIPLE_LABELS, TRIPLES

LABEL_SCORES = [
    "rand_score",
    "adjusted_rand_score",
    "pair_confusion_matrix",
    "contingency_matrix",
    "fowlkes_mallows_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
    "homogeneity_score",
    "completeness_score",
    "v_measure_score",
    "homogeneity_completeness_v_measure",
]
DATA_SCORES = [
    "silhouette_samples",
    "silhouette_score",
    "calinski_harabasz_score",
    "davies_bouldin_score",
]


def generate_labelings():
    rng = np.random.default_rng(0)
    for n, k, m in [(9, 2, 3), (500, 7, 4), (600, 150, 200), (200_000, 5, 9)]:
        a = rng.integers(k, size=n)
        yield a, np.where(rng.random(n) < 0.4, a, rng.integers(m, size=n))
    yield rng.zipf(1.6, 700), rng.zipf(2, 700)
    yield from [([0] * 4, [1] * 4), ([0] * 4, [0, 1, 2, 3]), ([0, 1, 2], [2, 0, 1]), ([5], [7])]


def make_clusters(n=203, n_features=5, k=6):
    rng = np.random.default_rng(n)
    labels = np.append(rng.integers(k, size=n - 1), k)  # the last cluster has one row
    return rng.normal(size=(n, n_features)) + labels[:, None] / 2, labels


@pytest.mark.parametrize("name", LABEL_SCORES)
def test_label_scores_match_sklearn(name):
    for a, b in generate_labelings():
        assert_allclose(
            getattr(metrics, name)(a, b), getattr(sklearn_metrics, name)(a, b), atol=1e-9
        )


@pytest.mark.parametrize("method", ["min", "geometric", "max"])
def test_average_method_matches_sklearn(method):
    for name in ("normalized_mutual_info_score", "adjusted_mutual_info_score"):
        for a, b in list(generate_labelings())[:3]:
            expected = getattr(sklearn_metrics, name)(a, b, average_method=method)
            assert getattr(metrics, name)(a, b, average_method=method) == pytest.approx(expected)


def test_variation_of_information_matches_entropies():
    for a, b in generate_labelings():
        entropies = sum(stats.entropy(np.unique(x, return_counts=True)[1]) for x in (a, b))
        expected = entropies - 2 * sklearn_metrics.mutual_info_score(a, b)
        assert metrics.variation_of_information(a, b) == pytest.approx(expected, abs=1e-12)


def test_label_scores_of_empty_input_are_one():
    for name in LABEL_SCORES[:2] + LABEL_SCORES[6:11]:
        assert getattr(metrics, name)([], []) == 1


@pytest.mark.parametrize("name", DATA_SCORES)
@pytest.mark.parametrize("shape", [(9, 1), (203, 5), (1500, 30)])
def test_data_scores_match_sklearn_for_any_thread_count(name, shape):
    X, labels = make_clusters(*shape)
    actual = getattr(metrics, name)(X, labels, n_threads=3)
    assert_allclose(actual, getattr(sklearn_metrics, name)(X, labels), atol=1e-7)
    assert_array_equal(actual, getattr(metrics, name)(X, labels, n_threads=1))


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "canberra", "precomputed"])
def test_silhouette_metrics_and_sampling_match_sklearn(metric):
    X, labels = make_clusters()
    X = cdist(X, X) if metric == "precomputed" else X
    for options in ({}, {"sample_size": 50, "random_state": 3}):
        expected = sklearn_metrics.silhouette_score(X, labels, metric=metric, **options)
        assert metrics.silhouette_score(X, labels, metric=metric, **options) == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    "X", [1.7e9 + TRIPLES, TRIPLES * 1e160, TRIPLES * 1e-170, np.float32(TRIPLES + 5e6)]
)
def test_data_scores_are_invariant_to_offset_and_scale(X):
    assert metrics.silhouette_score(X, TRIPLE_LABELS) == pytest.approx(857 / 990, rel=1e-12)
    assert metrics.davies_bouldin_score(X, TRIPLE_LABELS) == pytest.approx(2 / 15, rel=1e-12)
    assert metrics.calinski_harabasz_score(X, TRIPLE_LABELS) == pytest.approx(150, rel=1e-12)
    assert metrics.criteria(X, TRIPLE_LABELS).unexplained_share == pytest.approx(4 / 154, rel=1e-12)


@pytest.mark.parametrize("name", DATA_SCORES)
def test_data_scores_reject_invalid_labels(name):
    for labels, message in [
        ([0] * 6, "labels is 1"),
        (range(6), "labels is 6"),
        (TRIPLE_LABELS[1:], r"\[6, 5\], in X and labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            getattr(metrics, name)(TRIPLES, labels)


def test_criteria_match_definitions():
    X, labels = make_clusters()
    groups = [X[labels == label] for label in set(labels)]
    scatter = sum(len(group) * np.cov(group.T, ddof=0) for group in groups)
    actual = metrics.criteria(X, labels)
    assert actual.within_scatter == pytest.approx(scatter.trace())
    assert actual.pairwise_scatter == pytest.approx(
        sum(pdist(g, "sqeuclidean").sum() for g in groups)
    )
    assert actual.generalized_variance == pytest.approx(np.linalg.det(scatter))
    assert actual.unexplained_share == pytest.approx(
        scatter.trace() / (len(X) * X.var(axis=0).sum())
    )
    huge = metrics.criteria(X * 1e200, labels)
    assert huge.generalized_variance == np.inf
    assert huge.log_generalized_variance == pytest.approx(
        actual.log_generalized_variance + 10 * np.log(1e200)
    )
    assert metrics.criteria(np.c_[X, X[:, 0]], labels).generalized_variance == 0


def test_profile_matches_anova():
    X, labels = make_clusters()
    frame = pd.DataFrame(X, columns=list("vwxyz"))
    actual = metrics.profile(frame, labels)
    assert_allclose(actual.means, frame.groupby(labels).mean())
    assert_allclose(actual.differences, frame.groupby(labels).mean() - frame.mean())
    assert_allclose(
        actual.f_statistics, stats.f_oneway(*(X[labels == i] for i in range(7))).statistic
    )
    assert_allclose(
        actual.explained_shares, frame.groupby(labels).transform("mean").var() / frame.var()
    )
    assert actual.to_frame()["feature"].tolist() == list("vwxyz")
    assert_array_equal(actual.sizes, np.bincount(labels))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_sparse_silhouettes_match_dense(metric):
    rng = np.random.default_rng(0)
    X, labels = np.zeros((60, 400)), np.arange(60) % 4
    X[np.arange(60).repeat(6), rng.integers(30, size=360)] = rng.random(360)
    X[1] = X[0]
    actual = metrics.silhouette_samples(csr_array(X), labels, metric=metric)
    assert actual == pytest.approx(metrics.silhouette_samples(X, labels, metric=metric), abs=1e-12)


@pytest.mark.parametrize("epsilon", [1, 2.0**-5, 2.0**-10, 2.0**-28])
def test_generalized_variance_handles_collinear_features(epsilon):
    rng = np.random.default_rng(0)
    X, labels = rng.integers(99, size=(50_000, 2)), rng.integers(3, size=50_000)
    residuals = X - np.array([X[labels == c].mean(axis=0) for c in range(3)])[labels]
    expected = np.linalg.slogdet(residuals.T @ residuals)[1] + 2 * np.log(epsilon)
    actual = metrics.criteria(X @ [[1, 1], [0, epsilon]], labels).log_generalized_variance
    assert actual == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [None, "zscore"])
@pytest.mark.parametrize("name", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_score_omits_unlabeled_rows_of_result(name, scale):
    X, score = np.array([[1], [2], [np.nan], [30], [32]]), getattr(metrics, f"{name}_score")
    result = fc.kmeans(X, 2, algorithm="optimal", allow_missing=True, scale=scale)
    assert score(X, result) == pytest.approx(score(X[[0, 1, 3, 4]], [0, 0, 1, 1]))


def test_silhouette_excludes_distance_from_row_to_itself():
    X, labels = np.random.default_rng(0).random((40, 12)) < 0.5, np.arange(40) % 3
    expected = sklearn_metrics.silhouette_samples(X, labels, metric="russellrao")
    actual = metrics.silhouette_samples(X, labels, metric="russellrao")
    assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_silhouette_keeps_rows_sparse_if_dense_copy_exceeds_memory(monkeypatch, metric):
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    X = rng.random((60, 500)) * (rng.random((60, 500)) < 0.1)
    expected = sklearn_metrics.silhouette_score(X, labels, metric=metric)
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_memory", lambda: X.nbytes // 2)
    assert_allclose(metrics.silhouette_score(csr_array(X), labels, metric=metric), expected)


@pytest.mark.parametrize("score", [metrics.silhouette_score, metrics.calinski_harabasz_score])
def test_scores_with_noise_reject_scaling_of_coo_matrix(score):
    with pytest.raises(ValueError, match=r"X\.toarray"):
        score(coo_matrix(np.eye(6)), [0, 0, 1, 1, 1, -1], scale="zscore", noise_label=-1)


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_date_labels_keep_their_values(unit):
    dates = np.array(["2020", "2021", "2022"], f"datetime64[{unit}]")
    X, codes = np.arange(6.0)[:, None] ** 2, np.arange(6) // 2
    labels = dates[codes]
    assert metrics.move_cost(labels, 0, dates[1]) == 6
    expected = metrics.silhouette_score(X, codes, noise_label=1)
    assert metrics.silhouette_score(X, labels, noise_label=dates[1]) == expected
    assert metrics.match_labels(labels, [0, 0, 1, 1, 2, 3])[0] == dates[0]
    assert dates[2] in metrics.profile(X, labels).descriptions
