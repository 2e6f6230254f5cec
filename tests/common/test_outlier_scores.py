"""`score_outliers` of the results that hold centers or core rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist

import fastclust as fc

RNG = np.random.default_rng(0)
# The last two rows are outliers, which get their own cluster.
X = np.vstack([RNG.normal(size=(80, 3)) + np.tile([[9], [-9]], (40, 1)), [[900, 0, 0]] * 2])


@pytest.mark.parametrize("factor", [1, 1e200])
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("fit", [fc.kmeans, fc.kmedoids])
def test_scores_ignore_centers_of_small_clusters(fit, convert, factor):
    rows = convert(X * factor)
    result = fit(rows, 3, rng=0)
    assert sorted(result.sizes) == [2, 40, 40]
    centers = csr_array(result.centers).toarray()[result.sizes == 40] / factor
    assert_allclose(result.score_outliers(rows) / factor, cdist(X, centers).min(axis=1), atol=1e-9)
    assert_array_equal(result.predict(rows), result.labels)


@pytest.mark.parametrize("metric", ["cosine", "seuclidean"])
def test_medoid_scores_use_fitted_metric(metric):
    result = fc.kmedoids(X, 3, metric, rng=0)
    expected = result.transform(X)[:, result.sizes > 2].min(axis=1)
    assert_allclose(result.score_outliers(X), expected)
    precomputed = fc.kmedoids(pdist(X, metric), 3, rng=0)
    distances = cdist(X, X, metric, **({"V": X.var(0, ddof=1)} if metric == "seuclidean" else {}))
    expected = distances[:, precomputed.medoids[precomputed.sizes > 2]].min(axis=1)
    assert_allclose(precomputed.score_outliers(distances), expected)


def test_all_centers_count_without_sizes():
    model = fc.KMeansResult.from_centers(X[:3])
    assert_allclose(model.score_outliers(X), cdist(X, X[:3]).min(axis=1))


@pytest.mark.parametrize(
    ("method", "reduce"), [("single", np.min), ("complete", np.max), ("average", np.mean)]
)
def test_agglomeration_scores_are_linkage_distances(method, reduce):
    result = fc.agglomerate(X, 3, method)
    expected = np.min([reduce(cdist(X, X[start:80:2]), axis=1) for start in (0, 1)], axis=0)
    assert_allclose(result.score_outliers(X), expected)


def test_agglomeration_of_distances_raises():
    with pytest.raises(ValueError, match="score_outliers requires features"):
        fc.agglomerate(pdist(X), 3).score_outliers(X)


def test_dbscan_scores_exceed_eps_for_noise():
    result = fc.dbscan(X, 1, 4)
    scores = result.score_outliers(X)
    assert_allclose(scores, cdist(X, X[result.core_indices]).min(axis=1))
    assert_array_equal(scores > 1, result.labels == -1)
    assert np.isposinf(fc.dbscan(X, 1, 99).score_outliers(X)).all()
