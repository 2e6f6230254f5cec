"""Studies of weighted rows, and of more rows than they cluster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

import fastclust as fc
from fastclust.selection.clusterings import methods

TRUTH = np.repeat(np.arange(3), 100)
ROWS = 14 * np.eye(3, 4)[TRUTH] + 3 + np.random.default_rng(0).normal(size=(300, 4))
TABLE = pd.DataFrame(ROWS, columns=list("wxyz")).assign(town=np.array(list("abc"))[TRUTH])
TABLE.loc[::17, "z"] = np.nan
FAST_OPTIONS = {"rng": 0, "n_references": 2, "n_subsamples": 1}
SCALED = {"scale": "zscore", "allow_missing": True}
CASES = [
    *((ROWS, {"method": name}) for name in ("kmedians", "minibatch", "bisecting", "divisive")),
    *((TABLE, SCALED | {"method": name}) for name in ("kmeans", "kmedoids", "average")),
    *((TABLE, {"metric": "gower", "method": name}) for name in ("kmedoids", "average")),
    *(
        (squareform(pdist(ROWS)), {"metric": "precomputed", "method": name})
        for name in ("kmedoids", "ward")
    ),
    (ROWS, {"method": "gaussian_mixture", "scale": "zscore"}),
    (ROWS, {"metric": "cosine"}),
]


@pytest.fixture
def small_samples(monkeypatch):
    for name in "_MAX_LINEAR_ROWS", "_MAX_QUADRATIC_ROWS":
        monkeypatch.setattr(methods, name, 90)
    monkeypatch.setattr(methods, "_MIN_CLUSTER_ROWS", 1)


@pytest.mark.parametrize(("X", "options"), CASES)
def test_studies_of_a_sample_label_every_row(X, options, small_samples, tmp_path):
    choice = fc.choose_k(X, 4, **FAST_OPTIONS, **options)
    study = fc.stability(X, 3, n_runs=2, rng=0, **options)
    for result in choice, study:
        fc.save(result, tmp_path / "result.npz")
        assert "sample of 90 rows. All 300" in repr(fc.load(tmp_path / "result.npz"))
        assert fc.partition_distance(result.labels, TRUTH) == 0
    assert_array_equal(choice.model.labels, choice.labels)
    if options.get("metric") != "precomputed":
        assert_array_equal(choice.predict(X), choice.labels)
    assert study.to_frame("cluster")["size"].tolist() == [100] * 3
    assert study.verdicts == ["stable"] * 3
    assert_array_equal(study.consensus, study.labels)
    assert_array_equal(np.flatnonzero(np.isfinite(study.row_instability)), study.sample)


def test_function_receives_all_rows(small_samples):
    assert fc.stability(ROWS, 3, lambda X, k: fc.dbscan(X, 4), n_runs=2, rng=0).sample is None


def test_stability_restricts_start_to_the_sample(small_samples):
    study = fc.stability(ROWS, 3, start=TRUTH, n_runs=4, rng=0)
    assert (study.results.shape[1], len(study.labels)) == (90, 300)


def test_integer_weights_equal_repeated_rows():
    weights = np.random.default_rng(0).integers(4, size=300)
    repeated = ROWS.repeat(weights, axis=0)
    actual = fc.choose_k(ROWS, 5, scale="zscore", sample_weight=weights, **FAST_OPTIONS)
    expected = fc.choose_k(repeated, 5, scale="zscore", **FAST_OPTIONS)
    assert_allclose(actual.table["silhouette"], expected.table["silhouette"])
    assert_allclose(actual.model.centers, expected.model.centers)
    assert_array_equal(actual.labels.repeat(weights), expected.labels)
    study = fc.stability(
        ROWS, 4, labels=np.arange(300) // 75, sample_weight=weights, n_runs=3, rng=0
    )
    labels = study.labels.repeat(weights)
    assert_allclose(
        study.overlaps, fc.stability(repeated, 4, labels=labels, n_runs=3, rng=0).overlaps
    )


@pytest.mark.parametrize("method", ["kmeans", "ward", lambda X, k: fc.kmeans(X, k, rng=0)])
def test_relative_weights_exclude_rows_of_weight_zero(method):
    choice = fc.choose_k(ROWS, 4, method, sample_weight=(TRUTH < 2) / 200, **FAST_OPTIONS)
    assert choice.k == 2
    assert_array_equal(choice.sample, np.arange(200))
    assert_array_equal(choice.predict(ROWS), choice.labels)


@pytest.mark.parametrize("absent_label", range(4))
def test_stability_keeps_cluster_order_if_one_is_not_sampled(absent_label):
    labels, weights = TRUTH + (absent_label <= TRUTH), np.ones(len(TRUTH))
    labels[0], weights[0] = absent_label, 0
    study = fc.stability(
        ROWS,
        4,
        lambda X, k: X.argmax(axis=1),
        labels=labels,
        sample_weight=weights,
        n_runs=2,
        rng=0,
    )
    assert_array_equal(study.cluster_stability, np.arange(4) != absent_label)


@pytest.mark.parametrize("method", ["kmeans", "kmedians", "kmedoids", "ward"])
def test_studies_accept_weights_whose_sum_overflows(method, small_samples):
    weights = np.full(len(ROWS), 1e307)
    choice = fc.choose_k(ROWS, 4, method, sample_weight=weights, **FAST_OPTIONS)
    study = fc.stability(ROWS, 3, method, sample_weight=weights, n_runs=2, rng=0)
    assert fc.partition_distance(choice.labels, TRUTH) == 0
    assert fc.partition_distance(study.labels, TRUTH) == 0
