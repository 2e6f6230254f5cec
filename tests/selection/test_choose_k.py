import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from scipy.stats import norm
from sklearn import datasets
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

import fastclust as fc
from fastclust import metrics, plot


def make_mixture(k, n_features, per_cluster=30):
    rng = np.random.default_rng(0)
    cells = rng.choice(12**n_features, k, replace=False)
    centers = 15 * np.array(np.unravel_index(cells, (12,) * n_features)).T
    labels = np.repeat(np.arange(k), per_cluster)
    return centers[labels] + rng.normal(size=(len(labels), n_features)), labels


TRUTH = np.repeat(np.arange(3), 40)
ROWS = 14 * np.eye(3, 4)[TRUTH] + 3 + np.random.default_rng(0).normal(size=(120, 4))


@pytest.mark.parametrize("method", ["kmeans", "ward"])
@pytest.mark.parametrize(("k", "n_features"), [(2, 2), (3, 1), (7, 10), (20, 2), (50, 5)])
def test_choose_k_finds_separated_clusters(k, n_features, method):
    X, truth = make_mixture(k, n_features)
    actual = fc.choose_k(X, k + 5, method, rng=0, n_references=2, n_subsamples=1)
    assert (actual.k, fc.partition_distance(actual.labels, truth)) == (k, 0)
    line = actual.to_frame().set_index("k").loc[k]
    assert line["silhouette"] == pytest.approx(silhouette_score(X, truth))
    assert line["within_scatter"] == pytest.approx(metrics.criteria(X, truth).within_scatter)
    assert line["peaks"] == k
    assert f"Recommended k = {k}" in repr(actual)


def test_choose_k_separates_close_pair_among_distant_clusters():
    centers = np.repeat([[0, 0], [10, 0], [150, 0], [0, 200]], 50, axis=0)
    actual = fc.choose_k(centers + np.random.default_rng(0).normal(size=centers.shape), 8, rng=0)
    assert (actual.k, actual.votes["silhouette"], actual.runner_up) == (4, 3, 3)
    assert "Votes: silhouette 3," in repr(actual)


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential", "lognormal", "poisson"])
@pytest.mark.parametrize("shape", [(500, 1), (3000, 2), (300, 8), (60, 300)])
def test_choose_k_returns_one_for_unimodal_data(draw, shape):
    X = getattr(np.random.default_rng(0), draw)(size=shape) * (1 + np.arange(shape[1]))
    actual = fc.choose_k(X, rng=0, n_subsamples=1)
    assert (actual.k, actual.labels.any(), actual.predict(X).any()) == (1, False, False)
    assert "no evidence for k in 2\N{EN DASH}" in actual.reason


@pytest.mark.parametrize(("name", "k"), [("breast_cancer", 2), ("wine", 3)])
def test_choose_k_finds_overlapping_classes_with_any_seed(name, k):
    X = fc.standardize(getattr(datasets, f"load_{name}")().data)
    assert [fc.choose_k(X, rng=seed).k for seed in range(3)] == [k] * 3


def test_choose_k_finds_small_distant_clusters():
    assert fc.choose_k([[0], [1], [2], [3], [50], [51], [52], [53]], rng=0).k == 2


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *((name, None) for name in ("kmeans", "kmedians", "minibatch", "bisecting", "divisive")),
        *((None, name) for name in ("cosine", "manhattan", "canberra", "correlation")),
        ("complete", lambda a, b: abs(a - b).max()),
        (lambda X, k: np.array(list("abcdef"))[fc.agglomerate(X, k).labels], None),
        (lambda X, k: fc.KMeans(k, random_state=0).fit(X), None),
        (lambda X, k: GaussianMixture(k, random_state=0).fit_predict(X), None),
    ],
)
def test_choose_k_predicts_with_each_method_and_metric(method, metric):
    frame = pd.DataFrame(ROWS, columns=list("wxyz"))
    actual = fc.choose_k(frame, 5, method, metric=metric, rng=0, n_subsamples=1)
    assert fc.partition_distance(actual.labels, TRUTH) == 0
    metric = metric or ("cityblock" if method == "kmedians" else "euclidean")
    expected = silhouette_score(ROWS, TRUTH, metric=metric)
    assert actual.table["silhouette"][1] == pytest.approx(expected)
    restored = actual if callable(metric) else pickle.loads(pickle.dumps(actual))
    assert_array_equal(restored.predict(frame[::7] + 0.01), actual.labels[::7])
    assert_array_equal(actual.predict(frame[list("xwzy")]), actual.labels)
    with pytest.raises(ValueError, match="column"):
        actual.predict(frame.rename(columns={"x": "v"}))


def test_choose_k_scores_of_distances_match_rows():
    expected = fc.choose_k(ROWS, 6, "average", rng=0)
    for X, metric in [(pdist(ROWS), None), (squareform(pdist(ROWS)), "precomputed")]:
        actual = fc.choose_k(X, 6, metric=metric, rng=0)
        assert_array_equal(actual.labels, expected.labels)
        for name in ("silhouette", "within_scatter", "elbow", "icl", "peaks"):
            assert_allclose(actual.table[name], expected.table[name], err_msg=name)
        with pytest.raises(ValueError, match="came from distances"):
            actual.predict(ROWS)


def test_icl_and_elbow_match_definitions():
    table, (n, d) = fc.choose_k(ROWS, 5, rng=0).table, ROWS.shape
    likelihood = -norm.logpdf(ROWS, ROWS.mean(axis=0), ROWS.var(axis=0).mean() ** 0.5).sum()
    for rows in np.split(ROWS, 3):
        densities = norm.logpdf(rows, rows.mean(axis=0), rows.var(axis=0).mean() ** 0.5)
        likelihood += densities.sum() + len(rows) * np.log(1 / 3)
    assert table["icl"][1] == pytest.approx((likelihood - (d + 2) * np.log(n)) / n, rel=1e-3)
    falls = 0.003 - np.diff(np.log(table["within_scatter"]))
    assert_allclose(table["elbow"][1:3], falls[:2] / falls[1:])
    assert_allclose(fc.choose_k(ROWS, [3], rng=0).table["elbow"], table["elbow"][1], rtol=0.1)


@pytest.mark.parametrize("draw", ["uniform", "exponential", "lognormal", "laplace"])
def test_choose_k_returns_one_for_linear_mixes_of_unimodal_features(draw):
    rng = np.random.default_rng(0)
    assert fc.choose_k(getattr(rng, draw)(size=(800, 4)) @ rng.normal(size=(4, 4)), rng=0).k == 1


def test_choose_k_returns_one_for_a_few_gaussian_rows():
    samples = np.random.default_rng(0).normal(size=(8, 6, 2))
    assert [fc.choose_k(X, rng=0, n_subsamples=1).k for X in samples] == [1] * 8


def test_choose_k_finds_overlapping_clusters_with_different_covariances():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(500, 6)), rng.normal(1.2, 0.4, size=(500, 6))])
    assert fc.choose_k(X, rng=0).k == 2


def test_choose_k_reports_one_bimodal_column_among_many():
    X = np.random.default_rng(0).normal(size=(400, 40))
    X[::2, 0] += 5
    choice = fc.choose_k(fc.standardize(X), rng=0)
    assert choice.k > 1
    assert "A column has several modes" in choice.reason


def test_choose_k_errors_name_the_cause():
    for call, message in [
        (lambda: fc.choose_k(ROWS, range(2, 99)), "reaches 98"),
        (lambda: fc.choose_k(np.ones((9, 2))), "All rows of X are equal"),
        (lambda: fc.choose_k(ROWS, 4, "means"), "method is 'means'"),
        (lambda: fc.choose_k(pdist(ROWS), 4, "kmeans"), "X holds distances"),
        (lambda: fc.choose_k(ROWS, 4, "kmedians", metric="cosine"), "metric is 'cosine'"),
        (lambda: fc.choose_k(ROWS, 4, lambda X, k: np.zeros(len(X))), "cluster count is 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_choose_k_subsamples_silhouette_of_large_data(monkeypatch):
    X = np.sort(np.random.default_rng(0).exponential(size=(9000, 1)), axis=0)
    exact = fc.choose_k(X, 4, rng=0).table["silhouette"]
    monkeypatch.setattr("fastclust.selection.criteria.geometry._MIN_SCORED_ROWS", 2000)
    sampled = fc.choose_k(X, 4, rng=0).table["silhouette"]
    assert 0 < abs(sampled - exact).max() < 0.01


def test_plot_choose_k_has_one_axis_per_score():
    choice, names = fc.choose_k(ROWS, 6, rng=0), ["silhouette", "calinski_harabasz"]
    ax = plot.choose_k(choice, names, ax=Figure().subplots())
    for panel, name in zip(ax.child_axes, names, strict=True):
        assert_allclose(panel.lines[0].get_ydata().astype(float), choice.table[name])
    assert ax.child_axes[0].get_ylim()[1] < 2 < ax.child_axes[1].get_ylim()[1]
    assert len(plot.choose_k(choice, ax=Figure().subplots()).child_axes) == 5


@pytest.mark.parametrize(("n", "k"), [(16, 2), (24, 2), (24, 3), (42, 3)])
def test_choose_k_finds_clusters_in_few_rows(n, k):
    noise = np.random.default_rng(n).normal(size=(n, 2))
    centers = np.array([[0, 0], [8, 0], [4, 7]])[np.arange(n) % k]
    assert fc.choose_k(noise + centers, 5, rng=0).k == k
    assert fc.choose_k(noise, 5, rng=0).k == 1


@pytest.mark.parametrize("n_rows", [90, 4200], ids=["whole", "sampled"])
@pytest.mark.parametrize(
    "options",
    [
        {"scale": "zscore"},
        {"scale": "zscore", "method": "ward"},
        {"scale": "zscore", "method": "kmedoids"},
        {"metric": "gower"},
        {"metric": "gower", "method": "average"},
    ],
    ids=str,
)
def test_choose_k_follows_feature_weights(options, n_rows, tmp_path):
    indices, rng = np.arange(n_rows), np.random.default_rng(0)
    table = pd.DataFrame({name: rng.normal(indices % k, 0.02) for name, k in [("a", 2), ("b", 3)]})
    weights = {"a": 1e-6}
    choice = fc.choose_k(table, 6, feature_weights=weights, n_subsamples=1, rng=0, **options)
    assert fc.partition_distance(choice.labels, indices % 3) == 0
    fc.save(choice, tmp_path / "choice.npz")
    queries = table[:9].assign(a=0.5)
    assert_array_equal(fc.load(tmp_path / "choice.npz").predict(queries), choice.labels[:9])
