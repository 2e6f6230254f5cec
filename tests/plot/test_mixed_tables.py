"""Plots of tables with categories and missing values."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from fastclust import metrics, plot
from tests.oracles.tables import compute_scaled_features
from tests.selection.test_real_tables import (
    SCALED,
    TRUTH,
    each_library,
    make_mixed_columns,
    make_rows_and_distances,
)


def draw_plot(plot_function, *arguments, **options):
    return plot_function(*arguments, ax=Figure().subplots(), **options)


@each_library
def test_clusters_projects_scaled_table_by_pca(library):
    columns = make_mixed_columns()
    rows = pd.DataFrame(compute_scaled_features(columns, "zscore"))
    expected = PCA(2).fit_transform(rows.fillna(rows.mean()))
    points = (
        draw_plot(plot.clusters, library(columns), TRUTH, **SCALED).collections[0].get_offsets()
    )
    assert_allclose(np.sort(pdist(points)), np.sort(pdist(expected)), atol=1e-9)


@each_library
def test_clusters_counts_rows_with_missing_feature(library):
    columns, features = make_mixed_columns(), ["age", "grams"]
    ax = draw_plot(plot.clusters, library(columns), TRUTH, features=features, **SCALED)
    expected = pd.DataFrame(columns)[features].dropna().to_numpy()
    assert sorted(ax.collections[0].get_offsets().tolist()) == sorted(expected.tolist())
    assert (
        ax.get_title("left") == f"rows with missing values, not drawn: {len(TRUTH) - len(expected)}"
    )
    with pytest.raises(ValueError, match="allow_missing"):
        draw_plot(plot.clusters, library(columns), TRUTH, features=features)
    with pytest.raises(ValueError, match="'town' holds categories"):
        draw_plot(plot.clusters, library(columns), TRUTH, features=["age", "town"])


@each_library
def test_silhouette_supports_gower(library):
    columns, distances = make_mixed_columns(), make_rows_and_distances()[1]
    subset = library({name: cells[::3] for name, cells in columns.items()})
    ax = draw_plot(plot.silhouette, subset, TRUTH[::3], metric="gower")
    expected = silhouette_score(distances, TRUTH[::3], metric="precomputed")
    assert ax.lines[0].get_xdata()[0] == pytest.approx(expected)
    ax = draw_plot(plot.silhouette, library(columns), TRUTH, sample_size=30, **SCALED)
    assert sum(len(bar.get_data().values) for bar in ax.patches) == 30


def test_profile_shows_fractions_and_missing_values():
    table = pd.DataFrame(make_mixed_columns(0))
    table.loc[TRUTH == 0, "age"] = None
    ax = draw_plot(plot.profile, metrics.profile(table, TRUTH))
    assert {"town=Ely", "age (33% missing)"} <= {tick.get_text() for tick in ax.get_yticklabels()}
    assert {"100%", "0%", "no values"} <= {text.get_text() for text in ax.texts}
