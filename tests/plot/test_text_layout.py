"""Rendered labels never overlap or extend beyond the figure."""

import io
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import fastclust as fc
from fastclust import metrics, plot
from tests.support import make_blobs, make_gaussian_data

GENES = [f"_a long name of ${i}^$, and a longer tail to it, {i}" for i in range(40)]
TABLE = pd.DataFrame(1e4 * make_blobs(0, 120, 40), columns=GENES)
LABELS = np.arange(120) % 12
Z = fc.linkage(TABLE.T, "ward")
PLOTS = {
    "profile": lambda ax: plot.profile(metrics.profile(TABLE, LABELS), ax=ax),
    "contingency": lambda ax: plot.contingency(GENES * 3, GENES[:30] * 4, ax=ax),
    "clusters": lambda ax: plot.clusters(TABLE, [f"kind {i % 20}" for i in range(120)], ax=ax),
    "silhouette": lambda ax: plot.silhouette(TABLE, np.minimum(np.arange(120), 39), ax=ax),
    "heatmap": lambda ax: plot.heatmap(
        TABLE[:50],
        3,
        row_annotations={"_a $^$": GENES + GENES[:10], "b": make_gaussian_data(50, 1)},
        ax=ax,
    ),
    **{
        side: lambda ax, side=side: plot.dendrogram(Z, 15, labels=GENES, orientation=side, ax=ax)
        for side in ("top", "left", "right", "bottom")
    },
}


def render_texts(figure):
    """Return each rendered text with its bounding box in pixels."""
    boxes = {}

    class Recorder(RendererAgg):
        def draw_text(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
            assert not ismath
            boxes.setdefault(current[-1], Text.get_window_extent(current[-1], self))

    def draw(text, renderer):
        current.append(text)
        original(text, renderer)

    current, original = [], Text.draw
    FigureCanvasAgg(figure)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", draw)
        figure.draw(Recorder(*map(int, figure.bbox.size), figure.dpi))
    return [(text.get_text(), box) for text, box in boxes.items()]


def assert_no_overlap(texts):
    for (first, one), (second, other) in itertools.combinations(texts, 2):
        assert not one.fully_overlaps(other), (first, second)


@pytest.fixture(autouse=True)
def use_agg_backend():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", PLOTS)
def test_labels_fit_new_figure_without_overlap(name):
    figure = PLOTS[name](None).figure
    texts = render_texts(figure)
    assert_no_overlap(texts)
    page = figure.bbox.padded(1)
    assert [
        s for s, box in texts if not (page.contains(*box.min) and page.contains(*box.max))
    ] == []
    word = {"clusters": "kind", "silhouette": "n = "}.get(name, "a long name")
    assert len({s for s, _ in texts if word in s}) == (20 if name == "clusters" else 40)


@pytest.mark.parametrize("name", ["profile", "clusters", "silhouette", "top", "left"])
def test_labels_do_not_overlap_after_resize(name):
    figure = PLOTS[name](Figure((12, 12)).subplots()).figure
    figure = pickle.loads(pickle.dumps(figure))
    figure.set_size_inches(4, 2.5)
    texts = render_texts(figure)
    assert len(texts) > 15
    assert_no_overlap(texts)


def test_labels_keep_user_font_size():
    ax = PLOTS["left"](None)
    ax.tick_params("y", labelsize=15)
    assert_no_overlap(render_texts(ax.figure))
    assert {label.get_fontsize() for label in ax.get_yticklabels()} == {15}


def test_coincident_labels_get_leader_lines():
    rows = np.tile([[-1.0, -1], [1, 1]], (8, 1))
    ax = plot.clusters(rows, np.arange(16) // 2)
    assert_no_overlap(render_texts(ax.figure))
    assert [name.get_visible() for name in ax.texts] == [True] * 8
    assert_allclose(ax.lines[0].get_xydata()[::3], np.zeros((8, 2)))


def test_silhouette_labels_show_size_and_mean():
    labels = np.r_[np.zeros(900, int), np.arange(1, 61).repeat(2)]
    rows = make_gaussian_data(len(labels), 2) + labels[:, None]
    groups = pd.Series(metrics.silhouette_samples(rows, labels)).groupby(labels)
    expected = {f"{name} (n = {len(scores)}, mean {scores.mean():z.2f})" for name, scores in groups}
    assert expected <= {s for s, _ in render_texts(plot.silhouette(rows, labels).figure)}


@pytest.mark.parametrize("orientation", ["top", "left", "right", "bottom"])
def test_dendrogram_annotates_clusters_with_cut_tree_labels(orientation):
    ax = plot.dendrogram(Z, 7, orientation=orientation, ax=Figure().subplots())
    leaf_axis = int(orientation in ("left", "right"))
    labels = fc.hierarchy.cut_tree(Z, 7)[fc.hierarchy.leaves_list(Z), 0]
    assert [labels[int(name.xy[leaf_axis])] for name in ax.texts] == list(range(7))
    assert [name.get_text() for name in ax.texts] == list("0123456")
    corners = np.concatenate(ax.collections[0].get_segments())
    root = (ax.transData - ax.transAxes).transform(corners[corners[:, 1 - leaf_axis].argmax()])
    assert (root[1 - leaf_axis] > 0.5) == (orientation in ("top", "right"))


def test_dendrogram_labels_leaves_on_request():
    tree = fc.linkage(make_gaussian_data(150, 2))
    assert plot.dendrogram(tree).get_xlabel() == "leaves"
    assert plot.dendrogram(Z, show_labels=False).get_xlabel() == "leaves"
    for options in ({"show_labels": True}, {"labels": range(150)}):
        ax = plot.dendrogram(tree, orientation="left", **options)
        shown = [int(label.get_text()) for label in ax.get_yticklabels()]
        assert shown == fc.hierarchy.leaves_list(tree).tolist()


@pytest.mark.parametrize(("n", "orientation"), [(12, "top"), (40, "top"), (40, "left")])
def test_scipy_dendrogram_labels_are_literal_without_overlap(n, orientation):
    ax = Figure().subplots()
    fc.hierarchy.dendrogram(
        fc.linkage(make_gaussian_data(n, 2)), labels=GENES[:n], orientation=orientation, ax=ax
    )
    texts = render_texts(ax.figure)
    assert_no_overlap(texts)
    assert set(GENES[:n]) <= {s for s, _ in texts}


def test_legend_keeps_underscores_and_dollar_signs():
    ax = plot.heatmap(make_gaussian_data(4, 2), row_annotations={"_$a$": ["_x", "$1-$2"] * 2})
    page = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(page, format="svg")
    assert all(f">{text}</text>" in page.getvalue() for text in ("_$a$", "_x", "$1-$2"))
