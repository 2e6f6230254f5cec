"""A result given as `labels` is scored with the settings of its fit."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata, zscore
from sklearn import metrics as reference
from sklearn.pipeline import make_pipeline

import fastclust as fc
from fastclust import metrics

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(60, 4)) + 3 * np.eye(4)[np.arange(60) % 3]) * [1, 10, 100, 1000] + 5
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(color=RNG.choice(list("rgb"), 60))
INCOMPLETE = TABLE.assign(a=TABLE["a"].mask(np.arange(60) % 7 == 0))
SCATTER_SCORES = [
    metrics.calinski_harabasz_score,
    metrics.davies_bouldin_score,
    lambda *args, **kwargs: astuple(metrics.criteria(*args, **kwargs)),
]
each_scatter_score = pytest.mark.parametrize("score", SCATTER_SCORES)
each_score = pytest.mark.parametrize(
    "score", [*SCATTER_SCORES, metrics.silhouette_score, metrics.silhouette_samples]
)


def normalize_rows(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@each_score
@pytest.mark.parametrize("fit", [fc.kmeans, fc.kmedoids, fc.agglomerate])
def test_score_uses_fitted_scale_unless_overridden(score, fit):
    result = fit(X, 3, scale="zscore", **({} if fit is fc.agglomerate else {"rng": 0}))
    assert_allclose(score(X, result), score(zscore(X), result.labels))
    assert_allclose(score(X, result, scale=None), score(X, result.labels))
    ranged = X / np.ptp(X, axis=0)
    assert_allclose(score(X, result, scale="range"), score(ranged, result.labels))


@each_score
def test_score_uses_weighted_scaling_without_refitting(score):
    result = fc.kmeans(X, 3, scale="zscore", sample_weight=np.arange(60) % 3 * 9 + 1, rng=0)
    assert_allclose(score(X, result), score(X / result.scaling.scales, result.labels))


@each_score
@pytest.mark.parametrize("scale", ["zscore", "range", "robust"])
@pytest.mark.parametrize("weights", [None, np.arange(60) % 3 * 9 + 1])
def test_score_does_not_scale_rows_twice(score, scale, weights):
    result = fc.kmeans(X, 3, scale=scale, sample_weight=weights, rng=0)
    assert_allclose(score(result.scaling.transform(X), result), score(X, result))


@each_score
def test_score_uses_fitted_allow_missing_unless_overridden(score):
    options = {"scale": "zscore", "allow_missing": True}
    result = fc.kmeans(INCOMPLETE, 3, rng=0, **options)
    assert_allclose(score(INCOMPLETE, result), score(INCOMPLETE, result.labels, **options))
    with pytest.raises(ValueError, match="missing values"):
        score(INCOMPLETE, result, allow_missing=False)


@each_score
def test_score_of_other_columns_names_scale(score):
    result = fc.kmeans(X, 3, scale="zscore", rng=0)
    with pytest.raises(ValueError, match="scale=None"):
        score(X[:, :2], result)
    assert_allclose(score(X[:, :2], result, scale=None), score(X[:, :2], result.labels))


@pytest.mark.parametrize("fit", [fc.kmedoids, fc.agglomerate])
@pytest.mark.parametrize(
    ("metric", "params"),
    [("cosine", {}), ("cityblock", {}), ("minkowski", {"p": 3}), ("mahalanobis", {})],
)
def test_silhouette_uses_fitted_metric_unless_overridden(fit, metric, params):
    options = {"rng": 0} if fit is fc.kmedoids else {"method": "average"}
    result = fit(X, 3, metric=metric, metric_params=params, **options)
    distances = squareform(pdist(X, metric, **params))
    expected = reference.silhouette_score(distances, result.labels, metric="precomputed")
    assert_allclose(metrics.silhouette_score(X, result), expected)
    assert_allclose(metrics.silhouette_score(distances, result, metric="precomputed"), expected)
    euclidean = reference.silhouette_score(X, result.labels)
    assert_allclose(metrics.silhouette_score(X, result, metric="euclidean"), euclidean)


@pytest.mark.parametrize(
    ("estimator", "metric"),
    [
        (fc.KMedoids(3, metric="cosine", random_state=0), "cosine"),
        (make_pipeline(fc.KMedians(3, random_state=0)), "cityblock"),
        (fc.AgglomerativeClustering(3, metric="manhattan", linkage="average"), "cityblock"),
        (
            fc.AgglomerativeClustering(
                3, metric=reference.pairwise.cosine_distances, linkage="average"
            ),
            "cosine",
        ),
    ],
)
def test_silhouette_uses_estimator_metric(estimator, metric):
    expected = reference.silhouette_score(X, estimator.fit_predict(X), metric=metric)
    assert_allclose(metrics.silhouette_score(X, estimator), expected)


def test_silhouette_uses_gower_unless_scale_is_given():
    result = fc.kmedoids(INCOMPLETE, 3, metric="gower", rng=0)
    expected = metrics.silhouette_score(INCOMPLETE, result.labels, metric="gower")
    assert metrics.silhouette_score(INCOMPLETE, result) == expected
    expected = metrics.silhouette_score(TABLE, result.labels, scale="zscore")
    assert metrics.silhouette_score(TABLE, result, scale="zscore") == expected


def test_silhouette_after_fit_on_distances_accepts_rows_and_distances():
    condensed = pdist(X, "cityblock")
    result = fc.agglomerate(condensed, 3, method="average")
    expected = reference.silhouette_score(X, result.labels, metric="cityblock")
    for distances in (condensed, squareform(condensed), np.triu(squareform(condensed))):
        assert_allclose(metrics.silhouette_score(distances, result), expected)
    assert metrics.silhouette_score(X, result) == metrics.silhouette_score(X, result.labels)
    with pytest.raises(ValueError, match="X must hold rows"):
        metrics.criteria(squareform(condensed), result)


def test_silhouette_omits_fitted_allow_missing_for_complete_rows():
    result = fc.kmeans(X, 3, allow_missing=True, rng=0)
    expected = reference.silhouette_score(X, result.labels, metric="canberra")
    assert_allclose(metrics.silhouette_score(X, result, metric="canberra"), expected)


@each_scatter_score
@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        ("cosine", X),
        ("correlation", zscore(X, axis=1)),
        ("spearman", zscore(rankdata(X, axis=1), axis=1)),
    ],
)
def test_scatter_score_normalizes_rows_under_angular_metric(score, metric, rows):
    result = fc.kmedoids(X, 3, metric=metric, rng=0)
    assert_allclose(score(X, result), score(normalize_rows(rows), result.labels))


@each_scatter_score
@pytest.mark.parametrize("options", [{"scale": "zscore"}, {"metric": "cosine"}])
def test_scatter_score_uses_fitted_settings_for_files(score, options, tmp_path):
    np.save(tmp_path / "rows.npy", X)
    result = fc.kmeans(X, 3, rng=0, **options)
    assert_allclose(score(np.load(tmp_path / "rows.npy", "r"), result), score(X, result))


@each_scatter_score
@pytest.mark.parametrize("options", [{"scale": "zscore"}, {"metric": "cosine"}])
def test_scatter_score_drops_noise_before_transforming_rows(score, options):
    labels = np.arange(60) % 3
    actual = score([*X, np.zeros(4)], [*labels, -1], noise_label=-1, **options)
    assert_allclose(actual, score(X, labels, **options))


@each_scatter_score
@pytest.mark.parametrize(
    ("rows", "options", "advice"),
    [
        (X, {"metric": "cityblock"}, {}),
        (INCOMPLETE, {"metric": "gower"}, {"scale": "zscore"}),
        (INCOMPLETE[list("abcd")], {"metric": "cosine", "allow_missing": True}, {}),
    ],
)
def test_scatter_score_rejects_metric_without_means(score, rows, options, advice):
    result = fc.kmedoids(rows, 3, rng=0, **options)
    with pytest.raises(ValueError, match="metric='euclidean'"):
        score(rows, result)
    expected = score(rows, result.labels, allow_missing=True, **advice)
    assert_allclose(score(rows, result, metric="euclidean", **advice), expected)


def test_profile_ranking_equals_that_of_scaled_rows():
    result = fc.kmeans(X, 3, scale="zscore", rng=0)
    expected = metrics.profile(zscore(X), result.labels).explained_shares
    assert_allclose(metrics.profile(X, result).explained_shares, expected)
