"""The map of clusters, and the ellipses of a mixture."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import fastclust as fc
from tests.plot.test_text_layout import assert_no_overlap, render_texts


def draw_clusters(X, labels, **options):
    return fc.plot.clusters(X, labels, ax=Figure().subplots(), **options)


def get_texts(ax):
    return [text.get_text() for text in ax.texts]


def make_families(n_clusters, n_features=12):
    """Return rows and labels, where clusters are similar if their labels are equal modulo 4."""
    rng, clusters = np.random.default_rng(0), np.arange(n_clusters)
    centers = 9 * rng.normal(size=(4, n_features))[clusters % 4]
    centers += rng.normal(size=centers.shape)
    labels = clusters.repeat(2 + clusters % 5)
    return centers[labels] + 0.01 * rng.normal(size=(len(labels), n_features)), labels


@pytest.mark.parametrize(
    ("n_clusters", "n_features", "options", "is_map"),
    [
        (20, 50, {}, False),
        (21, 3, {}, True),
        (21, 2, {}, False),
        (8, 51, {}, True),
        (7, 51, {}, False),
        (21, 3, {"features": [0, 1]}, False),
        (21, 3, {"kind": "scatter"}, False),
        *((n_clusters, 2, {"kind": "map"}, True) for n_clusters in (1, 2, 3)),
    ],
)
def test_kind_follows_documented_rule(n_clusters, n_features, options, is_map):
    ax = draw_clusters(*make_families(n_clusters, n_features), **options)
    assert ax.axison != is_map
    assert get_texts(ax) == [str(label) for label in range(n_clusters)]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pdist])
def test_map_shows_sizes_and_similarity(container):
    X, labels = make_families(40)
    metric = "precomputed" if container is pdist else "euclidean"
    links, disks = draw_clusters(container(X), labels, metric=metric).collections
    areas, sizes = disks.get_widths() ** 2, np.bincount(labels)
    assert_allclose(areas / areas.max(), sizes / sizes.max())
    centers, families = disks.get_offsets(), np.arange(40) % 4
    assert pdist(centers).min() > disks.get_widths().max()
    family_centers = pd.DataFrame(centers).groupby(families).mean()
    assert (cdist(centers, family_centers).argmin(axis=1) == families).mean() >= 0.9
    distances = squareform(pdist(pd.DataFrame(X).groupby(labels).mean()))
    assert_allclose(np.array(links.get_segments())[:, 1], centers[distances.argsort()[:, 1]])


def test_new_figure_shows_every_name_as_plain_text():
    pyplot.switch_backend("agg")
    names = [f"costs ${i}^$ and a long tail" for i in range(45)]
    figure = fc.plot.clusters(*make_families(45), names=names).figure
    texts = render_texts(figure)
    pyplot.close(figure)
    assert sum("costs" in text for text, _ in texts) == 45
    assert_no_overlap(texts)


def test_map_reports_omitted_clusters_and_noise(monkeypatch):
    monkeypatch.setattr("fastclust.plot._clusters.MAX_MAP_CLUSTERS", 2)
    X = np.c_[[0, 0, 0, 5, 5, 9, 9, 9, 9, 20.0], np.zeros(10)]
    ax = draw_clusters(X, fc.dbscan(X, 1, 2), kind="map", names=list("abc"))
    assert get_texts(ax) == ["a", "c"]
    assert ax.get_title().endswith("the 2 largest of 3 clusters; noise, not drawn: 1")
    with pytest.raises(ValueError, match="Every row is noise"):
        draw_clusters(X, fc.dbscan(X, 1, 5), kind="map")


def test_coordinates_position_disks_at_medians():
    X, labels = make_families(5)
    coordinates = np.random.default_rng(0).normal(size=(len(X), 2))
    ax = draw_clusters(X, labels, coordinates=coordinates, names={4: "largest"})
    expected = pd.DataFrame(coordinates).groupby(labels).median()[::-1]
    assert_allclose(ax.collections[1].get_offsets(), expected)
    assert get_texts(ax) == ["largest", "3", "2", "1", "0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "kind is 'pie'"),
        ({"names": ["a"]}, "each of the 2 clusters"),
        ({"coordinates": np.zeros((5, 3))}, r"coordinates has shape \(5, 3\)"),
        ({"coordinates": np.zeros((4, 2))}, "coordinates"),
        ({"coordinates": np.full((5, 2), np.nan)}, "coordinates"),
        ({"kind": "map", "features": [0, 1]}, "features needs a scatter plot"),
    ],
)
def test_invalid_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        draw_clusters(*make_families(2), **options)


def make_table():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) + 9 * (np.arange(200) % 2)[:, None]
    return pd.DataFrame(rows * [1, 5, 20] + 1000, columns=list("abc"))


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("scale", [None, "zscore"])
@pytest.mark.parametrize("features", [None, ["c", "a"]])
def test_ellipses_contain_95_percent_of_each_component(covariance_type, scale, features):
    table = make_table()
    result = fc.gaussian_mixture(table, 2, covariance_type=covariance_type, scale=scale, rng=0)
    ax = draw_clusters(table, result, features=features)
    # Recover the projection from the plotted rows, which are shuffled with this seed.
    rows = table.to_numpy()[np.random.default_rng(0).permutation(200)]
    weights = np.linalg.lstsq(np.c_[rows, np.ones(200)], ax.collections[0].get_offsets().data)[0]
    samples, labels = result.sample(20_000, rng=0)
    assert len(ax.patches) == 2
    for label, ellipse in enumerate(ax.patches):
        points = samples[labels == label] @ weights[:3] + weights[3]
        radii = np.hypot(*ellipse.get_patch_transform().inverted().transform(points).T)
        assert np.mean(radii < 1) == pytest.approx(0.95, abs=0.01)


def test_ellipses_are_omitted_for_another_representation():
    table = make_table()
    result = fc.gaussian_mixture(table, 2, rng=0)
    assert not draw_clusters(table - 1000, result).patches
    assert not draw_clusters(table.set_axis(list("xyz"), axis=1), result).patches
