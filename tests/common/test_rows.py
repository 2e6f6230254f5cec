"""Checks common to every public function that takes rows."""

import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from fastclust import hierarchy, metrics, vq

from .edge_cases import EDGE_CASE_ARRAYS, INTEGER_ROWS, check_each, iter_arrays
from .error_causes import (
    count_distinct_rows,
    has_extreme_magnitude,
    has_unrepresentable_range,
    names_true_cause,
)


def is_sharded(X):
    return isinstance(X, list | tuple) and hasattr(X[0], "shape")


def make_two_labels(X):
    return np.arange(sum(part.shape[0] for part in X) if is_sharded(X) else len(X)) % 2


def make_estimator_call(name, **parameters):
    def call(X):
        model = getattr(fc, name)(2, **parameters).fit(X)
        return np.c_[model.labels_, model.transform(X)] if parameters else model.labels_

    return call


CALLS = {
    **{
        algorithm: lambda X, a=algorithm: fc.kmeans(X, 2, algorithm=a, rng=0).centers
        for algorithm in ("auto", "lloyd", "elkan", "hartigan-wong", "macqueen")
    },
    "given start": lambda X: fc.kmeans(X, 2, "first").centers,
    "cosine": lambda X: fc.kmeans(X, 2, metric="cosine", rng=0).centers,
    "refine": lambda X: fc.kmeans(X, 2, "maximin", refine=True, rng=0).centers,
    "online": lambda X: fc.kmeans(X, 2, "online", rng=0).centers,
    "approximate": lambda X: fc.kmeans(X, 2, algorithm="approximate", rng=0).centers,
    "limits": lambda X: (
        fc.kmeans(X, 2, "first", size_max=(len(make_two_labels(X)) + 1) // 2).centers
    ),
    "predict within limits": lambda X: fc.kmeans(X, 2, "first").predict(X, size_min=1),
    "nearest": lambda X: fc.kmeans(X, 2, "first").nearest(X, 2)[0],
    "predict": lambda X: fc.kmeans(X, 2, rng=0).predict(X),
    "representatives": lambda X: fc.kmeans(X, 2, "first").representatives(X, 3),
    "seeds": lambda X: fc.kmeans_seeds(X, 2, rng=0),
    "many": lambda X: fc.kmeans_many([X, X], 2, rng=0)[1].centers,
    "kmedians": lambda X: fc.kmedians(X, 2, rng=0).centers,
    "kmedoids": lambda X: fc.kmedoids(X, 2, rng=0).centers,
    "sampled kmedoids": lambda X: fc.kmedoids(X, 2, sample_size=20, rng=0).predict(X),
    "KMedoids": lambda X: fc.KMedoids(2, random_state=0).fit(X).cluster_centers_,
    "minibatch": lambda X: fc.minibatch_kmeans(X, 2, max_iter=5, rng=0).centers,
    "bisecting": lambda X: fc.bisecting_kmeans(X, 3, rng=0).centers,
    "stream": lambda X: fc.KMeansStream(2, rng=0).partial_fit(X).partial_fit(X).centers,
    **{
        name: make_estimator_call(name, random_state=0)
        for name in ("KMeans", "MiniBatchKMeans", "BisectingKMeans", "KMedians")
    },
    "AgglomerativeClustering": make_estimator_call("AgglomerativeClustering"),
    "k_means": lambda X: fc.k_means(X, 2, random_state=0)[0],
    "kmeans_plusplus": lambda X: fc.kmeans_plusplus(X, 2, random_state=0)[0],
    "whiten": vq.whiten,
    "vq": lambda X: vq.vq(X, X)[0],
    "vq.kmeans": lambda X: vq.kmeans(X, 2, 2, rng=0)[0],
    "vq.kmeans2": lambda X: vq.kmeans2(X, 2, rng=0)[0],
    "standardize": fc.standardize,
    "inverse_transform": lambda X: (s := fc.scaling(X, "range")).inverse_transform(s.transform(X)),
    "partial_fit": lambda X: fc.MiniBatchKMeans(2, random_state=0).partial_fit(X).labels_,
    **{
        f"{method} by {algorithm}": lambda X, m=method, a=algorithm: hierarchy.linkage(
            X, m, algorithm=a
        )
        for method in ("single", "average", "ward", "median")
        for algorithm in ("auto", "vector")
    },
    "linkage_vector": lambda X: fc.linkage_vector(X, "ward"),
    "ordering": lambda X: fc.linkage(X, "complete", "cityblock", optimal_ordering=True),
    "fclusterdata": lambda X: hierarchy.fclusterdata(X, 2, "maxclust"),
    "agglomerate": lambda X: fc.agglomerate(X, 2).predict(X),
    "central rows": lambda X: fc.agglomerate(X, 2, "average").representatives(X, 3),
    "divisive": fc.divisive,
    "knn graph": lambda X: fc.build_knn_graph(X, 2).indices,
    "NeighborIndex": lambda X: fc.NeighborIndex(X).query(X, 2)[0],
    "radius": lambda X: fc.NeighborIndex(X).query_radius(X, 0).indices,
    "dbscan": lambda X: fc.dbscan(X, 0, 2).predict(X),
    "hdbscan": lambda X: fc.hdbscan(X, 2).predict(X),
    "outlier scores": lambda X: fc.hdbscan(X, 2).score_outliers(X),
    "memberships": lambda X: fc.hdbscan(X, 2).predict_proba(X),
    "DBSCAN": lambda X: fc.DBSCAN(5e-324, min_samples=2).fit_predict(X),
    "KNeighborsTransformer": lambda X: (
        fc.KNeighborsTransformer(n_neighbors=1).fit(X).kneighbors()[1]
    ),
    "HDBSCAN": lambda X: fc.HDBSCAN(2).fit_predict(X),
    "approximate knn graph": lambda X: fc.build_knn_graph(X, 2, recall=0.9).indices,
    "leiden": lambda X: fc.leiden(X, 3, rng=0).predict(X),
    "leiden with limits": lambda X: fc.leiden(X, 2, n_clusters=1, rng=0).labels,
    **{
        f"{name} mixture": lambda X, n=name: fc.gaussian_mixture(X, 2, n, rng=0).predict_proba(X)
        for name in ("full", "diag")
    },
    "heatmap": lambda X: fc.plot.heatmap(X, ax=Figure().subplots()).images[0].get_array().data,
    "silhouette": lambda X: metrics.silhouette_samples(X, make_two_labels(X)),
    "calinski_harabasz": lambda X: metrics.calinski_harabasz_score(X, make_two_labels(X)),
    "davies_bouldin": lambda X: metrics.davies_bouldin_score(X, make_two_labels(X)),
    "criteria": lambda X: metrics.criteria(X, make_two_labels(X)).unexplained_share,
    "profile": lambda X: metrics.profile(X, make_two_labels(X)).explained_shares,
    "stability": lambda X: fc.stability(X, 2, over="resamples", n_runs=3, rng=0).distances,
    "choose_k": lambda X: fc.choose_k(X, 3, n_references=2, n_subsamples=1, rng=0).labels,
    "means_test": lambda X: fc.means_test(X, make_two_labels(X), n_simulations=3, rng=0).p_value,
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
each_name = pytest.mark.parametrize("name", CALLS)

# These seed by k-means‖ on Dask, so their results may differ from those in memory.
PARALLEL_SEEDED = {"many", "auto", "lloyd", "elkan", "cosine", "predict", "KMeans", "k_means"}
# The columns of each result that are in the units of X. The rest do not change with them.
CENTERS = (
    *("auto", "lloyd", "elkan", "hartigan-wong", "macqueen", "given start", "refine", "kmedians"),
    *("minibatch", "bisecting", "stream", "k_means", "kmeans_plusplus", "vq.kmeans", "vq.kmeans2"),
    *("many", "kmedoids", "KMedoids", "online", "approximate", "limits"),
)
TREES = ("linkage_vector", "ordering", "divisive", *(name for name in CALLS if " by " in name))
IN_UNITS = {
    **dict.fromkeys((*CENTERS, "inverse_transform", "heatmap"), slice(None)),
    **dict.fromkeys(("KMeans", "MiniBatchKMeans", "BisectingKMeans", "KMedians"), slice(1, None)),
    **dict.fromkeys(TREES, 2),
}


FRAME = pd.DataFrame(INTEGER_ROWS, columns=["age", "income", "visits", "member"])
VECTORS = pd.arrays.ArrowExtensionArray(pa.array(INTEGER_ROWS.tolist()))
CONTAINERS = {
    "Arrow-backed lists": pd.Series(VECTORS),
    "list": INTEGER_ROWS.tolist(),
    "columns first": np.asfortranarray(INTEGER_ROWS),
    "strided and big-endian": INTEGER_ROWS.astype(">f8").repeat(2, axis=0)[::2],
    "some columns": np.c_[INTEGER_ROWS, INTEGER_ROWS][:, :4],
    "some rows of columns": np.asfortranarray(np.r_[INTEGER_ROWS, INTEGER_ROWS])[:40],
    "masked": np.ma.masked_invalid(INTEGER_ROWS),
    "nullable": FRAME.astype({"age": "Int64", "income": "Float64", "member": "boolean"}),
    "objects and booleans": FRAME.astype({"age": object, "visits": "int8", "member": bool}),
    "Arrow-backed": FRAME.astype({"member": bool}).convert_dtypes(dtype_backend="pyarrow"),
    "Polars": pl.from_pandas(FRAME.astype({"age": int, "member": bool})),
    "Arrow": pa.Table.from_pandas(FRAME.astype({"member": bool})),
    "a series of arrays": pd.Series(list(INTEGER_ROWS), index=range(40, 0, -1)),
    "a frame of lists": pd.DataFrame({"vector": INTEGER_ROWS.tolist()}),
    "an Arrow table of lists": pa.table(
        {"vector": pa.chunked_array([INTEGER_ROWS[:9].tolist(), INTEGER_ROWS[9:].tolist()])}
    ),
    "Arrow tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(INTEGER_ROWS),
    "Polars lists": pl.Series(INTEGER_ROWS.tolist()),
    "a Polars table of arrays": pl.DataFrame({"vector": INTEGER_ROWS}),
}


@pytest.fixture(autouse=True)
def ignore_expected_warnings():
    with warnings.catch_warnings():
        for message in (
            "Only . of",
            "Number of distinct",
            "One of the clusters",
            "Some columns",
            "X looks",
            "Component . has no rows",
        ):
            warnings.filterwarnings("ignore", message)
        yield


@each_call
def test_input_containers_match_ndarray(call):
    expected = call(INTEGER_ROWS)
    for form, X in CONTAINERS.items():
        assert_array_equal(call(X), expected, form)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "whiten"])  # which takes 3-D
def test_shards_match_their_concatenation(name, tmp_path):
    np.save(tmp_path / "head.npy", INTEGER_ROWS[:7])
    forms = {
        "arrays": [INTEGER_ROWS[:20], INTEGER_ROWS[20:]],
        "frames": (FRAME[:1], FRAME[1:]),
        "vectors": [
            pa.table({"vector": part.tolist()}) for part in (INTEGER_ROWS[:9], INTEGER_ROWS[9:])
        ],
        "files": [
            np.load(tmp_path / "head.npy", "r"),
            INTEGER_ROWS[:0],
            zarr.array(INTEGER_ROWS[7:].astype("i1")),
        ],
    }
    expected = CALLS[name](INTEGER_ROWS)
    for form, X in forms.items():
        assert_allclose(CALLS[name](X), expected, rtol=1e-12, err_msg=form, strict=True)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "online"])  # which rejects it
@pytest.mark.parametrize(
    "frame", [FRAME, pd.DataFrame({"vector": VECTORS})], ids=["numbers", "vectors"]
)
def test_dask_dataframe_matches_array(name, frame):
    call, array = (
        CALLS[name],
        da.from_array(INTEGER_ROWS, (20, 4)) if name in PARALLEL_SEEDED else INTEGER_ROWS,
    )
    actual = call(dd.from_pandas(frame, npartitions=2))
    assert_allclose(np.asarray(actual), np.asarray(call(array)), rtol=1e-12, strict=True)


def test_unsupported_container_error_names_its_type():
    for X in (pl.LazyFrame(INTEGER_ROWS), FRAME.to_dict()):
        with pytest.raises(ValueError, match=f"X is a {type(X).__name__}"):
            fc.kmeans(X, 2)


@each_call
def test_non_numeric_column_error_names_it(call):
    if call is CALLS["profile"]:
        pytest.skip("A profile describes categories and missing values.")
    if call is CALLS["HDBSCAN"]:
        pytest.skip("It labels rows with missing values, as scikit-learn does.")
    incomplete = pd.array([None, *range(39)], "Int64")
    for values in (
        "Ely",
        "1.5",
        pd.Timestamp("2020-02-02"),
        pd.Categorical(["a", "b"] * 20),
        incomplete,
    ):
        with pytest.raises(ValueError, match="olumn 'town'"):
            call(FRAME.assign(town=values))


@pytest.mark.parametrize(
    "method",
    [
        lambda: fc.kmeans(FRAME, 2).predict,
        lambda: fc.KMeansStream(2).partial_fit(FRAME).partial_fit,
        lambda: fc.agglomerate(FRAME, 2).predict,
        lambda: fc.kmedoids(FRAME, 2).predict,
        lambda: fc.NeighborIndex(FRAME).query,
        lambda: fc.dbscan(FRAME, 1).predict,
        lambda: fc.hdbscan(FRAME).predict_proba,
        lambda: fc.leiden(FRAME).predict,
        lambda: fc.gaussian_mixture(FRAME, 2).predict,
        lambda: fc.scaling(FRAME).transform,
        lambda: fc.KMeans(2).fit(FRAME).predict,
        lambda: fc.MiniBatchKMeans(2).fit(FRAME).transform,
        lambda: fc.BisectingKMeans(2).fit(FRAME).predict,
    ],
)
def test_columns_are_matched_by_name(method):
    apply, reordered = method(), FRAME[["age", "visits", "income", "member"]]
    with pytest.raises(ValueError, match=r"column 'wage' where .* 'income'"):
        apply(FRAME.rename(columns={"income": "wage"}))
    if hasattr(apply.__self__, "feature_names_in_"):  # scikit-learn requires the fitted order
        with pytest.raises(ValueError, match=r"column 'visits' where .* 'income'"):
            apply(reordered)
    else:
        np.testing.assert_array_equal(apply(reordered), apply(FRAME))


def may_reject(name, X):
    """Return True if the function `name` has a documented reason to reject the finite `X`."""
    n_distinct = count_distinct_rows(X)
    return (
        not X.size
        or len(X) < 3
        or has_unrepresentable_range(X)
        or (name == "heatmap" and abs(X).max() > np.float64(1e300))
        or (name.endswith("mixture") and has_extreme_magnitude(X))
        or (name == "cosine" and not X.any(axis=1).all())
        or (name == "means_test" and n_distinct == 1)
        or (name == "choose_k" and (n_distinct < 3 or len(X) == 3))
    )


@each_name
def test_edge_case_rows_return_or_raise_with_true_cause(name):
    if name == "HDBSCAN":
        pytest.skip("It labels rows that are not finite, as scikit-learn does.")

    def check(X):
        before = X.copy()
        try:
            actual, message = CALLS[name](X), None
        except ValueError as error:
            message = str(error)
        assert_array_equal(X, before)
        if message is None:
            assert (~np.isinf(X) if name == "profile" else np.isfinite(X)).all()
            assert not np.isnan(actual).any()
        else:
            assert not np.isfinite(X).all() or may_reject(name, X), message
            assert names_true_cause(message, X), message

    check_each(check, EDGE_CASE_ARRAYS)


@pytest.mark.parametrize(
    "message",
    ["Something went wrong.", "X has no rows.", "X has NaN (first at row 0, column 0)."],
)
def test_names_true_cause_rejects_vague_and_false_messages(message):
    assert not names_true_cause(message, np.array([[0, np.nan]]))


@each_name
@pytest.mark.parametrize("exponent", [-600, 600])
def test_power_of_two_scaling_is_equivariant(name, exponent):
    if name in ("vq.kmeans", "BisectingKMeans") and exponent < 0:
        pytest.skip("the peer's tolerance is absolute")
    if name.endswith("mixture"):
        exponent //= 4  # it rejects values beyond 1e60
    expected = np.array(CALLS[name](INTEGER_ROWS), float)
    if name in IN_UNITS:
        expected[:, IN_UNITS[name]] *= 2.0**exponent
    assert_allclose(CALLS[name](np.ldexp(INTEGER_ROWS, exponent)), expected, rtol=1e-9)


CANDIDATES = [*EDGE_CASE_ARRAYS, *iter_arrays(200)]  # at least 60 pass each filter below


def select_valid(arrays):
    valid = [X for X in arrays if np.isfinite(X).all() and not may_reject("kmeans", X)]
    assert len(valid) >= 60
    return valid


@pytest.mark.parametrize("fit", [fc.kmeans, fc.kmedians])
def test_optimal_fit_of_edge_case_column_is_sorted_and_matches_breaks(fit):
    def check(column):
        result = fit(column, 2, algorithm="optimal")
        assert column.min() <= result.centers[0, 0] <= result.centers[1, 0] <= column.max()
        assert_array_equal(result.labels, result.predict(column))
        assert_array_equal(result.labels, result.breaks.searchsorted(column[:, 0]))

    check_each(check, select_valid([X[:, :1] for X in CANDIDATES]))


@pytest.mark.parametrize("scale", [None, "zscore", "range", "robust"])
def test_predict_reproduces_labels_of_edge_case_rows_with_missing_values(scale):
    def check(X):
        X[::3, 0] = np.nan
        result = fc.kmeans(X, 2, scale=scale, allow_missing=True, rng=0)
        assert np.isfinite(result.centers).all()
        assert_array_equal(result.labels, result.predict(X))

    check_each(check, select_valid([X for X in CANDIDATES if X.shape[1] > 1]))
