"""Plots draw the expected values, escape user text, and handle edge cases."""

import html.parser
import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastclust as fc
from fastclust import metrics, plot
from fastclust.plot.style import get_colors
from tests.plot.subprocess_jobs import import_without_matplotlib
from tests.support import call_in_subprocess, make_blobs, make_gaussian_data

X = make_blobs(0, 60, 3)
NAMES = ["<script>alert(1)</script>", r"$\nonsense{$", "_hidden & co"]
FRAME, LABELS = pd.DataFrame(X, columns=NAMES), np.array(NAMES)[np.arange(60) % 3]


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()  # raises if text was parsed as mathtext


def get_texts(items):
    return [item.get_text().replace(r"\$", "$") for item in items]


def test_dendrogram_draws_each_merge_leaf_and_cluster(ax):
    Z = fc.linkage(X[:12], "ward")
    assert plot.dendrogram(Z, 4, labels=[f"${i}^$" for i in range(12)], ax=ax) is ax
    assert get_texts(ax.get_xticklabels()) == [f"${i}^$" for i in fc.hierarchy.leaves_list(Z)]
    links = ax.collections[0]
    assert_allclose(sorted(elbow[-1, 1] for elbow in links.get_segments()), Z[:, 2].repeat(2))
    assert Z[-4, 2] < ax.lines[0].get_ydata()[0] < Z[-3, 2]
    merged = np.count_nonzero(np.bincount(fc.hierarchy.cut_tree(Z, 4).ravel()) > 1)
    assert len(np.unique(links.get_colors(), axis=0)) == merged + 1


@pytest.mark.parametrize("cut", [{"n_clusters": 4}, {"n_clusters": 5}, {"height": 11}])
def test_dendrogram_colors_match_cut_tree_labels(cut, ax):
    Z = fc.linkage([[0], [1], [20], [21], [30], [31]], "complete")
    labels = fc.hierarchy.cut_tree(Z, **cut)[fc.hierarchy.leaves_list(Z), 0]
    links = plot.dendrogram(Z, ax=ax, **cut).collections[0]
    stems = zip(links.get_segments(), links.get_colors(), strict=True)
    leaf_colors = {int(stem[0, 0]): color[:3] for stem, color in stems if stem[0, 1] == 0}
    for index, label in enumerate(labels):
        is_merged = np.count_nonzero(labels == label) > 1
        assert np.allclose(leaf_colors[index], get_colors(label)) == is_merged


@pytest.mark.parametrize("shape", ["chain", "balanced"])
def test_dendrogram_collapses_large_tree(shape, ax):
    n = 2**17
    chain = np.c_[np.r_[0, np.arange(2, n)], np.r_[1, np.arange(n, 2 * n - 2)]]
    children = chain if shape == "chain" else np.arange(2 * n - 2).reshape(-1, 2)
    plot.dendrogram(np.c_[children, np.arange(n - 1), np.ones(n - 1)], height=n - 6, ax=ax)
    assert 200 < sum(len(shapes.get_paths()) for shapes in ax.collections) < 15_000
    assert get_texts(ax.get_legend().get_texts()) == ["cut into 6 clusters"]


def test_clusters_labels_each_center(ax):
    plot.clusters(FRAME, LABELS, features=NAMES[1:], ax=ax)
    means = FRAME.groupby(LABELS).mean()
    assert_allclose([annotation.xy for annotation in ax.texts], means[NAMES[1:]])
    assert get_texts([ax.xaxis.label, ax.yaxis.label]) == NAMES[1:]
    with pytest.raises(ValueError, match="two of X's column names"):
        plot.clusters(FRAME, LABELS, features=["age", "size"], ax=ax)


def test_clusters_projection_ignores_labels():
    rows = make_gaussian_data(60, 300)
    left, singular, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    for labels in (np.arange(60) % 3, np.arange(60) // 30):
        points = plot.clusters(rows, labels, ax=Figure().subplots()).collections[0].get_offsets()
        expected = left[:, :2] * singular[:2]
        assert_allclose(np.sort(abs(points), axis=0), np.sort(abs(expected), axis=0), atol=1e-9)


@pytest.mark.parametrize("columns", [NAMES, NAMES[::-1], NAMES[:2]])
def test_clusters_labels_use_plotted_coordinates(columns, ax):
    frame = 1000 + 50 * FRAME
    result = fc.kmeans(fc.standardize(frame), 3, rng=0)
    plot.clusters(frame[columns], result, features=NAMES[:2], ax=ax)
    assert_allclose(
        [annotation.xy for annotation in ax.texts], frame.groupby(result.labels).mean()[NAMES[:2]]
    )


def test_clusters_labels_ignore_rows_out_of_view(ax):
    rows, labels = np.random.default_rng(0).random((30_000, 2)), np.arange(30_000) % 2
    rows[0] = 1e9
    plot.clusters(rows, labels, ax=ax)
    assert_allclose(
        [annotation.xy for annotation in ax.texts], [rows[2::2].mean(0), rows[1::2].mean(0)]
    )


def get_plotted_colors(labels):
    """Return the color of each label, which points, label boxes and silhouettes must share."""
    left, right = Figure().subplots(1, 2)
    rows = np.c_[labels, np.arange(len(labels))].astype(float)
    points = plot.clusters(rows, labels, ax=left).collections[0]
    pairs = zip(points.get_offsets()[:, 0], points.get_facecolors(), strict=True)
    colors = {label: tuple(color[:3]) for label, color in pairs}
    in_order = [colors[label] for label in sorted(colors)]
    assert [
        annotation.get_bbox_patch().get_edgecolor()[:3] for annotation in left.texts
    ] == in_order
    bars = plot.silhouette(rows, labels, ax=right).patches
    assert [bar.get_facecolor()[:3] for bar in bars] == in_order
    return colors


def test_cluster_color_depends_only_on_label():
    all_colors = get_plotted_colors(np.arange(-2, 38).repeat(2))
    assert len(set(all_colors.values())) == 40
    assert_allclose([all_colors[label] for label in range(38)], get_colors(np.arange(38)))
    for subset in ([1, 2], [-1, 0, 18, 36], [3.0, 7.0]):
        assert get_plotted_colors(np.repeat(subset, 2)).items() <= all_colors.items()


@pytest.mark.parametrize("sample_size", [3, 100])
@pytest.mark.parametrize("small", [1, 2])
def test_silhouette_sample_includes_small_cluster(small, sample_size, ax):
    labels = np.repeat([0, 1], [3000, small])
    plot.silhouette(
        make_gaussian_data(len(labels), 2) + 1e3 * labels[:, None],
        labels,
        sample_size=sample_size,
        ax=ax,
    )
    large, tiny = (patch.get_data().values for patch in ax.patches)
    assert (len(large) + len(tiny), len(tiny)) == (sample_size, min(small, sample_size - 2))
    assert large.min() > 0.99
    assert get_texts(ax.get_yticklabels()) == [
        f"0 (n = 3,000, mean {large.mean():.2f})",
        f"1 (n = {small}, mean {tiny.mean():.2f})",
    ]


@pytest.mark.parametrize(
    "fit",
    [
        lambda: fc.kmeans(X, 3, rng=0),
        lambda: fc.agglomerate(X, 3),
        lambda: fc.KMeans(3, random_state=0).fit(X),
    ],
)
@pytest.mark.parametrize(
    "plot_function",
    [
        lambda labels, ax: plot.clusters(X, labels, ax=ax),
        lambda labels, ax: plot.silhouette(X, labels, ax=ax),
        lambda labels, ax: plot.profile(metrics.profile(X, labels), ax=ax),
        lambda labels, ax: plot.contingency(labels, labels, ax=ax),
    ],
)
def test_plots_of_fitted_result_match_its_labels(fit, plot_function):
    def render_pixels(labels):
        figure, image = Figure(dpi=30), io.BytesIO()
        plot_function(labels, figure.subplots())
        figure.savefig(image, format="raw")
        return image.getvalue()

    result = fit()
    assert render_pixels(result) == render_pixels(
        result.labels_ if hasattr(result, "fit") else result.labels
    )


def test_clusters_draws_density_and_clips_outlier(ax):
    rows = make_blobs(0, 50_000, 2)
    rows[7] = 1e6
    plot.clusters(rows, fc.kmeans(rows, 5, rng=0), ax=ax)
    assert (len(ax.images), len(ax.collections)) == (1, 0)
    assert ax.get_xlim()[1] < 20
    assert "far rows are out of view" in ax.get_title("right")


def test_profile_shades_standard_deviations(ax):
    report = metrics.profile(FRAME, LABELS)
    plot.profile(report, ax=ax)
    scores = (FRAME.groupby(LABELS).mean() - FRAME.mean()) / FRAME.std(ddof=0)
    assert_allclose(
        ax.images[0].get_array(), scores.to_numpy().T[np.argsort(-report.explained_shares)]
    )


def test_silhouette_draws_each_score(ax):
    plot.silhouette(FRAME, LABELS, ax=ax)
    drawn = np.concatenate([patch.get_data().values for patch in ax.patches])
    assert_allclose(np.sort(drawn), np.sort(metrics.silhouette_samples(X, LABELS)))


def test_contingency_orders_matches_on_diagonal(ax):
    plot.contingency(LABELS, [7, 3, 5] * 20, ax=ax)
    assert_allclose(ax.images[0].get_array(), 20 * np.eye(3))
    assert get_texts(ax.get_xticklabels()) == ["3", "7", "5"]


@pytest.mark.parametrize(
    "rows", [np.ones((30_000, 1)), np.ones((4, 5)), make_blobs(0, 500, 60) * 1e150]
)
@pytest.mark.parametrize("k", [2, 90])
def test_plots_have_finite_limits_on_edge_cases(rows, k):
    labels = np.arange(len(rows)) % min(k, len(rows) - 1)
    plot_functions = [
        lambda ax: plot.clusters(rows, labels, ax=ax),
        lambda ax: plot.silhouette(rows, labels, sample_size=300, ax=ax),
        lambda ax: plot.profile(metrics.profile(rows, labels), ax=ax),
        lambda ax: plot.contingency(labels, labels[::-1], ax=ax),
        lambda ax: plot.dendrogram(fc.linkage(rows[:200]), 1 + (k == 2), ax=ax),
    ]
    for plot_function in plot_functions:
        ax = plot_function(Figure().subplots())
        assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


class HtmlContent(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_html_repr_escapes_names():
    schedule = fc.hierarchy.merge_schedule(fc.linkage(X[:3]), NAMES)
    for result in (
        fc.kmeans(FRAME, 2, rng=0),
        metrics.profile(FRAME, LABELS),
        fc.scaling(FRAME),
        schedule,
    ):
        page = HtmlContent(result._repr_html_())
        assert page.tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
        assert all(name in page.text for name in NAMES)


def test_reprs_have_bounded_length():
    rows = make_blobs(0, 400, 300)
    result = fc.kmeans(rows, 200, rng=0)
    for report in (
        result,
        metrics.profile(rows, result.labels),
        fc.scaling(rows),
        fc.agglomerate(rows, 200),
    ):
        assert len(repr(report)) < len(report._repr_html_()) < 25_000


def test_import_without_matplotlib_names_extra():
    call_in_subprocess(import_without_matplotlib)


def test_plots_name_infinite_heights_and_empty_labels():
    with pytest.raises(ValueError, match="Z has an infinite height"):
        plot.dendrogram([[0, 1, 1, 2], [2, 3, np.inf, 3]], ax=Figure().subplots())
    with pytest.raises(ValueError, match="a and b are empty"):
        plot.contingency([], [], ax=Figure().subplots())
