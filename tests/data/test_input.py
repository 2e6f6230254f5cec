import dask.array as da
import dask.dataframe as dd
import ml_dtypes
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import sparse

import fastclust as fc
from tests.support import assert_same_fit

X = np.random.default_rng(0).integers(50, size=(40, 3)).astype(float)
COLUMNS = dict(zip("abc", X.T, strict=True))
INDEXED = pd.DataFrame(COLUMNS, index=np.arange(40) ** 3)
CONTAINERS = {
    "int64": X.astype(int),
    "uint8": X.astype(np.uint8),
    "float16": X.astype(np.float16),
    "objects": X.astype(object),
    "big-endian": X.astype(">f8"),
    "lists": X.tolist(),
    "Fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1].copy()[::-1],
    "unaligned": np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "masked": np.ma.array(X),
    "pandas": pd.DataFrame(COLUMNS),
    "nullable": pd.DataFrame(COLUMNS).astype({"a": "Int64", "b": "Float32"}),
    "Polars": pl.DataFrame(COLUMNS).cast({"a": pl.Int32}),
    "Arrow": pa.table(COLUMNS),
    "Arrow batch": pa.record_batch(COLUMNS),
    "Arrow with an index": pa.Table.from_pandas(INDEXED.rename_axis("id")),
    "Arrow with two indexes": pa.Table.from_pandas(INDEXED.set_index(INDEXED.index, append=True)),
    "Polars with an index": pl.from_arrow(pa.Table.from_pandas(INDEXED)),
    "bfloat16": X.astype(ml_dtypes.bfloat16),
    "xarray": xr.DataArray(X),
    "xarray on Dask": xr.Variable(("row", "feature"), da.from_array(X, 9)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_input_containers_match_ndarray(container):
    result = fc.kmeans(CONTAINERS[container], 4, rng=0)
    assert_same_fit(result, fc.kmeans(X, 4, rng=0))
    assert_array_equal(result.predict(CONTAINERS[container]), result.labels)


@pytest.mark.parametrize("scale", [1, 1e200])
def test_input_is_not_modified(scale):
    arrays = X * scale, X[:4] * scale, np.arange(40.0)
    copies = [array.copy() for array in arrays]
    fc.kmeans(arrays[0], 4, arrays[1], sample_weight=arrays[2]).predict(arrays[0])
    for array, copy in zip(arrays, copies, strict=True):
        assert_array_equal(array, copy)
        assert array.flags.writeable


@pytest.mark.parametrize(
    ("argument", "value", "message"),
    [
        ("X", [[0.0], [np.nan]], "NaN or infinity in 1 of 2 rows .*row 1.*Drop"),
        ("X", [[-np.inf], [0.0]], "NaN or infinity"),
        ("X", [[None], [0.0]], "NaN or infinity"),
        ("X", np.ma.masked_less(X, 9), "NaN or infinity"),
        ("X", pd.DataFrame({"a": [1, None]}, dtype="Int64"), "NaN .*column 'a'"),
        ("X", pl.DataFrame({"a": [1, None]}), "NaN .*column 'a'"),
        ("X", pa.table({"a": [1, None]}), "NaN .*column 'a'"),
        ("X", pd.DataFrame({"a": [1, 2], "b": ["1", "2"]}), "Column 'b' .*text"),
        ("X", pl.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "Column 'b' .*text"),
        ("X", [["1"], ["2"]], "text"),
        ("X", X * 1j, "complex"),
        ("X", X.astype(int).astype("M8[s]"), "dates"),
        ("X", [], "no rows"),
        ("X", np.empty((0, 3)), "no rows"),
        ("X", np.empty((3, 0)), "no columns"),
        ("X", X[0], "must be 2-D.*reshape"),
        ("X", X[None], "must be 2-D"),
        ("X", [[1, 2], [3]], "different lengths"),
        ("X", sparse.csr_array(X * np.nan), "NaN"),
        ("X", [[1e300], [1e-300]], "cannot hold the squares"),
        ("n_clusters", 0, "1 or more"),
        ("n_clusters", 2.5, "an integer"),
        ("n_clusters", True, "an integer"),
        ("n_clusters", 41, "only 40 rows"),
        ("init", "best", "Use one of"),
        ("init", X[:3], "3 rows"),
        ("init", X[:2, :2], "2 features"),
        ("init", X[:2] * np.nan, "NaN"),
        ("n_init", 0, "1 or more"),
        ("max_iter", 0, "1 or more"),
        ("tol", -1, "0 or more"),
        ("tol", np.nan, "0 or more"),
        ("algorithm", "full", "Use one of"),
        ("sample_weight", -np.arange(40), "negative.*row 1"),
        ("sample_weight", np.full(40, np.nan), "NaN"),
        ("sample_weight", np.zeros(40), "zero for every row"),
        ("sample_weight", [1, 2], "shape"),
        ("rng", "seed", "Generator"),
        ("n_threads", 0, "an integer"),
        ("n_threads", 1.5, "an integer"),
    ],
)
def test_invalid_argument_is_named_in_error(argument, value, message):
    with pytest.raises(ValueError, match=message) as error:
        fc.kmeans(**{"X": X, "n_clusters": 2, argument: value})
    assert argument in str(error.value)


def test_predict_requires_same_features():
    result = fc.kmeans(CONTAINERS["pandas"], 2, rng=0)
    with pytest.raises(ValueError, match="2 features"):
        result.predict(X[:, :2])
    with pytest.raises(ValueError, match="column 'b' where"):
        result.predict(CONTAINERS["pandas"].set_axis(["b", "d", "c"], axis=1))


@pytest.mark.parametrize("container", ["Arrow with an index", "Polars with an index"])
@pytest.mark.parametrize("estimator", [fc.KMeans(3, init=X[:3]), fc.AgglomerativeClustering(3)])
def test_estimators_drop_saved_index(container, estimator):
    expected = estimator.fit_predict(X)
    assert_array_equal(estimator.fit_predict(CONTAINERS[container]), expected)
    assert estimator.n_features_in_ == 3


@pytest.mark.parametrize(
    "names",
    [[0, 1, 2], [0.5, 1.5, 2.5], pd.date_range("2020", periods=3), [(0, 1), (0, 2), (1,)]],
)
@pytest.mark.parametrize(
    "fit",
    [
        lambda frame: fc.kmeans(frame, 3, rng=0).predict,
        lambda frame: fc.KMeans(3, random_state=0).fit(frame).predict,
        lambda frame: fc.agglomerate(frame, 3).predict,
        lambda frame: fc.scaling(frame).transform,
    ],
)
def test_column_names_of_any_type_are_checked(names, fit):
    frame = pd.DataFrame(X, columns=names)
    apply = fit(frame)
    assert_array_equal(apply(frame), apply(X))
    if isinstance(apply.__self__, fc.KMeans):  # which follows scikit-learn
        with pytest.raises(ValueError, match="same order"):
            apply(frame.iloc[:, ::-1])
    else:
        assert_array_equal(apply(frame.iloc[:, ::-1]), apply(X))


def test_predict_accepts_default_column_names():
    result = fc.kmeans(CONTAINERS["pandas"], 3, rng=0)
    assert_array_equal(result.predict(pd.DataFrame(X)), result.labels)


@pytest.fixture(params=["masked", "masked rows", "masked objects", "Dask", "netCDF4"])
def masked_rows(request, tmp_path):
    masked = np.ma.masked_equal(np.where(np.arange(120).reshape(40, 3) == 16, -9999, X), -9999)
    with netCDF4.Dataset(tmp_path / "rows.nc", "w") as file:
        dimensions = [file.createDimension(f"side{n}", n) for n in X.shape]
        variable = file.createVariable("X", "f8", dimensions, fill_value=-9999)
        variable[:] = masked
        yield {
            "masked": masked,
            "masked rows": list(masked),
            "masked objects": masked.astype(object),
            "Dask": da.from_array(masked, (9, 3), asarray=False),
            "netCDF4": variable,
        }[request.param]


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: fc.kmeans(rows, 2),
        lambda rows: fc.kmedians(rows, 2),
        lambda rows: fc.KMeans(2).fit(rows),
        lambda rows: fc.KMeans(2).fit(X).score(rows),
        lambda rows: fc.MiniBatchKMeans(2).partial_fit(rows),
        lambda rows: fc.AgglomerativeClustering().fit(rows),
        lambda rows: fc.kmeans_plusplus(rows, 2),
        lambda rows: fc.linkage(rows),
        lambda rows: fc.vq.vq(rows, X[:2]),
        lambda rows: fc.vq.whiten(rows),
        lambda rows: fc.standardize(rows),
        lambda rows: fc.metrics.silhouette_score(rows, np.arange(40) % 2),
    ],
)
def test_masked_entries_are_missing_data(masked_rows, function):
    with pytest.raises(ValueError, match=r"NaN or infinity.*row 5, column 1"):
        function(masked_rows)


def test_1d_init_for_one_feature_raises():
    ages = np.arange(100.0)[:, None]
    with pytest.raises(ValueError, match=r"centers or row (numbers|indices)"):
        fc.kmeans(ages[::-1], 3, init=[5, 45, 85])
    assert_array_equal(fc.kmeans(ages[::-1], 3, init=[[5], [45], [85]]).labels[[0, -1]], [2, 0])


@pytest.mark.parametrize(
    ("rows", "hint"),
    [(np.ones(45), "condensed distances"), (np.stack([X, X]), "list of 2-D arrays")],
)
def test_shape_error_omits_inapplicable_reshape_hint(rows, hint):
    for function in (lambda rows: fc.kmeans(rows, 2), fc.choose_k):
        with pytest.raises(ValueError, match=hint) as error:
            function(rows)
        assert "reshape" not in str(error.value)


def test_assigned_centers_are_validated_and_used():
    model = fc.MiniBatchKMeans(2, reassignment_ratio=0)
    model.cluster_centers_ = X[:2]
    for method in (model.predict, model.transform, model.score, model.partial_fit):
        with pytest.raises(ValueError, match="1 features"):
            method(X[:, :1])
    labels = ((X[:, None] - X[:2]) ** 2).sum(axis=2).argmin(axis=1)
    means = [X[labels == c].mean(axis=0) for c in range(2)]
    assert model.partial_fit(X).cluster_centers_ == pytest.approx(np.array(means))
    model.cluster_centers_ = X[:2] * np.nan
    with pytest.raises(ValueError, match="cluster_centers_ has NaN"):
        model.predict(X)


RESULT = fc.kmeans(X, 3, rng=0)
NAMES = pd.Series(np.array(list("xyz"))[RESULT.labels])
LABELS = {
    "column": RESULT.labels[:, None],
    "frame": NAMES.to_frame(),
    "Dask series": dd.from_pandas(pd.Series(RESULT.labels), 3),
    "Dask text": dd.from_pandas(NAMES, 3),
    "Dask categories": dd.from_pandas(NAMES, 3).astype("category"),
    "Dask nullable": dd.from_pandas(pd.Series(RESULT.labels, dtype="Int64"), 3),
    "Dask column": da.from_array(RESULT.labels[:, None], 9),
    "xarray": xr.DataArray(RESULT.labels),
    "xarray on Dask": xr.DataArray(RESULT.labels).chunk(9),
    "xarray variable": xr.Variable("row", RESULT.labels),
    "result": RESULT,
    "estimator": fc.KMeans(3, init=RESULT.centers).fit(X),
}


@pytest.mark.parametrize("container", LABELS)
def test_label_containers_give_same_scores(container):
    labels, other = LABELS[container], np.arange(40) % 4
    assert fc.metrics.adjusted_rand_score(labels, labels) == 1
    assert fc.partition_distance(other, labels) == fc.partition_distance(other, RESULT.labels)
    for score in (fc.metrics.silhouette_score, fc.metrics.davies_bouldin_score):
        for rows in (X, da.from_array(X, (7, 3))):
            assert score(rows, labels) == pytest.approx(score(X, RESULT.labels))


def test_results_are_accepted_as_labels():
    for result in (fc.agglomerate(X, 3), fc.choose_k(X, rng=0), fc.stability(X, 3, rng=0)):
        assert_array_equal(fc.metrics.profile(X, result).sizes, np.bincount(result.labels))


@pytest.mark.parametrize("dtype", [float, "Int64"])
def test_sample_weight_accepts_dask_series(dtype):
    frame = dd.from_pandas(pd.DataFrame(COLUMNS).astype({"c": dtype}), 3)
    expected = fc.kmeans(X[:, :2], 3, X[:3, :2], sample_weight=X[:, 2])
    for rows in (frame[["a", "b"]], X[:, :2]):
        result = fc.kmeans(rows, 3, X[:3, :2], sample_weight=frame.c)
        assert result.centers == pytest.approx(expected.centers)


def test_sparse_dask_chunks_raise():
    rows = da.from_array(X, (9, 3)).map_blocks(sparse.csr_matrix)
    for function in (fc.kmeans, fc.agglomerate):
        with pytest.raises(ValueError, match="sparse"):
            function(rows, 2)


@pytest.mark.parametrize("scale", [None, "zscore"])
def test_masks_in_lists_of_rows_and_of_shards_mark_missing_values(scale):
    masked = np.ma.masked_array(X, np.eye(40, 3, k=-1))
    options = {"scale": scale, "allow_missing": True, "rng": 0}
    expected = fc.kmeans(masked.filled(np.nan), 3, **options)
    for parts in ([X[0], *masked[1:]], [masked[:20], masked[20:]]):
        assert_array_equal(fc.kmeans(parts, 3, **options).centers, expected.centers)
