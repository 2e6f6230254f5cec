import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy as scipy

from fastclust.hierarchy import dendrogram, leaves_list, set_link_color_palette
from tests.oracles.trees import generate_trees, make_chain, make_points

OPTIONS = {
    "p": [-1, 0, 1, 2, 5, 100],
    "truncate_mode": [None, "none", "lastp", "level", "mtica"],
    "color_threshold": [None, "default", 0, 1.0, 2, np.inf],
    "count_sort": [False, False, True, "ascending", "descending"],
    "distance_sort": [False, True, "ascending", "descending"],
    "show_leaf_counts": [False, True],
    "leaf_label_func": [None, None, hex],
    "link_color_func": [None, None, "C{}".format],
    "above_threshold_color": ["C0", "grey"],
}


def test_dendrogram_layout_matches_scipy():
    rng = np.random.default_rng(0)
    for Z in generate_trees():
        for _ in range(25):
            options = {name: values[rng.integers(len(values))] for name, values in OPTIONS.items()}
            if rng.integers(2):
                options["labels"] = [f"leaf {i}" for i in range(len(Z) + 1)]
            expected = scipy.dendrogram(Z, no_plot=True, **options)
            assert dendrogram(Z, no_plot=True, **options) == expected, options


def test_dendrogram_handles_deep_tree():
    Z = scipy.linkage(np.arange(3000.0)[:, None] ** 2, "single")
    assert dendrogram(Z, no_plot=True)["leaves"] == leaves_list(Z).tolist()


def test_dendrogram_can_omit_leaves():
    assert dendrogram(make_chain(4), no_plot=True, get_leaves=False)["leaves"] is None


def test_dendrogram_palette_is_set_and_restored():
    set_link_color_palette(["red"])
    try:
        assert dendrogram(make_chain(4), no_plot=True)["color_list"] == ["red", "red", "C0"]
    finally:
        set_link_color_palette(None)
    assert dendrogram(make_chain(4), no_plot=True)["color_list"] == ["C1", "C1", "C0"]


@pytest.mark.parametrize("options", [{"orientation": "up"}, {"truncate_mode": 1}, {"labels": "ab"}])
def test_dendrogram_rejects_invalid_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        dendrogram(make_chain(4), no_plot=True, **options)


def get_tick_labels(axis):
    return [(label.get_position(), label.get_text()) for label in axis.get_ticklabels()]


@pytest.mark.parametrize("p", [1, 6])
@pytest.mark.parametrize("orientation", ["top", "bottom", "left", "right"])
def test_dendrogram_axes_match_scipy(orientation, p):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    actual_axes, expected_axes = figure.subplots(2)
    Z = scipy.linkage(make_points(20, False), "ward")
    options = {"truncate_mode": "lastp", "orientation": orientation, "show_contracted": True}
    dendrogram(Z, p, ax=actual_axes, **options)
    scipy.dendrogram(Z, p, ax=expected_axes, **options)
    figure.draw_without_rendering()

    assert_allclose(actual_axes.axis(), expected_axes.axis())
    for name in ("xaxis", "yaxis"):
        assert get_tick_labels(getattr(actual_axes, name)) == get_tick_labels(
            getattr(expected_axes, name)
        )
    links, marks = actual_axes.collections
    assert len(links.get_segments()) == p - 1
    assert_allclose(
        sorted(marks.get_offsets().tolist()),
        sorted(list(mark.center) for mark in expected_axes.patches),
    )
