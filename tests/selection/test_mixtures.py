from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import fastclust as fc
from fastclust import plot

OPTIONS = {"method": "gaussian_mixture", "rng": 0}
TRUTH = np.arange(300) % 2
FACTORS = {
    "full": [[[2, 2], [0, 0.5]], [[2, -2], [0, 0.5]]],
    "tied": [[[2, 2], [0, 0.5]]] * 2,
    "diag": [np.diag([3, 0.5]), np.diag([0.5, 3])],
    "spherical": [np.eye(2), 3 * np.eye(2)],
}


def make_rows(covariance_type):
    noise = np.random.default_rng(0).normal(size=(len(TRUTH), 1, 2))
    return (noise @ np.array(FACTORS[covariance_type])[TRUTH])[:, 0] + TRUTH[:, None] * [30, 0]


@pytest.mark.parametrize("covariance_type", FACTORS)
def test_choose_k_recovers_count_and_covariance_type(covariance_type):
    choice = fc.choose_k(make_rows(covariance_type), 3, **OPTIONS)
    assert (choice.k, choice.model.covariance_type) == (2, covariance_type)
    assert fc.partition_distance(choice.labels, TRUTH) == 0
    assert choice.model.bic == pytest.approx(choice.table["bic"].min())
    assert choice.model.icl == pytest.approx(choice.table[f"icl_{covariance_type}"][1])


def test_bic_matches_mclust_on_iris_with_any_executor():
    choice = fc.choose_k(load_iris().data, 3, **OPTIONS)
    assert_allclose(choice.table["bic_full"], [829.98, 574.02, 580.84], atol=0.05)  # its "VVV"
    assert (choice.votes, choice.runner_up) == ({"bic": 2, "icl": 2}, 3)
    with ThreadPoolExecutor(1) as executor:
        assert repr(fc.choose_k(load_iris().data, 3, executor=executor, **OPTIONS)) == repr(choice)


def test_model_takes_raw_rows_with_scale_and_missing_values():
    table = pd.DataFrame(make_rows("full") * [1000, 1], columns=["x", "y"])
    table.loc[::9, "y"] = np.nan
    choice = fc.choose_k(table, 3, scale="zscore", allow_missing=True, **OPTIONS)
    assert_allclose(np.sort(choice.model.means[:, 0]), [0, 30_000], atol=500)
    assert_array_equal(choice.predict(table), choice.labels)
    assert choice.model.bic == pytest.approx(choice.table["bic"].min())


def test_component_of_duplicate_rows_is_not_chosen():
    X = np.vstack([np.random.default_rng(0).normal(size=(100, 2)), [[6, 6]] * 3])
    table = fc.choose_k(X, 2, **OPTIONS).table
    is_degenerate = [np.isnan(table[f"bic_{name}"][1]) for name in FACTORS]
    assert is_degenerate == [True, False, True, True]


def test_constant_column_does_not_make_fits_degenerate():
    choice = fc.choose_k(np.c_[make_rows("full"), np.full(300, 0.1)], 3, **OPTIONS)
    assert (choice.k, choice.model.covariance_type) == (2, "full")


def test_plot_has_one_line_per_covariance_type():
    choice = fc.choose_k(make_rows("tied"), 3, **OPTIONS)
    panels = plot.choose_k(choice, ax=Figure().subplots()).child_axes
    for panel, name in zip(panels, ["bic", "icl"], strict=True):
        for line in panel.lines[:4]:
            assert_array_equal(line.get_ydata(), choice.table[f"{name}_{line.get_label()}"])


def test_stability_refits_with_covariance_type_of_result():
    noise = np.random.default_rng(0).normal(size=(300, 2))
    X = noise * np.where(TRUTH, 10, 0.3)[:, None]  # concentric, which k-means cannot separate
    assert fc.stability(X, 2, n_runs=4, **OPTIONS).cluster_stability.min() > 0.9
    spherical = fc.gaussian_mixture(X, 2, "spherical", rng=0)
    assert fc.stability(X, 2, labels=spherical, n_runs=4, rng=0).cluster_stability.min() > 0.9
    tied = fc.gaussian_mixture(X, 2, "tied", rng=0)
    study = fc.stability(X, 2, labels=tied, n_runs=4, rng=0)
    assert max(fc.metrics.adjusted_rand_score(TRUTH, labels) for labels in study.results) < 0.5
