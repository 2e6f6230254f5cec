"""The cells, trees, annotation bars and labels of the heat map are aligned."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.stats import zscore

import fastclust as fc
from tests.support import make_blobs, make_gaussian_data

X = make_blobs(0, 24, 5)
FRAME = pd.DataFrame(X, [f"r{i}" for i in range(24)], list("abcde"))


def draw_heatmap(*arguments, **options):
    return fc.plot.heatmap(*arguments, ax=Figure((8, 7)).subplots(), **options)


def get_texts(labels):
    return [label.get_text() for label in labels]


def get_legend_colors(ax):
    """Return the colors of each legend, keyed by title and then by label."""
    return {
        legend.get_title().get_text(): {
            text.get_text(): patch.get_facecolor()[:3]
            for text, patch in zip(legend.get_texts(), legend.legend_handles, strict=True)
        }
        for legend in ax.findobj(Legend)
    }


@pytest.mark.parametrize(
    ("options", "values", "linkage_args"),
    [
        ({}, X, ("ward",)),
        ({"metric": "correlation"}, X, ("average", "correlation")),
        ({"standardize": "columns", "method": "complete"}, zscore(X), ("complete",)),
        ({"standardize": "rows"}, zscore(X, axis=1), ("ward",)),
    ],
)
def test_heatmap_order_matches_scipy(options, values, linkage_args):
    rows, columns = (
        hierarchy.leaves_list(hierarchy.linkage(v, *linkage_args)) for v in (values, values.T)
    )
    ax = draw_heatmap(FRAME, **options)
    assert_allclose(ax.images[0].get_array(), values[rows][:, columns])
    assert get_texts(ax.get_yticklabels()) == list(FRAME.index[rows])
    assert get_texts(ax.get_xticklabels()) == list(FRAME.columns[columns])


def test_heatmap_accepts_nan_without_computed_tree():
    Z, incomplete = hierarchy.linkage(X, "single"), np.where(X > 1, np.nan, X)
    ax = draw_heatmap(incomplete, row_tree=Z, column_tree=False)
    assert_array_equal(
        ax.images[0].get_array().filled(np.nan), incomplete[hierarchy.leaves_list(Z)]
    )
    tree, _ = ax.child_axes
    ax.figure.draw_without_rendering()
    assert (tree.get_ylim(), *tree.bbox.intervaly) == (ax.get_ylim(), *ax.bbox.intervaly)
    assert_allclose(sorted(e[-1, 0] for e in tree.collections[0].get_segments()), Z[:, 2].repeat(2))


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_heatmap_annotations_match_rows_and_legends(table):
    kinds, ages = ["x", "y", None] * 8, [None, *np.arange(23.0)]
    ax = draw_heatmap(X, 3, row_annotations=table({"kind": kinds, "age": ages}))
    Z = hierarchy.linkage(X, "ward")
    order, legends = hierarchy.leaves_list(Z), get_legend_colors(ax)
    kind, age, cluster = (bar.images[0].get_array()[:, 0] for bar in ax.child_axes[:3])
    assert_allclose(kind / 255, [legends["kind"][kinds[i] or "missing"] for i in order], atol=0.01)
    assert_array_equal(age.filled(np.nan), np.array(ages, float)[order])
    labels = hierarchy.cut_tree(Z, 3)[order, 0]
    assert_allclose(cluster / 255, [legends["cluster"][str(i)] for i in labels], atol=0.01)
    assert len({*legends["kind"].values(), *legends["cluster"].values()}) == 6


@pytest.mark.parametrize(
    ("annotations", "n_entries"),
    [
        (np.arange(24) % 3, 3),
        (np.arange(24) > 3, 2),
        (np.arange(24), 0),
        (np.arange(24.0) % 3, 0),
        (pd.Categorical(np.arange(24)), 21),
        ([None] * 24, 1),
    ],
)
def test_heatmap_legend_only_for_categorical_annotation(annotations, n_entries):
    assert (
        len(get_legend_colors(draw_heatmap(X.T, column_annotations=annotations)).get("", ()))
        == n_entries
    )


def test_heatmap_averages_rows_per_pixel():
    rows = np.zeros((20_000, 2))
    rows[::2, 0], rows[12_345, 1] = 1, 1e6
    ax = draw_heatmap(rows, row_tree=False, column_tree=False, cmap="gray", vmin=0, vmax=1)
    buffer = io.BytesIO()
    ax.figure.savefig(buffer, format="raw")
    (left, low), (right, high) = ax.bbox.get_points().astype(int)
    pixels = np.frombuffer(buffer.getvalue(), np.uint8).reshape(700, 800, 4)[::-1, :, 0]
    assert_allclose(pixels[low + 2 : high - 2, left + 5], 127, atol=6)
    assert 1 <= np.count_nonzero(pixels[low + 2 : high - 2, right - 5]) <= 2


@pytest.mark.parametrize("kind", ["pdf", "svg"])
def test_heatmap_vector_file_is_small(kind):
    rows, buffer = make_gaussian_data(20_000, 3), io.BytesIO()
    draw_heatmap(rows, 8, row_annotations=rows[:, 0]).figure.savefig(buffer, format=kind)
    assert buffer.tell() < 300_000


def test_heatmap_fits_figure_without_layout_engine():
    figure = draw_heatmap(FRAME, 3, column_annotations=list("xxyyz")).figure
    box = figure.get_tightbbox()
    assert (box.min >= 0).all()
    assert (box.max <= figure.get_size_inches()).all()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X, {"row_tree": hierarchy.linkage(X.T)}, "row_tree has 5 leaves, but X has 24 rows"),
        (X, {"column_labels": "ab"}, "column_labels has 2 entries"),
        (X, {"row_annotations": {"a": [1]}}, r"row_annotations\['a'] has 1 entries"),
        (FRAME, {"row_annotations": FRAME[::-1]}, "another order"),
        (X, {"n_clusters": 2, "row_tree": False}, "there is none"),
        (X, {"standardize": True}, "standardize"),
        (X, {"vmin": 2, "vmax": 1}, "vmin < vmax"),
        ([[0, np.nan], [1, 2]], {}, "NaN"),
        ([[0, np.inf], [1, 2]], {}, "infinit"),
    ],
)
def test_heatmap_rejects_invalid_input(table, options, message):
    with pytest.raises(ValueError, match=message):
        draw_heatmap(table, **options)


def test_heatmap_gower_tree_uses_column_types():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((20, 3)) < 0.3, columns=list("abc")).assign(x=rng.random(20))
    ax = fc.plot.heatmap(table, metric="gower", ax=Figure().subplots())
    order = fc.hierarchy.leaves_list(fc.linkage(table, "average", "gower"))
    assert [int(label.get_text()) for label in ax.get_yticklabels()] == order.tolist()


def test_heatmap_errors_name_tree_and_fix():
    X = np.array([[1.0, 5, 2], [1, 3, 9], [1, 0, 4]])
    with pytest.raises(ValueError, match=r"tree of the columns.*column_tree=False"):
        fc.plot.heatmap(X, metric="correlation")
    X[1, 2] = np.nan
    with pytest.raises(ValueError, match=r"row 1.*allow_missing=True"):
        fc.plot.heatmap(X)


def test_heatmap_legend_keeps_leading_underscore():
    ax = fc.plot.heatmap([[0, 1], [5, 3]], row_annotations=["_a", "b"], ax=Figure().subplots())
    assert "_a" in [text.get_text() for text in ax.findobj(Text)]
