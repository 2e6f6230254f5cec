"""Model selection on tables with categories, missing values and columns in different units."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_score

import fastclust as fc
from fastclust.selection.imputation import impute_from_neighbors
from tests.oracles import dissimilarities
from tests.oracles.tables import compute_scaled_features

each_library = pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
TRUTH = np.repeat(np.arange(3), 25)
FAST_OPTIONS = {"ks": 5, "rng": 0, "n_references": 2, "n_subsamples": 1}
SCALED = {"scale": "zscore", "allow_missing": True}
GOWER = {"metric": "gower"}
OPTIONS = [
    SCALED,
    *(SCALED | {"method": name} for name in ("kmedians", "kmedoids", "average", "divisive")),
    GOWER,
    GOWER | {"method": "average"},
]


def make_mixed_columns(n_missing=12):
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(12 * np.eye(3)[:, [0, 1, 2, 1]][TRUTH]).T
    towns = np.array(["Ayr", "Ely", "Rye"])[TRUTH]
    columns = {"grams": 1000 * a, "meters": b / 100, "age": c, "visits": d, "town": towns}
    columns = {name: cells.tolist() for name, cells in columns.items()}
    for place, row in enumerate(rng.choice(len(TRUTH), n_missing, replace=False)):
        list(columns.values())[place % 5][row] = None
    return columns


@cache
def make_rows_and_distances():
    table = pd.DataFrame(make_mixed_columns())[::3]
    return table, squareform(dissimilarities.compute_gower(table))


@each_library
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_choose_k_finds_clusters_and_predicts_raw_rows(library, options):
    table = library(make_mixed_columns())
    choice = pickle.loads(pickle.dumps(fc.choose_k(table, **FAST_OPTIONS, **options)))
    assert fc.partition_distance(choice.labels, TRUTH) == 0
    assert_array_equal(choice.predict(table), choice.labels)
    later = {"grams": [0.0], "meters": [0.12], "age": [np.nan], "visits": [12.0], "town": ["Hay"]}
    assert choice.predict(library(later)).tolist() == [choice.labels[30]]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_choice_checks_columns(options):
    table = pd.DataFrame(make_mixed_columns())
    choice = fc.choose_k(table, **FAST_OPTIONS, **options)
    with pytest.raises(ValueError, match="town"):
        choice.predict(table.rename(columns={"town": "city"}))


@pytest.mark.parametrize("scale", ["zscore", "range", "robust"])
def test_choose_k_scores_match_naive_scaling(scale):
    columns = make_mixed_columns(0)
    rows = compute_scaled_features(columns, scale)
    actual = fc.choose_k(pd.DataFrame(columns), method="ward", scale=scale, **FAST_OPTIONS)
    expected = fc.choose_k(rows, method="ward", **FAST_OPTIONS)
    for name in ("within_scatter", "silhouette", "elbow", "stability"):
        assert_allclose(actual.table[name], expected.table[name], err_msg=name)


def test_choose_k_gower_matches_naive_distances():
    table, distances = make_rows_and_distances()
    actual = fc.choose_k(table, **GOWER, **FAST_OPTIONS)
    expected = fc.choose_k(distances, method="kmedoids", metric="precomputed", **FAST_OPTIONS)
    assert_allclose(actual.table["elbow"], expected.table["elbow"])
    score = silhouette_score(distances, TRUTH[::3], metric="precomputed")
    assert actual.table["silhouette"][1] == pytest.approx(score)


def test_choose_k_weights_missing_category_once():
    table = pd.DataFrame(make_mixed_columns(60))
    actual = fc.choose_k(table, method="average", **SCALED, **FAST_OPTIONS | {"ks": 12})
    for k, score in zip(range(2, 13), actual.table["silhouette"], strict=True):
        fit = fc.agglomerate(table, k, "average", **SCALED)
        assert score == pytest.approx(fc.metrics.silhouette_score(table, fit, **SCALED))


def test_allow_missing_does_not_affect_complete_data():
    X = compute_scaled_features(make_mixed_columns(0), "zscore")
    actual, expected = (
        fc.choose_k(X, allow_missing=flag, **FAST_OPTIONS) for flag in (True, False)
    )
    assert actual.to_frame().equals(expected.to_frame())
    assert_array_equal(actual.predict(np.where(np.arange(7), X, np.nan)), actual.labels)


@pytest.mark.parametrize("fraction", [0.1, 0.3])
def test_choose_k_returns_one_for_incomplete_unimodal_data(fraction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    X[:, 1:][rng.random((400, 3)) < fraction] = np.nan
    assert fc.choose_k(X, allow_missing=True, rng=0, n_subsamples=1).k == 1


def test_imputation_copies_from_nearest_donor():
    X = np.random.default_rng(0).normal(size=(50, 3))
    X[:10, 2] = np.nan
    nearest = [min(X[10:], key=lambda other: np.linalg.norm((other - row)[:2])) for row in X[:10]]
    assert_array_equal(impute_from_neighbors(X)[:10, 2], np.array(nearest)[:, 2])


@each_library
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_stability_rates_table_clusters_stable(library, options):
    study = fc.stability(library(make_mixed_columns()), 3, n_runs=4, rng=0, **options)
    assert fc.partition_distance(study.labels, TRUTH) == 0
    assert study.cluster_stability.min() > 0.95


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_stability_does_not_depend_on_executor(options):
    table, options = pd.DataFrame(make_mixed_columns(60)), options | {"n_runs": 4, "rng": 0}
    with ThreadPoolExecutor(1) as executor:
        actual = fc.stability(table, 7, executor=executor, **options)
    assert_array_equal(actual.results, fc.stability(table, 7, **options).results)


@pytest.mark.parametrize("method", ["kmedoids", "average"])
@pytest.mark.parametrize("options", [SCALED, GOWER], ids=str)
def test_mostly_missing_row_does_not_attract_other_rows(method, options):
    table = pd.DataFrame(make_mixed_columns(0)).assign(town="Ayr")
    table.iloc[0, :4] = None
    choice = fc.choose_k(table, method=method, **FAST_OPTIONS, **options)
    assert fc.partition_distance(choice.labels[1:], TRUTH[1:]) == 0
    assert_array_equal(choice.predict(table)[1:], choice.labels[1:])
    study = fc.stability(table, 3, method, labels=choice, n_runs=6, rng=0, **options)
    assert study.cluster_stability.min() > 0.9


def test_stability_gower_matches_naive_distances():
    (table, distances), options = make_rows_and_distances(), {"n_runs": 5, "rng": 0}
    actual = fc.stability(table, 5, "complete", **GOWER, **options)
    expected = fc.stability(distances, 5, "complete", metric="precomputed", **options)
    assert_allclose(actual.cluster_stability, expected.cluster_stability)
    assert actual.cluster_stability.min() < 0.9


@each_library
def test_means_test_scales_numeric_columns(library):
    columns = make_mixed_columns(0)
    del columns["town"]
    actual = fc.means_test(library(columns), TRUTH, scale="zscore", rng=0)
    expected = fc.means_test(compute_scaled_features(columns, "zscore"), TRUTH, rng=0)
    assert actual.explained_share == pytest.approx(expected.explained_share)
    assert actual.p_value == pytest.approx(expected.p_value)


def test_unsupported_table_errors_name_the_cause():
    table, whole = pd.DataFrame(make_mixed_columns()), pd.DataFrame(make_mixed_columns(0))
    for study in (fc.choose_k, fc.stability):
        with pytest.raises(ValueError, match=r"'grams'.*allow_missing"):
            study(table, 3, scale="zscore")
        with pytest.raises(ValueError, match="Leave out scale"):
            study(table, 3, scale="zscore", **GOWER)
        for method in ("kmeans", "ward"):
            with pytest.raises(ValueError, match="Use 'kmedoids'"):
                study(table, 3, method, **GOWER)
    with pytest.raises(ValueError, match="condensed distances"):
        fc.choose_k(np.arange(45.0), scale="zscore")
    with pytest.raises(ValueError, match="'town' of X holds categories"):
        fc.means_test(whole, TRUTH, scale="zscore")
    with pytest.raises(ValueError, match="'grams' of X has missing values"):
        fc.means_test(table, TRUTH, scale="zscore")
