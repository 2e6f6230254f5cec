"""The label -1 of a fitted result or estimator is noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.pipeline import make_pipeline

import fastclust as fc
from fastclust import metrics

CENTERS = np.repeat([[1, 0], [0, 1], [-1, 0]], 30, axis=0)
X = np.r_[CENTERS + np.random.default_rng(0).normal(0, 0.03, (90, 2)), [[1, -3], [-1.4, -3]]]
LABELS = np.r_[np.arange(90) // 30, -1, -1]
SCORES = [metrics.silhouette_score, metrics.calinski_harabasz_score, metrics.davies_bouldin_score]
FITS = {
    "dbscan": lambda: fc.dbscan(X, 0.2),
    "hdbscan": lambda: fc.hdbscan(X, 10),
    "estimator": lambda: cluster.DBSCAN(0.2).fit(X),
    "pipeline": lambda: make_pipeline(cluster.DBSCAN(0.2)).fit(X),
}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("options", [{}, {"scale": "zscore"}, {"metric": "cosine"}])
@pytest.mark.parametrize("score", SCORES)
def test_scores_omit_noise(score, options, fit):
    assert_allclose(score(X, FITS[fit](), **options), score(X[:90], LABELS[:90], **options))


@pytest.mark.parametrize("fit", FITS)
def test_profile_omits_noise(fit):
    report = metrics.profile(X, FITS[fit]())
    assert_array_equal(report.clusters, [0, 1, 2])
    assert_allclose(report.overall_means, X[:90].mean(axis=0))


@pytest.mark.parametrize(
    "options", [{"metric": "haversine"}, {"metric": "cosine"}, {"scale": "range"}]
)
def test_silhouettes_use_the_fitted_settings(options):
    result = fc.dbscan(X, 0.02 if options == {"metric": "cosine"} else 0.15, **options)
    assert_array_equal(result.labels, LABELS)
    rows, metric = X, options.get("metric", "euclidean")
    if "scale" in options:
        rows = X / np.ptp(X, axis=0)
    expected = metrics.silhouette_samples(rows[:90], LABELS[:90], metric=metric)
    assert_allclose(metrics.silhouette_samples(X, result), np.r_[expected, np.nan, np.nan])


@pytest.mark.parametrize("options", [{"metric": "manhattan"}, {"metric": "minkowski", "p": 1}])
def test_silhouette_uses_the_metric_of_an_estimator(options):
    expected = metrics.silhouette_score(X[:90], LABELS[:90], metric="cityblock")
    assert_allclose(metrics.silhouette_score(X, cluster.DBSCAN(0.2, **options).fit(X)), expected)


@pytest.mark.parametrize("function", [*SCORES, metrics.criteria, metrics.profile, fc.means_test])
def test_result_with_only_noise_is_rejected(function):
    with pytest.raises(ValueError, match="Every row has the noise label"):
        function(X, fc.dbscan(X, 0))


def test_noise_in_a_dask_array_is_not_scored_as_a_cluster():
    import dask.array as da

    with pytest.raises(ValueError, match="noise"):
        metrics.calinski_harabasz_score(da.from_array(X), fc.dbscan(X, 0.2))


def test_noise_matches_no_class():
    result, classes = fc.dbscan(X, 0.2), np.array(list("cbad"))[LABELS]
    assert metrics.best_match_accuracy(classes, result) == 90 / 92
    assert metrics.best_match_accuracy(LABELS, result) == 1
    assert metrics.best_match_accuracy(classes, fc.dbscan(X, 0)) == 0
    assert metrics.match_labels(classes, result).tolist() == [*classes[:90], -1, -1]
    assert metrics.match_labels(result, classes).tolist() == [*LABELS[:90], 3, 3]
    assert metrics.match_labels(classes, fc.dbscan(X, 0)).tolist() == [-1] * 92
