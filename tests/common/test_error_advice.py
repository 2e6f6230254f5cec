"""The advice in error messages works when it is followed."""

import ast
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics as sklearn_metrics

import fastclust as fc
from fastclust._core import memory

# Two clusters, under every metric and scaling that is used below.
ROWS = np.array([[9, 1], [9.5, 1.2], [10, 0.9], [1, 20], [1.3, 21], [0.8, 19.5]])
LABELS = [0, 0, 0, 1, 1, 1]
COLUMN, SPARSE, DISTANCES = ROWS[:, :1], sparse.csr_array(ROWS), squareform(pdist(ROWS))
INCOMPLETE = np.c_[ROWS, ROWS + np.where(np.eye(6, 2), np.nan, 0)]
TABLE = pd.DataFrame({"x": ROWS[:, 0], "kind": list("aaabbb")})
RECORDS = np.rec.fromarrays(ROWS.T, names="x, y")
TREE = scipy_hierarchy.linkage(ROWS, "average")
MANY_ROWS, MANY_LABELS = ROWS.repeat(50, axis=0), np.repeat(LABELS, 50)
MANY_ROWS += np.random.default_rng(0).normal(0, 0.1, MANY_ROWS.shape)
OMITTED = object()


class Case(NamedTuple):
    """`function(**arguments)` raises `advice`, and gives `expected` with each of the `fixes`."""

    advice: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    fixes: list[dict[str, Any]]
    expected: Any = LABELS
    free_bytes: int | None = None


def relabel(labels):
    return pd.factorize(np.asarray(labels))[0]


def fit_kmeans(X=ROWS, function=fc.kmeans, **options):
    return relabel(function(X, 2, rng=0, **options).labels)


def fit_medoids(X=ROWS, **options):
    return relabel(fc.KMedoids(2, random_state=0, **options).fit_predict(X))


def fit_many(stack):
    return relabel(fc.kmeans_many(stack, 2, rng=0)[0].labels)


def cut_linkage(X=ROWS, method="average", function=fc.linkage, **options):
    return relabel(scipy_hierarchy.fcluster(function(X, method, **options), 2, "maxclust"))


def cut_estimator_tree(**options):
    graph = np.ones((6, 6))
    model = fc.AgglomerativeClustering(2, connectivity=graph, **options).fit(ROWS)
    del model._heights  # as in an older pickle
    return relabel(scipy_hierarchy.fcluster(model.to_linkage(), 2, "maxclust"))


def fit_hdbscan(X=ROWS, min_cluster_size=3, **options):
    return fc.hdbscan(X, min_cluster_size, **options).labels


def predict_dbscan(X, **options):
    return fc.dbscan(X, 3, 2, **options).predict(ROWS)


def fit_leiden(X=ROWS, **options):
    return relabel(fc.leiden(X, 2, rng=0, **options).labels)


def fit_mixture(X=ROWS, n_components=2, **options):
    return relabel(fc.gaussian_mixture(X, n_components, rng=0, **options).labels)


def find_neighbor_labels(X=ROWS, n_neighbors=2, use_graph=False, **options):
    """Return the label of the farthest of each row's neighbors."""
    if use_graph:
        indices = fc.build_knn_graph(X, n_neighbors, **options).indices.reshape(len(X), -1)
    else:
        indices = fc.NeighborIndex(X, **options).query(X, n_neighbors)[0]
    return np.take(LABELS, indices[:, -1])


def compute_score(X=ROWS, function=fc.metrics.calinski_harabasz_score, **options):
    """Return True if the score is higher for `LABELS` than for a wrong partition."""
    return function(X, LABELS, **options) > function(X, [0, 1] * 3, **options)


def compute_score_of_scaled_fit(**options):
    result = fc.kmeans(ROWS, 2, scale="range", rng=0)
    return fc.metrics.calinski_harabasz_score(COLUMN, result, **options)


def list_profiled_labels(X=SPARSE, feature_names=("x", "y")):
    return fc.metrics.profile(X, LABELS, feature_names=feature_names).clusters.repeat(3)


def assess_stability(**options):
    return fc.stability(ROWS, 2, n_runs=3, rng=0, **options).over == options["over"]


def detect_clusters(**options):
    return fc.means_test(MANY_ROWS, MANY_LABELS, rng=0, **options).p_value < 0.1


def draw_heatmap(X, **options):
    import matplotlib.pyplot as plt

    try:
        return fc.plot.heatmap(X, **options) is not None
    finally:
        plt.close("all")


def draw_noise(**options):
    return fc.plot.clusters(
        ROWS, fc.dbscan(ROWS, 0.1), ax=Figure().subplots(), **options
    ).has_data()


def list_leaves_without_matplotlib(**options):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("pyplot", "collections", "patches"):
            patch.setitem(sys.modules, f"matplotlib.{name}", None)
        return fc.hierarchy.dendrogram(TREE, **options)["leaves"]


def read_labels_of_closed_client(use_predict=False):
    import dask.array as da
    from distributed import Client

    X = da.from_array(ROWS, chunks=(3, 2))
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with Client(n_workers=1, processes=False, **loopback):
        result = fc.kmeans(X, 2, rng=0)
    return relabel(result.predict(X) if use_predict else result.labels.compute())


def build_kmeans_case(advice, arguments, *fixes):
    return Case(advice, fit_kmeans, arguments, list(fixes))


def build_linkage_case(advice, arguments, *fixes):
    return Case(advice, cut_linkage, arguments, list(fixes))


def build_score_case(advice, arguments, *fixes):
    return Case(advice, compute_score, arguments, list(fixes), True)


DENSE, AUTO, EUCLIDEAN = {"X": SPARSE.toarray()}, {"algorithm": "auto"}, {"metric": "euclidean"}
MISSING = {"X": INCOMPLETE, "allow_missing": True}
SILHOUETTE = {"function": fc.metrics.silhouette_score}
DEGREES = ROWS * 4
# fmt: off
CASES = [
    Case(
        "get_feature_names_out()",
        list_profiled_labels,
        {"feature_names": {"x": 0, "y": 1}},
        [{"feature_names": np.array(["x", "y"], object)}],
    ),
    Case(
        "Use X.toarray(), or give feature_names",
        list_profiled_labels,
        {"feature_names": None},
        [{"X": ROWS}, {"feature_names": ["x", "y"]}],
    ),
    Case(
        "Give scipy.sparse.csr_array(X) for terms",
        list_profiled_labels,
        {"X": ROWS},
        [{"X": SPARSE}, {"X": TABLE, "feature_names": None}],
    ),
    # Input
    build_kmeans_case("give scale='zscore' to a function", {"X": TABLE}, {"scale": "zscore"}),
    build_linkage_case("metric='gower' to one such as", {"X": TABLE}, {"metric": "gower"}),
    build_kmeans_case("pandas.DataFrame(X)", {"X": RECORDS}, {"X": pd.DataFrame(RECORDS)}),
    build_kmeans_case("give allow_missing=True", {"X": INCOMPLETE}, MISSING),
    build_linkage_case("give allow_missing=True", {"X": INCOMPLETE}, MISSING),
    build_kmeans_case("Fit with allow_missing=True",
                      {"X": TABLE.assign(y=INCOMPLETE[:, 2]), "scale": "range"},
                      {"allow_missing": True}),
    build_kmeans_case("Use X.toarray(), or leave out scale", {"X": SPARSE, "scale": "range"},
                      DENSE, {"scale": OMITTED}),
    Case("Use X.reshape(-1, 1)", fit_kmeans, {"X": ROWS[:5, 0]},
         [{"X": ROWS[:5, 0].reshape(-1, 1)}], LABELS[:5]),
    Case("use X.reshape(-1, 1)", cut_linkage, {"X": ROWS[:5, 0]},
         [{"X": ROWS[:5, 0].reshape(-1, 1)}], LABELS[:5]),
    Case("Use obs.toarray()", fc.vq.whiten, {"obs": SPARSE}, [{"obs": SPARSE.toarray()}],
         ROWS / ROWS.std(axis=0)),
    # Distances
    build_linkage_case("use metric='precomputed', or pass", {"X": DISTANCES},
                       {"metric": "precomputed"}, {"X": squareform(DISTANCES)}),
    build_linkage_case("Give X.toarray()", {"X": SPARSE, "allow_missing": True}, DENSE),
    build_linkage_case("or give X.toarray()", {"X": SPARSE, "metric": "canberra"},
                       DENSE, EUCLIDEAN),
    build_linkage_case("Use metric='euclidean', or average or complete",
                       {"function": fc.hierarchy.linkage, "method": "ward", "metric": "cosine"},
                       EUCLIDEAN, {"method": "average"}, {"method": "complete"}),
    build_linkage_case("give np.radians(X)", {"X": DEGREES, "metric": "haversine"},
                       {"X": np.radians(DEGREES)}),
    # k-means
    build_kmeans_case("Use algorithm='auto'", {"algorithm": "macqueen", "metric": "cosine"}, AUTO),
    build_kmeans_case("Use algorithm='auto'", {"algorithm": "hartigan-wong", **MISSING}, AUTO),
    build_kmeans_case("Use algorithm='auto'", {"algorithm": "approximate", "tol": 0.1}, AUTO),
    build_kmeans_case("Use metric='euclidean' with no checkpoint, or algorithm='auto'",
                      {"X": COLUMN - 5, "algorithm": "optimal", "metric": "cosine"},
                      EUCLIDEAN, AUTO),
    build_kmeans_case("metric='cosine', and algorithm='auto' or 'approximate'",
                      {"size_max": 3, "algorithm": "macqueen"},
                      AUTO, {"algorithm": "approximate"}, AUTO | {"metric": "cosine", "n_init": 2}),
    build_kmeans_case("Use metric='euclidean', or impute", {"metric": "cosine", **MISSING},
                      EUCLIDEAN),
    build_kmeans_case("Use metric='euclidean', or leave out scale",
                      {"metric": "cosine", "scale": "zscore"}, EUCLIDEAN, {"scale": OMITTED}),
    build_kmeans_case("Use X.toarray(), or leave out size_min", {"X": SPARSE, "size_max": 3},
                      DENSE, {"size_max": OMITTED}),
    build_kmeans_case("Give sample_weight, or use size_min and size_max", {"weight_max": 3},
                      {"sample_weight": np.ones(6)}, {"weight_max": OMITTED, "size_max": 3}),
    build_kmeans_case("For that sum, use weight_max", {"sample_weight": [9] * 6, "size_max": 27},
                      {"size_max": OMITTED, "weight_max": 27}, {"size_max": 3}),
    build_kmeans_case("Use init='k-means++'", {"X": SPARSE, "init": "online"},
                      {"init": "k-means++"}),
    build_kmeans_case("init=np.reshape(init, (-1, 1))", {"X": COLUMN, "init": [1, 5]},
                      {"init": np.reshape([1, 5], (-1, 1))}, {"init": COLUMN[[1, 5]]}),
    build_kmeans_case("Use fastclust.kmedians", {"metric": "cityblock"},
                      {"function": fc.kmedians, "metric": OMITTED}),
    build_kmeans_case("Use kmeans, or X.toarray()", {"X": SPARSE, "function": fc.kmedians},
                      DENSE, {"function": fc.kmeans}),
    build_kmeans_case("use algorithm='auto' with n_init or refine", {"algorithm": "optimal"},
                      {"X": COLUMN}, AUTO | {"n_init": 2}),
    Case("stack.to_numpy().T", fit_many, {"stack": pd.DataFrame(ROWS)},
         [{"stack": pd.DataFrame(ROWS).to_numpy().T}, {"stack": [pd.DataFrame(ROWS)]}]),
    Case("Call predict(X)", read_labels_of_closed_client, {}, [{"use_predict": True}]),
    # k-medoids
    Case("Use method='fasterpam', or sample_size=None", fit_medoids,
         {"method": "pam", "sample_size": 4}, [{"method": "fasterpam"}, {"sample_size": None}]),
    Case("Use method='fasterpam' with a small sample_size", fit_medoids,
         {"X": MANY_ROWS, "method": "pam"}, [{"method": "fasterpam", "sample_size": 20}],
         MANY_LABELS, 10**5),
    Case("Give a smaller sample_size", fit_medoids, {"X": MANY_ROWS}, [{"sample_size": 20}],
         MANY_LABELS, 10**5),
    # Trees
    build_linkage_case("Use method='flexible'", {"beta": -0.25}, {"method": "flexible"}),
    Case("Use optimal_ordering=False", cut_linkage,
         {"X": MANY_ROWS, "optimal_ordering": True, "memory_budget": 10**6},
         [{"optimal_ordering": False}], MANY_LABELS),
    Case("Use algorithm='vector'", cut_linkage,
         {"X": MANY_ROWS, "method": "ward", "algorithm": "matrix", "memory_budget": 10**5},
         [{"algorithm": "vector"}], MANY_LABELS),
    Case("with algorithm='vector' for rows under single", cut_linkage,
         {"X": pdist(MANY_ROWS), "method": "ward", "memory_budget": 10**5},
         [{"X": MANY_ROWS, "algorithm": "vector"}], MANY_LABELS),
    Case("Set compute_full_tree=True", cut_estimator_tree,
         {"compute_full_tree": False, "compute_distances": True}, [{"compute_full_tree": True}]),
    Case("Set compute_distances=True", cut_estimator_tree, {}, [{"compute_distances": True}]),
    Case("Give the result of inconsistent(Z)", partial(fc.hierarchy.fcluster, TREE, 1),
         {"R": TREE[1:]}, [{"R": scipy_hierarchy.inconsistent(TREE)}],
         scipy_hierarchy.fcluster(TREE, 1)),
    Case("Give the result of inconsistent(Z)", partial(fc.hierarchy.maxinconsts, TREE),
         {"R": TREE[1:]}, [{"R": scipy_hierarchy.inconsistent(TREE)}],
         scipy_hierarchy.maxinconsts(TREE, scipy_hierarchy.inconsistent(TREE))),
    Case("pass no_plot=True", list_leaves_without_matplotlib, {}, [{"no_plot": True}],
         scipy_hierarchy.leaves_list(TREE)),
    Case("Give X.toarray()", lambda X: fc.hierarchy.branch_support(X, n_resamples=2, rng=0)[0],
         {"X": SPARSE}, [DENSE], TREE),
    # Neighbors and density
    Case("Give the rows and their metric, or use build_knn_graph", find_neighbor_labels,
         {"X": DISTANCES, "metric": "precomputed"},
         [{"X": ROWS, **EUCLIDEAN}, {"use_graph": True}]),
    Case("Reduce n_neighbors", find_neighbor_labels, {"n_neighbors": 7}, [{"n_neighbors": 3}]),
    Case("Use 'auto'", fit_hdbscan, {"X": SPARSE, "algorithm": "kd_tree"}, [AUTO]),
    Case("Reduce min_samples, which defaults to min_cluster_size", fit_hdbscan,
         {"min_cluster_size": 3, "min_samples": 7}, [{"min_samples": 2}, {"min_samples": OMITTED}]),
    Case("Raise it, or leave it out", fit_hdbscan, {"max_cluster_size": 2},
         [{"max_cluster_size": 3}, {"max_cluster_size": OMITTED}]),
    Case("Fit it to the rows, with their metric", predict_dbscan,
         {"X": DISTANCES, "metric": "precomputed"}, [{"X": ROWS, **EUCLIDEAN}]),
    # Communities and mixtures
    Case("Give either the rows as X or a graph as adjacency", fit_leiden,
         {"adjacency": DISTANCES < 5}, [{"X": None}, {"adjacency": OMITTED}]),
    Case("or pass rows as X", fit_leiden, {"X": None, "adjacency": ROWS},
         [{"adjacency": DISTANCES < 5}, {"X": ROWS, "adjacency": OMITTED}]),
    Case("Leave them out", fit_leiden, {"X": None, "adjacency": DISTANCES < 5, "scale": "range"},
         [{"scale": OMITTED}]),
    Case("Give only one of the two", fit_leiden, {"n_clusters": 2, "resolution": 0.5},
         [{"n_clusters": OMITTED}, {"resolution": OMITTED}]),
    Case("or 1 for exact neighbors", fit_leiden, {"recall": 95}, [{"recall": 0.95}, {"recall": 1}]),
    Case("Rescale X, or give scale='zscore'", fit_mixture, {"X": ROWS * 1e70},
         [{"X": ROWS}, {"scale": "zscore"}]),
    Case("Use covariance_type='diag', or fewer features", fit_mixture, {"X": np.tile(ROWS, 50)},
         [{"covariance_type": "diag"}, {"X": ROWS}], LABELS, 10**5),
    Case("Increase reg_covar", fit_mixture, {"X": ROWS[[0, 0, 0, 3, 4, 5]], "reg_covar": 0},
         [{"reg_covar": 1e-6}]),
    Case("Raise max_iter or tol", fit_mixture, {"max_iter": 1}, [{"max_iter": 9}]),
    # Scores
    build_score_case("Give the rows without metric, or use silhouette_score",
                     {"X": DISTANCES, "metric": "precomputed"},
                     {"X": ROWS, "metric": OMITTED}, SILHOUETTE),
    build_score_case("give metric='euclidean' for Euclidean", {"metric": "canberra"},
                     EUCLIDEAN, SILHOUETTE),
    build_score_case("add scale='zscore'", {"X": TABLE, "metric": "gower"},
                     EUCLIDEAN | {"scale": "zscore"}, SILHOUETTE),
    build_score_case("Use silhouette_score, or give metric='euclidean'.",
                     {"metric": "cosine", **MISSING}, EUCLIDEAN, SILHOUETTE),
    Case("Use np.fill_diagonal(X, 0)",
         partial(fc.metrics.silhouette_score, labels=LABELS, metric="precomputed"),
         {"X": DISTANCES + np.eye(6) / 9}, [{"X": DISTANCES}],
         sklearn_metrics.silhouette_score(ROWS, LABELS)),
    Case("Use sparse=True",
         lambda **options: fc.metrics.contingency_matrix(range(300), range(300), **options).trace(),
         {}, [{"sparse": True}], 300, 10**5),
    Case("give scale='zscore', or scale=None", compute_score_of_scaled_fit, {},
         [{"scale": "zscore"}, {"scale": None}],
         sklearn_metrics.calinski_harabasz_score(COLUMN, LABELS)),
    # Studies
    Case("Use X.toarray()",
         lambda X: relabel(fc.stability(X, 2, n_runs=3, scale="range", rng=0).labels),
         {"X": SPARSE}, [DENSE]),
    Case("Use over='resamples', without start", assess_stability,
         {"method": "ward", "over": "starts", "start": LABELS},
         [{"over": "resamples", "start": OMITTED}], True),
    Case("Give a method that repeats the fit",
         lambda **options: assess_stability(labels=fc.dbscan(ROWS, 3, 2), **options),
         {"over": "resamples"}, [{"method": lambda X, k: fc.dbscan(X, 3, 2)}], True),
    Case("Use over='starts'", assess_stability, {"over": "resamples", "start": LABELS},
         [{"over": "starts"}], True),
    Case("give over='starts'", assess_stability,
         {"method": lambda X, labels: [*labels], "over": "resamples"},
         [{"over": "starts"}], True),
    Case("give numeric rows and metric='euclidean'", detect_clusters, {"metric": "canberra"},
         [EUCLIDEAN], True),
    Case("Leave out cluster, or use null='unimodal'", detect_clusters,
         {"metric": "chebyshev", "null": "gaussian", "cluster": "average"},
         [{"cluster": OMITTED}, {"null": "unimodal"}], True),
    # Plots
    Case("Use kind='scatter'", draw_noise, {"kind": "map"}, [{"kind": "scatter"}], True),
    Case("Give allow_missing=True to standardize", draw_heatmap, {"X": INCOMPLETE}, [MISSING],
         True),
    Case("Give column_tree=False", draw_heatmap,
         {"X": np.c_[ROWS, np.zeros(6)], "metric": "cosine"}, [{"column_tree": False}], True),
]
# fmt: on


def call_function(case, fix):
    arguments = case.arguments | fix
    with pytest.MonkeyPatch.context() as patch:
        if case.free_bytes:
            patch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
            patch.setattr(memory, "get_available_memory", lambda: case.free_bytes)
        return case.function(**{k: v for k, v in arguments.items() if v is not OMITTED})


def capture_message(case):
    # The suite turns warnings into errors, so their advice is checked too.
    errors = ValueError, TypeError, MemoryError, ImportError, UserWarning
    with pytest.raises(errors, match=re.escape(case.advice)) as caught:
        call_function(case, {})
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.advice)
def test_advice_resolves_the_error(case):
    capture_message(case)
    for fix in case.fixes:
        assert_allclose(call_function(case, fix), case.expected, err_msg=str(fix))


# An imperative, and later in its sentence an option with a value or a call.
ADVICE = re.compile(r"\b((?i:use|give|pass|set|call|try|add|convert)|with) .*\w(=\S|\()")
# The starts of literals of that form that are not advice in an error.
EXEMPT = (
    "Cannot set 'eps' when sparse=True",
    "This judges the search.",
    "The criteria favor a k",
    "It has the best score",
)


def find_advice(source):
    """Yield each string literal of `source` that gives advice, with "{}" for a field."""
    skipped = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Expr):  # a docstring, if its value is a literal
            skipped.add(node.value)
        if node in skipped or not isinstance(node, ast.JoinedStr | ast.Constant):
            continue
        skipped.update(parts := getattr(node, "values", [node]))
        text = "".join(str(part.value) if type(part) is ast.Constant else "{}" for part in parts)
        if "\n" not in text and any(map(ADVICE.search, re.split(r"\. +", text))):
            yield text.strip()


def test_find_advice_skips_docstrings_and_plain_sentences():
    source = '"""Use a=1."""\nE("Use it. a=1.")\nE(f"X has {n}. Give {x}.f(), " "or b=2.")'
    assert list(find_advice(source)) == ["X has {}. Give {}.f(), or b=2."]


def test_cases_cover_all_advice_in_the_package():
    messages = "\n".join(map(capture_message, CASES))
    uncovered = [
        f"{path.name}: {text}"
        for path in Path(fc.__file__).parent.rglob("*.py")
        for text in find_advice(path.read_text(encoding="utf-8"))
        if not text.startswith(EXEMPT)
        and not re.search(".*".join(map(re.escape, text.split("{}"))), messages)
    ]
    assert not uncovered, "Add a Case for each of these:\n" + "\n".join(uncovered)
