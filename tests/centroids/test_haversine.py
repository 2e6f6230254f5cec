"""k-means on latitudes and longitudes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import haversine_distances

import fastclust as fc

ANGLES = np.random.default_rng(0).uniform([-1.5, -np.pi], [1.5, np.pi], (300, 2))
FRAME = pd.DataFrame({"lon": ANGLES[:, 1], "lat": ANGLES[:, 0]})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_result_methods_use_haversine_distance(dtype):
    X, weights = ANGLES.astype(dtype), np.arange(300) % 3 + 1
    result = fc.kmeans(X, 5, metric="haversine", sample_weight=weights, rng=0)

    expected = haversine_distances(X.astype(float), result.centers)
    nearest = expected.min(axis=1)
    assert_array_equal(result.labels, expected.argmin(axis=1))
    assert_array_equal(result.predict(X), result.labels)
    assert_allclose(result.transform(X), expected)
    assert_allclose(result.nearest(X, 2)[1], np.sort(expected)[:, :2])
    assert_allclose(result.inertia, weights @ (2 * np.sin(nearest / 2)) ** 2)
    assert_allclose(result.score_outliers(X), nearest)
    assert_array_equal(result.representatives(X)[:, 0], expected.argmin(axis=0))


def test_center_crosses_antimeridian():
    result = fc.kmeans(np.radians([[0, 178], [0, -176]]), 1, metric="haversine")
    assert_allclose(np.degrees(result.centers), [[0, -179]])


def test_named_columns_keep_their_order():
    expected = fc.kmeans(ANGLES, 4, ANGLES[:4], metric="haversine")
    result = fc.kmeans(FRAME, 4, FRAME.to_numpy()[:4], metric="haversine")

    assert result.columns == ("lon", "lat")
    assert_array_equal(result.centers[:, ::-1], expected.centers)
    for model in (result, fc.KMeansResult.from_centers(result.to_frame(), "haversine")):
        for X in (FRAME, FRAME[["lat", "lon"]], FRAME.to_numpy()):
            assert_array_equal(model.predict(X), expected.labels)
    score = silhouette_score(ANGLES, result.labels, metric="haversine")
    assert_allclose(fc.metrics.silhouette_score(FRAME, result), score)


def test_weight_limits_hold():
    weights = np.arange(300) % 7 + 0.5
    limit = weights.sum() / 3.98
    result = fc.kmeans(FRAME, 4, metric="haversine", sample_weight=weights, weight_max=limit, rng=0)
    assert np.bincount(result.labels, weights).max() <= limit


def test_size_limits_hold():
    result = fc.kmeans(FRAME, 4, metric="haversine", size_max=75, rng=0)
    assert result.sizes.tolist() == [75] * 4
    assert np.bincount(result.predict(FRAME[:40], size_max=10)).tolist() == [10] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.degrees(ANGLES)}, r"np.radians\(X\)"),
        ({"init": np.degrees(ANGLES[:2])}, r"np.radians\(init\)"),
        ({"X": np.ones((9, 3))}, "takes two"),
        ({"X": np.full((9, 2), np.nan)}, "NaN"),
        ({"scale": "zscore"}, "Leave out scale"),
        ({"allow_missing": True}, "lack a coordinate"),
        ({"algorithm": "macqueen"}, "metric='haversine'"),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises(ValueError, match=message):
        fc.kmeans(**{"X": ANGLES, "n_clusters": 2, "metric": "haversine"} | arguments)
