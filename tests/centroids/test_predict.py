"""Prediction follows edits of the centers, and is identical for every input container."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust._core import serializable


def make_model(kind, centers):
    """Return a model with these centers, and the array in which it exposes them."""
    if kind == "estimator":
        model = fc.KMeans(len(centers), init=centers).fit(centers)
        return model, model.cluster_centers_
    if kind == "stream":
        model = fc.KMeansStream(len(centers), centers).partial_fit(centers)
    else:
        model = fc.KMeansResult.from_centers(centers)
    return model, model.centers


@pytest.mark.parametrize("kind", ["result", "stream", "estimator"])
@pytest.mark.parametrize("center_count", [20, 600])
@pytest.mark.parametrize("row_count", [1, 2, 40])
def test_predict_follows_edits_of_centers(kind, center_count, row_count):
    rng = np.random.default_rng(0)
    model, centers = make_model(kind, rng.normal(size=(center_count, 128)))
    X, view, size = rng.normal(size=(row_count, 128)), centers[5], len(pickle.dumps(model))
    assert model.predict(X)[0] != 5
    assert centers.flags.writeable
    assert len(pickle.dumps(model)) == size
    view[:] = X[0] + 0.01
    assert model.predict(X)[0] == 5
    centers[3] = X[0]
    assert model.predict(X)[0] == 3
    centers[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X)


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, np.float32, np.ndarray.tolist])
def test_predict_follows_assigned_cluster_centers(convert):
    X = np.random.default_rng(0).normal(size=(30, 4))
    model, centers = make_model("estimator", X)
    model.predict(X[:1])
    model.cluster_centers_ = convert(centers[::-1])
    assert model.predict(X[:1]).tolist() == [29]


def test_format_1_centers_are_writable_after_loading(monkeypatch):
    monkeypatch.setattr(serializable, "FORMAT", 1)
    model = fc.KMeansResult.from_centers(np.eye(3))
    model.centers.flags.writeable = False
    assert pickle.loads(pickle.dumps(model, 5)).centers.flags.writeable


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("shape", "density"), [((40, 5), 1), ((257, 33), 1), ((140, 1003), 0.02)])
def test_nearest_breaks_rounding_ties_identically_for_all_containers(metric, dtype, shape, density):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=shape).round(1) * (rng.random(shape) < density)
    model = fc.KMeansResult.from_centers(centers.astype(dtype), metric)
    X = model.centers[rng.integers(shape[0], size=(2, 60))].mean(axis=0)
    labels, distances = model.nearest(X, 3)
    containers = [X, da.from_array(X, (25, -1))] + [sparse.csr_array(X)] * (metric != "cityblock")
    for container in containers:
        assert_array_equal(model.predict(container), labels[:, 0])
        assert_array_equal(model.nearest(container)[0], labels[:, :1])
        assert_array_equal(model.nearest(container, shape[0])[0][:, :3], labels)
    assert_array_equal([model.predict(row)[0] for row in X[:, None]], labels[:, 0])
    single = [model.nearest(row, 3) for row in X[:, None]]
    assert_array_equal([part[0][0] for part in single], labels)
    assert_array_equal([part[1][0] for part in single], distances, strict=True)


@pytest.mark.parametrize(
    ("dtype", "factor"), [("f4", 1e-30), ("f4", 1e30), ("f8", 1e-200), ("f8", 1e200)]
)
def test_nearest_of_one_row_handles_extreme_magnitudes(dtype, factor):
    rng = np.random.default_rng(0)
    centers, row = rng.normal(size=(1100, 128)), rng.normal(size=(1, 128))
    expected = fc.KMeansResult.from_centers(centers).nearest(row, 2)
    model = fc.KMeansResult.from_centers((centers * factor).astype(dtype))
    labels, distances = model.nearest((row * factor).astype(dtype), 2)
    assert_array_equal(labels, expected[0])
    assert_allclose(distances, expected[1] * factor, rtol=1e-5)
