"""A call that works without the patch gives the same values and types under it."""

import copy
import inspect
import logging
import warnings
from functools import partial

import fastcluster
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy, vq
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.metrics import cluster as scores

import fastclust as fc
from fastclust._compat.patch import find_counterparts
from tests.support import make_gaussian_data

LABELS, PREDICTED = np.arange(30) % 3, np.random.default_rng(0).integers(4, size=30)
X = make_gaussian_data(30, 3) + 4 * LABELS[:, None]
FRAME, WEIGHTS = pd.DataFrame(X, columns=list("abc")), 0.5 + PREDICTED
D, Z = pdist(X), hierarchy.linkage(X, "average")
R, SQUARE = hierarchy.inconsistent(Z), squareform(D)
METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
KMEANS = ["KMeans", "MiniBatchKMeans", "BisectingKMeans"]
LABEL_SCORES = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "completeness_score",
    "contingency_matrix",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "rand_score",
    "v_measure_score",
]
ROW_SCORES = [
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "silhouette_samples",
    "silhouette_score",
]

ROWS = {
    "array": X,
    "list": X.tolist(),
    "integers": (X * 1000).astype(int),
    "list of integers": (X * 1000).astype(int).tolist(),
    "float32": X.astype("f4"),
    "float16": X.astype("f2"),
    "big-endian": X.astype(">f4"),
    "objects": X.astype(object),
    "numerals": X.astype(str),
    "Fortran order": np.asfortranarray(X),
    "nothing masked": np.ma.array(X),
    "matrix": X.view(np.matrix),
    "frame": FRAME,
    "float32 frame": FRAME.astype("f4"),
    "nullable frame": FRAME.astype("Float64"),
    "frame of numerals": FRAME.astype(str),
    "frame of dates": pd.DataFrame((X * 1000).astype(int).astype("M8[s]")),
    "Polars": pl.DataFrame(X),
    "sparse matrix": sparse.csr_matrix(X),
    "sparse array": sparse.coo_array(X),
    "one column": X[:, :1],
    "one row": X[:1],
    "no rows": X[:0],
}
LABELINGS = {
    "array": LABELS - 1,
    "list": LABELS.tolist(),
    "fractions": LABELS + 0.5,
    "booleans": LABELS > 0,
    "text": LABELS.astype(str),
    "categories": pd.Series(pd.Categorical(LABELS, [2, 0, 5, 1])),
    "column": LABELS[:, None],
    "one cluster": LABELS * 0,
    "empty": [],
}


def compute_cosine(u, v):
    """Return the cosine distance, which can round below zero."""
    return 1 - u @ v / (np.linalg.norm(u) * np.linalg.norm(v))


def bind_call(module, name, *args, **kwargs):
    """Return a program that looks up `name` when it runs, and calls it on copied arguments."""
    return lambda: getattr(module, name)(*copy.deepcopy(args), **copy.deepcopy(kwargs))


def assert_same(actual, expected):
    if isinstance(expected, sklearn.base.BaseEstimator):
        actual, expected = (
            {name: value for name, value in vars(model).items() if name.endswith("_")}
            for model in (actual, expected)
        )
    if isinstance(expected, np.generic) and not isinstance(actual, np.generic):
        expected = expected.item()
    assert type(actual) is type(expected)
    if isinstance(expected, hierarchy.ClusterNode):
        assert_same(vars(actual), vars(expected))
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        assert_same([actual[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif sparse.issparse(expected):
        assert_same(actual.toarray(), expected.toarray())
    elif np.asarray(expected).dtype.kind == "f":
        # The originals derive float32 distances from dot products, which are inexact near zero.
        atol = 1e-5 if np.asarray(expected).dtype == float else 5e-3
        assert_allclose(actual, expected, rtol=1e-5, atol=atol, strict=True)
    else:
        assert_array_equal(actual, expected, strict=True)


def assert_parity(*programs):
    """Compare patched and unpatched results of each program that succeeds unpatched."""
    expected = {}
    with warnings.catch_warnings(action="ignore"):
        for index, program in enumerate(programs):
            try:
                expected[index] = program()
            except Exception:
                continue
        assert expected
        with fc.patch():
            for index, result in expected.items():
                try:
                    assert_same(programs[index](), result)
                except Exception as error:
                    error.add_note(f"In program {index}.")
                    raise


def make_kmeans_program(name, rows=X, weights=None, **parameters):
    def program():
        model = getattr(cluster, name)(3, random_state=0, **parameters)
        model.fit(rows, sample_weight=weights)
        return model, model.predict(rows), model.transform(rows), model.score(rows)

    return program


def make_agglomerative_program(rows=X, **parameters):
    return lambda: cluster.AgglomerativeClustering(**parameters).fit(rows)


@pytest.mark.parametrize("container", ROWS)
def test_parity_for_row_containers(container):
    rows = ROWS[container]
    assert_parity(
        *(bind_call(module, "linkage", rows, "average") for module in (hierarchy, fastcluster)),
        bind_call(hierarchy, "fclusterdata", rows, 3, "maxclust"),
        bind_call(fastcluster, "linkage_vector", rows, "ward"),
        bind_call(vq, "whiten", rows),
        bind_call(vq, "vq", rows, rows),
        bind_call(vq, "kmeans", rows, 3, thresh=0, seed=0),
        bind_call(vq, "kmeans2", rows, 3, minit="++", seed=0),
        *(bind_call(scores, name, rows, LABELS) for name in ROW_SCORES),
        bind_call(cluster, "k_means", rows, 3, random_state=0, return_n_iter=True),
        bind_call(cluster, "kmeans_plusplus", rows, 3, random_state=0),
        *(make_kmeans_program(name, rows) for name in KMEANS),
        make_agglomerative_program(rows),
        lambda: cluster.DBSCAN(1.7).fit(rows),
        bind_call(cluster, "dbscan", rows, 1.7, sample_weight=WEIGHTS),
        lambda: np.sort(cluster.HDBSCAN(min_samples=1).fit(rows).probabilities_),
    )


def test_parity_for_upcast_float32_frames():
    assert_parity(*(make_kmeans_program(name, pl.DataFrame(X.astype("f4"))) for name in KMEANS))


@pytest.mark.parametrize("container", LABELINGS)
def test_parity_for_label_containers(container):
    labels = LABELINGS[container]
    assert_parity(
        *(
            bind_call(scores, name, labels, other)
            for name in LABEL_SCORES
            for other in (labels, PREDICTED)
        ),
        *(bind_call(scores, name, X, labels=labels) for name in ROW_SCORES),
    )


@pytest.mark.parametrize(
    "metric",
    [
        *["cityblock", "l1", "sqeuclidean", "minkowski", "chebyshev", "cosine", "correlation"],
        *["canberra", "seuclidean", "mahalanobis", "haversine", "nan_euclidean", compute_cosine],
    ],
)
def test_parity_for_metrics(metric):
    angles = X[:, :2] / 9 if metric == "haversine" else X
    with_zeros = np.vstack([0 * angles[:1], angles[1:]])
    for rows in [angles] if callable(metric) else [angles, angles.astype("f4"), with_zeros]:
        assert_parity(
            bind_call(hierarchy, "linkage", rows, "average", metric),
            bind_call(fastcluster, "linkage", rows, "ward", metric),
            bind_call(fastcluster, "linkage_vector", rows, metric=metric),
            bind_call(scores, "silhouette_samples", rows, LABELS, metric=metric),
            bind_call(scores, "silhouette_score", sparse.csr_array(rows), LABELS, metric=metric),
        )


@pytest.mark.parametrize("metric", ["hamming", "jaccard", "dice", "yule", lambda u, v: sum(u ^ v)])
def test_parity_for_boolean_metrics(metric):
    rows = make_gaussian_data(30, 300) > 0
    assert_parity(
        bind_call(hierarchy, "linkage", rows, "average", metric),
        bind_call(fastcluster, "linkage", rows, "complete", metric),
        bind_call(scores, "silhouette_samples", rows, LABELS, metric=metric),
    )


@pytest.mark.parametrize("method", METHODS)
def test_parity_for_condensed_distances(method):
    infinite = np.where(np.arange(len(D)) == 2, np.inf, D)
    for distances in (D, D.tolist(), D.astype("f4"), pd.Series(D), D - 1, infinite):
        assert_parity(
            bind_call(hierarchy, method, y=distances),
            bind_call(fastcluster, method, D=distances),
            bind_call(fastcluster, "linkage", X=distances, method=method, preserve_input=False),
        )


@pytest.mark.parametrize("tree", [Z, Z.tolist(), hierarchy.linkage(X.round(), "complete")])
def test_parity_for_tree_functions(tree):
    criteria = ["inconsistent", "distance", "maxclust", "monocrit", "maxclust_monocrit"]
    assert_parity(
        *(bind_call(hierarchy, name, tree) for name in ("cut_tree", "maxdists", "leaves_list")),
        *(bind_call(hierarchy, "fcluster", tree, 3, c, monocrit=Z[:, 2].copy()) for c in criteria),
        *(bind_call(hierarchy, "cut_tree", tree, count) for count in (3, 2.5, [2, 5], range(2, 4))),
        bind_call(hierarchy, "cut_tree", tree, height=[1, 2.5]),
        *(bind_call(hierarchy, "inconsistent", tree, d=depth) for depth in (1, 3, 2.5)),
        bind_call(hierarchy, "cophenet", tree, D),
        bind_call(hierarchy, "maxRstat", tree, R, 1),
        bind_call(hierarchy, "maxinconsts", tree, R),
        bind_call(hierarchy, "leaders", tree, hierarchy.fcluster(tree, 3, "maxclust")),
        bind_call(hierarchy, "to_tree", tree, rd=True),
        bind_call(hierarchy, "from_mlab_linkage", hierarchy.to_mlab_linkage(tree)),
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p": 4, "truncate_mode": "lastp", "show_leaf_counts": False},
        {"p": 2, "truncate_mode": "level", "leaf_label_func": repr},
        {"labels": list("abc" * 10), "color_threshold": 2, "above_threshold_color": "k"},
        {"count_sort": "descending", "link_color_func": lambda node: f"C{node % 9}"},
        {"distance_sort": True, "orientation": "left"},
    ],
)
def test_parity_for_dendrograms(options):
    def draw_dendrogram():
        axes = Figure().subplots()
        layout = hierarchy.dendrogram(Z, ax=axes, **options)
        texts = [(text.get_text(), text.get_rotation()) for text in axes.get_xticklabels()]
        return layout, texts, [len(lines.get_paths()) for lines in axes.collections]

    assert_parity(bind_call(hierarchy, "dendrogram", Z, no_plot=True, **options), draw_dendrogram)


def test_link_color_palette_persists_across_patch():
    def get_colors():
        return set(hierarchy.dendrogram(Z, color_threshold=99, no_plot=True)["color_list"])

    try:
        hierarchy.set_link_color_palette(["r"])
        with fc.patch():
            assert get_colors() == {"r"}
            hierarchy.set_link_color_palette(["g"])
            assert get_colors() == {"g"}
        assert get_colors() == {"g"}
    finally:
        hierarchy.set_link_color_palette(None)
    assert fc.hierarchy.dendrogram(Z, color_threshold=99, no_plot=True)["color_list"][0] == "C1"


def test_dendrogram_draws_tree_beyond_recursion_limit():
    chain, axes = hierarchy.linkage(np.arange(1500.0)[:, None] ** 2), Figure().subplots()
    with fc.patch():
        hierarchy.dendrogram(chain, ax=axes, no_labels=True)
    assert sum(len(lines.get_paths()) for lines in axes.collections) == 1499


def test_parity_for_vq_options():
    seed_options = {"rng": 0}, {"seed": 0}, {"seed": np.random.default_rng(0)}
    assert_parity(
        *(bind_call(vq, "kmeans", X, k, 2, 0, **s) for k in (3, 3.0, X[:3]) for s in seed_options),
        *(
            bind_call(vq, "kmeans2", X, 3, minit=m, **s)
            for m in ("random", "points")
            for s in seed_options
        ),
        bind_call(vq, "kmeans2", X[:, 0], X[:3, 0], 2.0, minit="matrix"),
        bind_call(vq, "whiten", np.where(X > 9, np.nan, X), check_finite=False),
    )


def test_parity_for_score_options():
    def run_with_config(setting, program):
        with sklearn.config_context(**setting):
            return program()

    def score_with_global_rng():
        rng = np.random.mtrand._rand
        state = rng.get_state()
        score = scores.silhouette_score(X, LABELS, sample_size=20)
        rng.set_state(state)
        return score

    table, silhouette = scores.contingency_matrix(LABELS, PREDICTED), "silhouette_score"
    as_sparse = bind_call(scores, "contingency_matrix", LABELS, PREDICTED, sparse=True)
    assert_parity(
        *(
            partial(run_with_config, {"sparse_interface": i}, as_sparse)
            for i in ("sparray", "spmatrix")
        ),
        bind_call(scores, "contingency_matrix", LABELS, PREDICTED, eps=0.5, dtype="f4"),
        *(
            bind_call(scores, "mutual_info_score", None, None, contingency=t)
            for t in (table, table / 7)
        ),
        bind_call(scores, "adjusted_mutual_info_score", LABELS, PREDICTED, average_method="max"),
        bind_call(scores, "v_measure_score", LABELS, PREDICTED, beta=2),
        bind_call(scores, silhouette, SQUARE, LABELS, metric="precomputed"),
        bind_call(scores, silhouette, X, LABELS, metric="minkowski", p=3, n_jobs=1),
        bind_call(scores, silhouette, X, LABELS, metric="mahalanobis", ensure_all_finite=False),
        bind_call(scores, silhouette, X, LABELS, squared=True),
        bind_call(scores, silhouette, X, LABELS, sample_size=20, random_state=0),
        score_with_global_rng,
    )


@pytest.mark.parametrize("name", KMEANS)
def test_parity_for_kmeans_options(name):
    def run_subclass():
        class Squared(getattr(cluster, name)):
            def __init__(self, k=3):
                self.k = k
                super().__init__(k, random_state=0)

            def transform(self, X):
                return super().transform(X) ** 2

        return sklearn.clone(Squared()).fit(X).transform(X)

    def transform_to_frame():
        with sklearn.config_context(transform_output="pandas"):
            return getattr(cluster, name)(3, random_state=0).fit_transform(FRAME)

    assert_parity(
        *(
            make_kmeans_program(name, weights=w)
            for w in (2, WEIGHTS.tolist(), pd.Series(WEIGHTS), PREDICTED > 0)
        ),
        *(
            make_kmeans_program(name, init=init, n_init=2)
            for init in ("random", X[:3].tolist(), FRAME[:3])
        ),
        make_kmeans_program(name, max_iter=1),
        make_kmeans_program(name, algorithm="elkan", copy_x=False, tol=0),
        make_kmeans_program(
            name, weights=WEIGHTS, batch_size=7, init_size=9, reassignment_ratio=0.5
        ),
        make_kmeans_program(name, bisecting_strategy="largest_cluster"),
        run_subclass,
        transform_to_frame,
    )


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_parity_for_agglomerative_options(linkage):
    threshold = {"n_clusters": None, "distance_threshold": 2}
    assert_parity(
        *(
            make_agglomerative_program(linkage=linkage, metric=m)
            for m in ("l1", "cosine", "canberra")
        ),
        make_agglomerative_program(linkage=linkage, metric=sklearn.metrics.pairwise_distances),
        make_agglomerative_program(SQUARE, linkage=linkage, metric="precomputed", **threshold),
    )


@pytest.mark.parametrize("name", [*KMEANS, "AgglomerativeClustering"])
def test_isinstance_accepts_original_estimator_under_patch(name):
    original = getattr(cluster, name)()
    with fc.patch():
        assert isinstance(original, getattr(cluster, name))
        assert not isinstance(original, type("Subclass", (getattr(cluster, name),), {}))
    assert not isinstance(original, getattr(fc, name))


def test_patch_preserves_signatures():
    names = {original.__name__ for original, _ in find_counterparts()} - {"KMeans"}
    modules = hierarchy, vq, fastcluster, cluster, scores
    assert_parity(
        lambda: [str(inspect.signature(vars(m)[n])) for m in modules for n in names & {*vars(m)}]
    )


def test_kmeans_signature_only_appends_keyword_parameters():
    actual, expected = (
        [(p.name, p.kind, p.default) for p in inspect.signature(module.KMeans).parameters.values()]
        for module in (fc, cluster)
    )
    assert actual[: len(expected)] == expected
    assert {kind for _, kind, _ in actual[len(expected) :]} == {inspect.Parameter.KEYWORD_ONLY}


def test_dispatch_does_not_fall_back_for_arrays(caplog):
    with caplog.at_level(logging.DEBUG, "fastclust"):
        test_parity_for_row_containers("array")
        test_parity_for_label_containers("array")
        test_parity_for_tree_functions(Z)
    assert caplog.text.count("fastclust ran") > 50
    assert [m for m in caplog.messages if "original" in m and "inconsistent" not in m] == []


def test_dispatch_raises_original_error_if_both_reject():
    with fc.patch(), pytest.raises(FloatingPointError):
        fastcluster.linkage([1.0, np.nan, 2.0])


MASKED, PROPORTIONS = np.ma.masked_greater(X, 9), abs(X) / abs(X).sum(axis=1, keepdims=True)
precomputed = partial(bind_call, scores, "silhouette_score", labels=LABELS, metric="precomputed")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (bind_call(hierarchy, "cophenet", [[5.0, 17, 1, 2]]), "before it is formed"),
        (bind_call(hierarchy, "linkage", MASKED), "NaN"),
        (bind_call(vq, "vq", MASKED, X[:3], check_finite=False), "NaN"),
        (bind_call(scores, "davies_bouldin_score", MASKED, LABELS), "NaN"),
        (bind_call(scores, "rand_score", np.ma.masked_equal(LABELS, 0), PREDICTED), "missing"),
        (make_kmeans_program("KMeans", MASKED), "NaN"),
        (precomputed(SQUARE + np.triu(SQUARE)), "not symmetric"),
        (precomputed(sparse.csr_array(SQUARE * (SQUARE < 3))), "sparse"),
        (
            bind_call(hierarchy, "linkage", X, "average", lambda u, v: 1 / (1 + sum(abs(u - v)))),
            "itself",
        ),
        (bind_call(scores, "silhouette_score", X, LABELS, metric=lambda u, v: u @ v), "itself"),
        (bind_call(hierarchy, "linkage", PROPORTIONS, "complete", "mahalanobis"), "singular"),
        (
            bind_call(scores, "silhouette_score", PROPORTIONS, LABELS, metric="mahalanobis"),
            "singular",
        ),
    ],
)
def test_dispatch_reraises_if_original_would_be_wrong(program, message):
    with fc.patch(), pytest.raises(ValueError, match=message):
        program()
