"""Plots of fitted results, of missing values and of years."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore

import fastclust as fc

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(60, 4)) + 3 * np.eye(4)[np.arange(60) % 3]) * [1, 10, 100, 1000]
INCOMPLETE = np.where(np.arange(240).reshape(60, 4) % 13 == 0, np.nan, X)
TABLE = pd.DataFrame(INCOMPLETE, columns=list("abcd")).assign(color=RNG.choice(list("rgb"), 60))
each_fit = pytest.mark.parametrize(
    ("rows", "options"),
    [
        (TABLE, {"scale": "zscore", "allow_missing": True}),
        (TABLE, {"metric": "gower"}),
        (X, {"metric": "cosine"}),
        (squareform(pdist(X, "cityblock")), {"metric": "precomputed"}),
    ],
)


def get_points(rows, labels, **options):
    ax = fc.plot.clusters(rows, labels, ax=Figure().subplots(), **options)
    return np.asarray(ax.collections[0].get_offsets())


@each_fit
def test_silhouette_plot_uses_fitted_settings(rows, options):
    result = fc.kmedoids(rows, 3, rng=0, **options)
    ax = fc.plot.silhouette(rows, result, ax=Figure().subplots())
    expected = fc.metrics.silhouette_score(rows, result.labels, **options)
    assert_allclose(ax.lines[0].get_xdata()[0], expected)


@each_fit
def test_clusters_plot_uses_fitted_settings(rows, options):
    result = fc.kmedoids(rows, 3, rng=0, **options)
    assert_allclose(get_points(rows, result), get_points(rows, result.labels, **options))


@each_fit
def test_clusters_plot_draws_embedding_unchanged(rows, options):
    result = fc.kmedoids(rows, 3, rng=0, **options)
    assert_array_equal(get_points(X[:, :2], result), get_points(X[:, :2], result.labels))


def test_clusters_plot_counts_missing_features_after_gower_fit():
    result = fc.kmedoids(TABLE, 3, metric="gower", rng=0)
    assert len(get_points(TABLE, result, features=["a", "b"])) == len(TABLE[["a", "b"]].dropna())


def test_principal_coordinates_preserve_planar_distances():
    rows, labels = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 2
    points = get_points(pdist(rows), labels, metric="precomputed")
    assert_allclose(pdist(points), pdist(get_points(rows, labels)), atol=1e-9)


def test_principal_coordinates_under_cosine_match_normalized_rows():
    unit, labels = X / np.linalg.norm(X, axis=1, keepdims=True), np.arange(60) % 3
    points = get_points(X, labels, metric="cosine")
    assert_allclose(2**0.5 * pdist(points), pdist(get_points(unit, labels)), atol=1e-9)


@pytest.mark.parametrize(("standardize", "axis"), [(None, None), ("columns", 0), ("rows", 1)])
def test_heatmap_leaves_missing_cells_blank(standardize, axis):
    with pytest.raises(ValueError, match="allow_missing=True"):
        fc.plot.heatmap(INCOMPLETE, standardize=standardize, ax=Figure().subplots())
    ax = fc.plot.heatmap(
        INCOMPLETE, 3, standardize=standardize, allow_missing=True, ax=Figure().subplots()
    )
    values = zscore(INCOMPLETE, axis, nan_policy="omit") if standardize else INCOMPLETE
    trees = (fc.linkage(part, "ward", allow_missing=True) for part in (values, values.T))
    expected = values[np.ix_(*map(fc.hierarchy.leaves_list, trees))]
    (image,) = ax.images
    assert_allclose(image.get_array().filled(np.nan), expected)
    assert_array_equal(image.to_rgba(image.get_array())[..., 3] == 0, np.isnan(expected))


def test_profile_plot_has_no_separator_in_years():
    table = pd.DataFrame({"year": [1997, 1999, 2003, 2005], "price": [1e4, 3e4, 5e4, 7e4]})
    ax = fc.plot.profile(fc.metrics.profile(table, [0, 0, 1, 1]), ax=Figure().subplots())
    assert {text.get_text() for text in ax.texts} == {"1998", "2004", "20,000", "60,000"}


def test_heatmap_color_bar_has_no_separator_in_years():
    ax = fc.plot.heatmap([[1990, 2000], [2010, 2020]], ax=Figure().subplots())
    assert "2000" in [label.get_text() for bar in ax.child_axes for label in bar.get_yticklabels()]
