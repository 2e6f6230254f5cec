"""Each pair of options gives the result of naive distances, or raises with working advice."""

import inspect
import itertools
import re
from functools import cache

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp
from sklearn.metrics import silhouette_samples

import fastclust as fc
from fastclust import hierarchy, metrics
from tests.oracles import community, density, mixture, support
from tests.oracles import dissimilarities as naive

N = 24
RNG = np.random.default_rng(0)
LABELS = np.arange(N) % 4 - 1
ROWS = (RNG.uniform(-0.5, 0.5, (N, 30)) + RNG.uniform(-1, 1, (3, 30))[np.arange(N) % 3]).astype(
    "f2"
)
METRICS = "gower", "spearman", "haversine", "cosine"
CONVERTERS = {
    "sparse": csr_array,
    "float16": lambda X: X.astype(np.float16),
    "dask": lambda X: da.from_array(X, (10, -1)),
    "file": zarr.array,
}
ARGUMENTS = {
    "allow_missing": True,
    "scale": "zscore",
    "sample_weight": RNG.integers(1, 4, N),
    "connectivity": np.eye(N, k=1) + np.eye(N, k=3),
    "distance_threshold": 0.8,
    "noise_label": -1,
    "recall": 0.9,
}
PAIRS = [
    set(pair)
    for pair in itertools.combinations(["plain", *METRICS, *CONVERTERS, *ARGUMENTS], 2)
    if not (set(pair) <= set(METRICS) or set(pair) <= set(CONVERTERS))
]
UNSUPPORTED_PAIRS = [
    *({"sparse", other} for other in ("gower", "spearman", "haversine", "allow_missing", "scale")),
    *({"allow_missing", metric} for metric in ("spearman", "haversine")),
    *({"scale", metric} for metric in ("gower", "haversine")),
    {"connectivity", "sample_weight"},
]
UNSUPPORTED_MIXTURE_PAIRS = [{"allow_missing", "dask"}, {"allow_missing", "file"}]
# Advice, and the pairs of options that result from following it.
FIXES = {
    r"X\.toarray\(\)": lambda pair: [pair - {"sparse"}],
    r"[Ll]eave out scale": lambda pair: [pair - {"scale"}],
    r"Load X, or leave out allow_missing": lambda pair: [{name} for name in pair],
    r"Give at most one of them": lambda pair: [{name} for name in pair],
    r"Use one of .*'cosine'": lambda pair: [pair - set(METRICS) | {"cosine"}],
    r"such as 'cityblock'": lambda pair: [pair - set(METRICS) | {"cityblock"}],
    r"Give column_tree=False": lambda pair: [pair | {"column_tree"}],
}
MADE_DENSE_BY_SILHOUETTE = [{"sparse", name} for name in ("spearman", "haversine", "allow_missing")]


@cache
def make_rows_and_distances(metric, has_missing, is_scaled, is_weighted, has_noise):
    """Noise has no distances, and no part in the ranges or the scaling."""
    X = ROWS[:, : 2 if metric == "haversine" else None].astype(float)
    if has_missing:
        X[::2, 0], X[1::4, 1] = np.nan, np.nan
    rows = X[LABELS >= 0] if has_noise else X
    if is_scaled:
        repeated = rows.repeat(ARGUMENTS["sample_weight"] if is_weighted else 1, axis=0)
        rows = (rows - np.nanmean(repeated, axis=0)) / np.nanstd(repeated, axis=0)
    if metric == "gower":
        return X, naive.compute_gower(pd.DataFrame(rows))
    if metric in ("spearman", "haversine"):
        return X, pdist(np.nan_to_num(rows), getattr(naive, f"compute_{metric}_pair"))
    return X, naive.compute_nan_distances(rows, metric)


def drop_row_options(options):
    return {k: v for k, v in options.items() if k not in ("metric", "scale", "allow_missing")}


def build_average_tree(distances):
    return scipy_hierarchy.linkage(distances, "average")


def check_pdist(X, rows, distances, options):
    assert_allclose(metrics.pdist(X, **options), distances)


def check_linkage(X, rows, distances, options):
    expected = hierarchy.linkage(distances, "average", **drop_row_options(options))
    assert_allclose(hierarchy.linkage(X, "average", **options), expected)


def check_agglomerate(X, rows, distances, options):
    actual = fc.agglomerate(X, 5, "average", **options)
    expected = fc.agglomerate(distances, 5, "average", **drop_row_options(options))
    assert_allclose(actual.merges, expected.merges)
    members = np.eye(actual.n_clusters)[actual.labels].T * options.get("sample_weight", 1)
    means = squareform(distances) @ members.T / members.sum(axis=1)
    assert_array_equal(actual.predict(X), means.argmin(axis=1))


def check_divisive(X, rows, distances, options):
    assert_allclose(fc.divisive(X, **options), fc.divisive(distances))


def check_correlation(X, rows, distances, options):
    Z = build_average_tree(distances)
    expected = scipy_hierarchy.cophenet(Z, distances)[0]
    assert_allclose(hierarchy.cophenetic_correlation(Z, X, **options), expected)


def check_silhouette(X, rows, distances, options):
    is_clustered = options.get("noise_label", -2) < LABELS
    expected = silhouette_samples(squareform(distances), LABELS[is_clustered], metric="precomputed")
    assert_allclose(
        metrics.silhouette_samples(X, LABELS, **options)[is_clustered], expected, atol=1e-12
    )


def check_choose_k(X, rows, distances, options):
    settings = {"n_references": 2, "n_subsamples": 1, "rng": 0}
    actual = fc.choose_k(X, [2, 3, 4], method="average", **settings, **options)
    copies = np.arange(N).repeat(options.get("sample_weight", 1))
    distances = squareform(squareform(distances)[np.ix_(copies, copies)])
    cuts = scipy_hierarchy.cut_tree(build_average_tree(distances), [2, 3, 4]).T
    expected = [silhouette_samples(squareform(distances), c, metric="precomputed") for c in cuts]
    assert_allclose(actual.table["silhouette"], np.mean(expected, axis=1))
    assert actual.predict(X).shape == (N,)


def check_stability(X, rows, distances, options):
    settings = {"method": "average", "over": "resamples", "n_runs": 4, "rng": 0}
    settings |= drop_row_options(options)
    expected = fc.stability(squareform(distances), 5, metric="precomputed", **settings)
    assert_array_equal(fc.stability(X, 5, **settings | options).distances, expected.distances)


def check_support(X, rows, distances, options):
    Z, actual = hierarchy.branch_support(X, n_resamples=3, rng=0, **options)
    assert_allclose(Z, build_average_tree(distances))
    metric = {"spearman": naive.compute_spearman_pair}.get(options["metric"], options["metric"])
    assert_allclose(actual, support.compute_branch_support(Z, rows, "average", metric, 3, 0))


def check_heatmap(X, rows, distances, options):
    ax = fc.plot.heatmap(X, method="average", row_labels=[], ax=Figure().subplots(), **options)
    order = scipy_hierarchy.leaves_list(build_average_tree(distances))
    assert_array_equal(np.sort(ax.images[0].get_array().data), np.sort(rows[order]))


def check_knn_graph(X, rows, distances, options):
    graph, D = fc.build_knn_graph(X, 3, **options), squareform(distances)
    assert_allclose(graph.data, density.find_neighbors(D, 3, exclude_self=True)[1].ravel())
    assert_allclose(graph.data, D[graph.tocoo().coords])


def check_neighbor_index(X, rows, distances, options):
    actual = fc.NeighborIndex(X, **options).query(X, 3)[1]
    assert_allclose(actual, np.sort(squareform(distances))[:, :3], atol=1e-12)


def check_dbscan(X, rows, distances, options):
    eps, weights = 1.0001 * np.quantile(distances, 0.1), options.get("sample_weight")
    expected = density.run_dbscan(squareform(distances), eps, 4, weights)[0]
    actual = fc.dbscan(X, eps, 4, **options)
    assert_array_equal(actual.labels, expected)
    assert_array_equal(actual.predict(X), expected)


def check_hdbscan(X, rows, distances, options):
    counts = options.get("sample_weight", np.ones(N, int))
    copies = np.arange(N).repeat(counts)
    expected = density.run_hdbscan(squareform(distances)[np.ix_(copies, copies)], 5, 5)[0]
    actual = fc.hdbscan(X, 5, **options)
    assert_array_equal(actual.labels.repeat(counts), expected)
    assert_array_equal(actual.predict(X), actual.labels)


def check_leiden(X, rows, distances, options):
    actual, adjacency = fc.leiden(X, 3, rng=0, **options), np.zeros((N, N))
    # These neighbors have their own check, and break ties by rounding as those of `leiden` do.
    adjacency[fc.build_knn_graph(X, 3, **options).tocoo().coords] = 1
    expected = community.compute_modularity(adjacency + adjacency.T, actual.labels)
    assert_allclose(actual.modularity, expected)
    assert_array_equal(actual.predict(X), actual.labels)


def check_mixture(X, rows, distances, options):
    actual = fc.gaussian_mixture(
        X, 3, "diag", rng=0, **{k: v for k, v in options.items() if k != "metric"}
    )
    covariances = mixture.expand_covariances(actual.covariances, "diag", *actual.means.shape)
    logs = mixture.compute_log_densities(rows, actual.weights, actual.means, covariances)
    assert_array_equal(actual.labels, logs.argmax(axis=1))
    weights, expected = options.get("sample_weight", np.ones(N)), logsumexp(logs, axis=1)
    if "scale" in options:  # the likelihood is that of the scaled rows
        expected += ~np.isnan(rows) @ np.log(np.nanstd(rows.repeat(np.intp(weights), 0), axis=0))
    assert_allclose(actual.score_samples(X), expected)
    assert_allclose(actual.log_likelihood, weights @ expected)


# Each function, its check, and the options that it rejects in any pair.
CHECKS = {
    metrics.pdist: (check_pdist, set()),
    hierarchy.linkage: (check_linkage, set()),
    fc.agglomerate: (check_agglomerate, set()),
    fc.divisive: (check_divisive, set()),
    hierarchy.cophenetic_correlation: (check_correlation, set()),
    fc.build_knn_graph: (check_knn_graph, set()),
    fc.NeighborIndex: (check_neighbor_index, set()),
    fc.dbscan: (check_dbscan, set()),
    fc.hdbscan: (check_hdbscan, set()),
    fc.leiden: (check_leiden, set()),
    fc.gaussian_mixture: (check_mixture, {"sparse"}),
    metrics.silhouette_samples: (check_silhouette, set()),
    fc.choose_k: (check_choose_k, {"sparse"}),
    fc.stability: (check_stability, {"sparse"}),
    hierarchy.branch_support: (check_support, {"sparse", "gower", "haversine"}),
    fc.plot.heatmap: (check_heatmap, {"sparse", "haversine"}),
}


def get_keyword_names(function):
    return set((function.__init__ if inspect.isclass(function) else function).__kwdefaults__)


def check_pair(function, pair):
    metric = next((name for name in (*METRICS, "cityblock") if name in pair), "euclidean")
    flags = (name in pair for name in ("allow_missing", "scale", "sample_weight", "noise_label"))
    rows, distances = make_rows_and_distances(metric, *flags)
    X = next((CONVERTERS[name](rows) for name in pair & CONVERTERS.keys()), rows)
    options = {"metric": metric} | {name: ARGUMENTS[name] for name in pair & ARGUMENTS.keys()}
    if "column_tree" in pair:
        options["column_tree"] = False
    CHECKS[function][0](X, rows, distances, options)


@pytest.mark.parametrize(
    ("function", "pair"),
    [
        pytest.param(function, pair, id="-".join([function.__name__, *sorted(pair)]))
        for function, pair in itertools.product(CHECKS, PAIRS)
        if pair & ARGUMENTS.keys() <= get_keyword_names(function)
        and not (function is fc.gaussian_mixture and pair & set(METRICS))
    ],
)
def test_option_pair_is_correct_or_raises_with_advice_that_works(function, pair):
    is_made_dense = function is metrics.silhouette_samples and pair in MADE_DENSE_BY_SILHOUETTE
    unsupported = pair if pair in UNSUPPORTED_PAIRS and not is_made_dense else set()
    if function is fc.gaussian_mixture and pair in UNSUPPORTED_MIXTURE_PAIRS:
        unsupported = pair
    if not (unsupported := pair & CHECKS[function][1] or unsupported):
        check_pair(function, pair)
        return
    with pytest.raises(ValueError, match="|".join(unsupported)) as error:
        check_pair(function, pair)
    fixed_pairs = [
        fixed_pair
        for advice, follow in FIXES.items()
        if re.search(advice, str(error.value))
        for fixed_pair in follow(pair)
    ]
    assert fixed_pairs, error.value
    for fixed_pair in fixed_pairs:
        # A function may reject both options of a pair, each in a message of its own.
        if len(pair & CHECKS[function][1]) < 2:
            check_pair(function, fixed_pair)
