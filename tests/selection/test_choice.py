import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans

import fastclust as fc
from fastclust.selection.clusterings.methods import METHODS

FAST_OPTIONS = {"ks": 4, "rng": 0, "n_references": 2, "n_subsamples": 1}
SCALED = {"scale": "zscore", "allow_missing": True}
TRUTH = np.repeat(np.arange(3), 20)
ROWS = 14 * np.eye(3, 4)[TRUTH] + 3 + np.random.default_rng(0).normal(size=(60, 4))
FRAME = pd.DataFrame(ROWS, columns=list("wxyz"))
TABLE = FRAME.assign(w=1000 * FRAME["w"].mask(FRAME.index == 7), town=np.array(list("abc"))[TRUTH])
CASES = [
    *(pytest.param(FRAME, {"method": name}, id=name) for name in METHODS),
    *(
        pytest.param(TABLE, SCALED | {"method": name}, id=f"scaled {name}")
        for name in ("kmeans", "kmedians", "kmedoids", "ward", "average", "divisive")
    ),
    *(
        pytest.param(TABLE, {"metric": "gower", "method": name}, id=f"gower {name}")
        for name in ("kmedoids", "average", "divisive")
    ),
    pytest.param(FRAME, {"metric": "cosine", "scale": "zscore"}, id="scaled cosine"),
]


def save_and_load(model, directory):
    fc.save(model, directory / "model.npz")
    return fc.load(directory / "model.npz")


@pytest.mark.parametrize(("X", "options"), CASES)
def test_saved_choice_and_its_model_predict_raw_rows(X, options, tmp_path):
    choice = fc.choose_k(X, **FAST_OPTIONS, **options)
    loaded = save_and_load(choice, tmp_path)
    assert fc.partition_distance(choice.labels, TRUTH) == 0
    assert repr(loaded) == repr(choice)
    assert loaded.to_frame().equals(choice.to_frame())
    for model in loaded, loaded.model, choice.model:
        assert_array_equal(model.labels, choice.labels)
        assert_array_equal(model.predict(X), choice.labels)
        with pytest.raises(ValueError, match=r"(?i)column"):
            model.predict(X.rename(columns={"x": "other"}))


def test_model_has_centers_in_original_units():
    choice = fc.choose_k(FRAME, scale="zscore", **FAST_OPTIONS)
    assert_allclose(choice.model.to_frame(), FRAME.groupby(choice.labels).mean())
    model = fc.choose_k(TABLE, metric="gower", **FAST_OPTIONS).model
    assert model.to_frame()["town"].tolist() == TABLE["town"][model.medoids].tolist()


@pytest.mark.parametrize("method", [*METHODS, lambda X, k: KMeans(k, random_state=0).fit(X)])
def test_model_has_one_cluster_and_no_rows_without_evidence(method, tmp_path):
    X = np.random.default_rng(1).normal(size=(200, 6))
    choice = save_and_load(fc.choose_k(X, method=method, **FAST_OPTIONS), tmp_path)
    assert choice.k == 1
    assert_array_equal(choice.model.labels, np.zeros(200))
    assert_array_equal(choice.model.predict(X), np.zeros(200))
    assert X[100].tobytes() not in pickle.dumps(choice)
    assert "holds" not in repr(choice)


@pytest.mark.parametrize("method", ["kmedoids", "average", "divisive"])
def test_choice_from_distances_saves_its_model(method, tmp_path):
    choice = save_and_load(fc.choose_k(pdist(ROWS), method=method, **FAST_OPTIONS), tmp_path)
    assert fc.partition_distance(choice.model, TRUTH) == 0
    with pytest.raises(ValueError, match="came from distances"):
        choice.predict(ROWS)


def test_save_rejects_third_party_model(tmp_path):
    choice = fc.choose_k(ROWS, method=lambda X, k: KMeans(k, random_state=0).fit(X), **FAST_OPTIONS)
    assert isinstance(choice.model, KMeans)
    with pytest.raises(TypeError, match=r"(?s)KMeans.*pickle the model"):
        fc.save(choice, tmp_path / "model.npz")


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    ("method", "holds_rows"),
    [("kmeans", False), ("kmedoids", False), ("ward", False), ("single", True), ("divisive", True)],
)
def test_choice_holds_rows_only_for_predict_and_in_their_dtype(method, holds_rows, dtype):
    noise = np.random.default_rng(0).uniform(0, 20, size=(150, 200))
    X = (noise + 100 * (np.arange(150) % 2)[:, None]).astype(dtype)
    choice = fc.choose_k(X, method=method, **FAST_OPTIONS)
    assert choice.k == 2
    assert len(pickle.dumps(choice)) // X.nbytes == holds_rows
    assert ("holds the clustered rows" in repr(choice)) == holds_rows
    assert_array_equal(pickle.loads(pickle.dumps(choice)).predict(X), choice.labels)


@pytest.mark.parametrize("result_class", [fc.KChoice, fc.MeansTest, fc.Stability])
def test_to_frame_has_its_own_docstring(result_class):
    assert "fc.scaling(" not in result_class.to_frame.__doc__


@pytest.mark.parametrize("method", ["kmedoids", "average", "divisive"])
def test_choose_k_reads_haversine_columns_by_name(method):
    longitudes = 2 + 0.3 * TRUTH + ROWS[:, 3] / 100  # beyond the range of a latitude
    table = pd.DataFrame({"lon": longitudes, "lat": 1 + ROWS[::-1, 3] / 100})
    choice = fc.choose_k(table, method=method, metric="haversine", **FAST_OPTIONS)
    assert fc.partition_distance(choice.labels, TRUTH) == 0
    for X in table, table.to_numpy(), table[["lat", "lon"]]:
        assert_array_equal(choice.predict(X), choice.labels)
    assert fc.stability(table, 3, labels=choice, n_runs=2, rng=0).verdicts == ["stable"] * 3
