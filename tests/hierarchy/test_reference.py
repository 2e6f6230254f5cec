"""What an Agglomeration stores, and how it predicts from that."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import fastclust as fc
from fastclust.hierarchy import METHODS


def make_rows(row_count=60, seed=0):
    return np.random.default_rng(seed).uniform(1, 100, (row_count, 4))


def compute_linkage_distances(new_rows, members, method, metric):
    if method in ("ward", "centroid"):
        factor = np.sqrt(2 * len(members) / (len(members) + 1)) if method == "ward" else 1
        return factor * cdist(new_rows, [members.mean(axis=0)])[:, 0]
    reduce = {"single": np.min, "complete": np.max, "average": np.mean}[method]
    return reduce(cdist(new_rows, members, metric), axis=1)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("exponent", [0, 400])
@pytest.mark.parametrize(
    ("method", "metric", "threshold", "degree"),
    [
        ("single", "euclidean", 25, 1),
        ("complete", "cosine", 0.03, 0),
        ("average", "cosine", 0.03, 0),
        ("average", "sqeuclidean", 1200, 2),
        ("centroid", "euclidean", 30, 1),
        ("ward", "euclidean", 35, 1),
    ],
)
def test_predict_rejects_rows_beyond_threshold(
    method, metric, threshold, degree, exponent, convert
):
    X, new_rows, unit = make_rows(), make_rows(200, seed=1), 2.0**exponent
    result = fc.agglomerate(
        convert(X * unit), None, method, metric, distance_threshold=threshold * unit**degree
    )
    clusters = [X[result.labels == label] for label in range(result.n_clusters)]
    distances = np.array([compute_linkage_distances(new_rows, c, method, metric) for c in clusters])
    expected = np.where(distances.min(axis=0) < threshold, distances.argmin(axis=0), -1)
    assert 10 < np.count_nonzero(expected < 0) < 190
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(new_rows * unit), expected)


def test_predict_rejects_rows_at_threshold_and_at_overflow():
    result = fc.agglomerate([[0.0], [1.0]], None, "single", distance_threshold=2)
    assert result.predict([[2.5], [3.0], [1e300]]).tolist() == [0, -1, -1]


@pytest.mark.parametrize(
    ("convert", "dtype"),
    [
        *((np.asarray, dtype) for dtype in ("float16", "float32", "uint8", "int32")),
        (csr_array, "float32"),
        (pd.DataFrame, "int16"),
    ],
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_stored_rows_keep_their_dtype(convert, dtype, metric, tmp_path):
    X = make_rows().astype(dtype)
    fc.save(fc.agglomerate(convert(X), 5, "complete", metric), tmp_path / "model.npz")
    result = fc.load(tmp_path / "model.npz")
    assert result._reference["rows"].dtype == dtype
    assert "X" not in result._reference
    expected = fc.agglomerate(X.astype(float), 5, "complete", metric).predict(make_rows(seed=1))
    assert_array_equal(result.predict(make_rows(seed=1)), expected)


@pytest.mark.parametrize(
    ("method", "n_clusters", "row_count"), [("single", 1, 3), ("ward", 2, 1), ("ward", 1, 0)]
)
def test_repr_counts_stored_rows(method, n_clusters, row_count):
    result = fc.agglomerate([[0.0], [1.0], [9.0]], n_clusters, method)
    assert result._holds_rows == (row_count > 0)
    for text in (repr(result), result._repr_html_()):
        assert f"holds {row_count} of the training rows" in text or not row_count
        assert ("holds" in text) == (row_count > 0)


@pytest.mark.parametrize("method", [*METHODS, "flexible"])
@pytest.mark.parametrize("stop", [{"n_clusters": 1}, {"distance_threshold": 0.5}])
@pytest.mark.parametrize("options", [{}, {"scale": "zscore"}, {"allow_missing": True}])
def test_agglomerate_accepts_one_row(method, stop, options):
    result = fc.agglomerate([[0.6, 0.8]], method=method, **stop, **options)
    assert (result.labels.tolist(), result.merges.shape) == ([0], (0, 4))
    assert result.predict([[0.6, 0.8]]).tolist() == [0]
    assert result.representatives([[0.6, 0.8]], 2).tolist() == [[0, 1]]


def test_linkage_rejects_one_row():
    with pytest.raises(ValueError, match="only one row"):
        fc.hierarchy.linkage([[0.6, 0.8]])
