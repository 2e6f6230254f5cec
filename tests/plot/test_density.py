"""The k-distance plot, the condensed tree, and noise in the other plots."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore

import fastclust as fc
from fastclust.plot import density

RNG = np.random.default_rng(0)
BLOBS = RNG.normal(size=(90, 2)) + np.repeat([[0, 0], [12, 0], [0, 12]], 30, axis=0)
X = np.r_[BLOBS, [[40, 40], [-30, 5], [5, -30]]]
GRID = RNG.integers(8, size=(80, 2)).astype(float)  # with duplicates and ties


def draw(function, *arguments, **options):
    ax = function(*arguments, ax=Figure().subplots(), **options)
    ax.figure.draw_without_rendering()
    return ax


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def compute_naive_k_distances(distances, weights, min_samples):
    return [min(r for r in row if weights[row <= r].sum() >= min_samples) for row in distances]


@pytest.mark.parametrize("weights", [None, RNG.integers(4, size=80)])
@pytest.mark.parametrize(
    ("rows", "options", "distances"),
    [
        (GRID, {}, pdist(GRID)),
        (GRID + 1, {"metric": "cosine"}, pdist(GRID + 1, "cosine")),
        (squareform(pdist(GRID)), {"metric": "precomputed"}, pdist(GRID)),
    ],
)
def test_k_distances_match_naive_radii(rows, options, distances, weights):
    counts = np.ones(80) if weights is None else weights
    expected = compute_naive_k_distances(squareform(distances), counts, 4)
    ax = draw(fc.plot.k_distances, rows, 4, sample_weight=weights, **options)
    assert_allclose(ax.lines[0].get_ydata(), np.sort(expected), atol=1e-12)


def test_k_distances_use_scaled_columns():
    ax = draw(fc.plot.k_distances, X * [1, 1000], 2, scale="zscore")
    expected = np.sort(squareform(pdist(zscore(X))))[:, 1]
    assert_allclose(ax.lines[0].get_ydata(), np.sort(expected))


def test_marked_eps_gives_the_fraction_of_core_rows():
    fraction = len(fc.dbscan(GRID, 1, 6).core_indices) / len(GRID)
    ax = draw(fc.plot.k_distances, GRID, 6, eps=1)
    assert get_legend_texts(ax) == [f"eps = 1: {fraction:.1%} are core rows"]


def test_sampled_rows_are_measured_among_all_rows():
    ax = draw(fc.plot.k_distances, np.arange(1000.0)[:, None], 2, sample_size=20)
    assert_array_equal(ax.lines[0].get_ydata(), np.ones(20))
    assert "20 of 1,000" in ax.get_xlabel()


@pytest.mark.parametrize(
    "options", [{"min_samples": 0}, {"min_samples": 94}, {"eps": -1}, {"sample_size": 0}]
)
def test_k_distances_errors_name_the_parameter(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        draw(fc.plot.k_distances, X, **options)


def test_selected_branches_have_the_sizes_and_distances_of_their_clusters():
    result = fc.hdbscan(X, 10)
    ax, tree = draw(fc.plot.condensed_tree, result), result.condensed_tree
    assert sorted(text.get_text() for text in ax.texts) == ["0", "1", "2"]
    extents = [path.get_extents() for path in ax.collections[0].get_paths()]
    selected = np.flatnonzero(tree["label"] >= 0)
    for index in selected:
        box, cluster = extents[index], tree[index]
        expected = result.sizes[cluster["label"]], *cluster[["split_distance", "birth_distance"]]
        assert_allclose([box.width, box.y0, box.y1], expected)
    assert all(extents[i].count_overlaps([extents[j] for j in selected]) == 1 for i in selected)


@pytest.mark.parametrize(
    "rows", [np.zeros((9, 2)), GRID, GRID[:3], np.r_[GRID.repeat(3, axis=0), [[1e9, 0]]]]
)
@pytest.mark.parametrize("allow_single_cluster", [False, True])
def test_zero_distances_are_in_view(rows, allow_single_cluster):
    result = fc.hdbscan(rows, 3, allow_single_cluster=allow_single_cluster)
    ax = draw(fc.plot.condensed_tree, result)
    vertices = np.concatenate([path.vertices for path in ax.collections[0].get_paths()])
    assert np.isfinite(ax.transData.transform(vertices)).all()
    assert ax.get_ylim()[0] <= result.condensed_tree["split_distance"].min()
    assert len(ax.texts) == min(result.n_clusters, 25)
    draw(fc.plot.k_distances, rows, 3)


def test_large_tree_is_limited_to_its_largest_branches(monkeypatch):
    monkeypatch.setattr(density, "_MAX_BRANCHES", 7)
    ax = draw(fc.plot.condensed_tree, fc.hdbscan(X, 2))
    assert len(ax.collections[0].get_paths()) == 7
    assert "the 7 largest" in ax.get_xlabel()


def test_condensed_tree_rejects_other_results():
    with pytest.raises(TypeError, match="DBSCANResult with no condensed tree"):
        draw(fc.plot.condensed_tree, fc.dbscan(X, 2))


@pytest.mark.parametrize(("eps", "n_noise", "labels"), [(3, 3, ["0", "1", "2"]), (0, 93, [])])
def test_scatter_plot_draws_noise_in_gray_with_no_cluster_label(eps, n_noise, labels):
    ax = draw(fc.plot.clusters, X, fc.dbscan(X, eps))
    is_gray = np.ptp(ax.collections[0].get_facecolors()[:, :3], axis=1) == 0
    assert_array_equal(is_gray, np.arange(93) < n_noise)
    assert [text.get_text() for text in ax.texts] == labels
    assert get_legend_texts(ax) == [f"noise (n = {n_noise})"]


def test_other_plots_name_the_noise():
    result = fc.dbscan(X, 3)
    assert "without noise (n = 3)" in get_legend_texts(draw(fc.plot.silhouette, X, result))[0]
    ax = draw(fc.plot.contingency, result, result.labels)
    assert ax.get_yticklabels()[0].get_text() == "noise"
    assert ax.get_xticklabels()[0].get_text() == "-1"
    ax = draw(fc.plot.heatmap, X, row_annotations=result)
    assert [text.get_text() for text in ax.artists[0].get_texts()] == ["noise", "0", "1", "2"]
