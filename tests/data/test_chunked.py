"""Arrays in files give the same results as arrays in memory, and are read only in blocks."""

import h5py
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from fastclust import metrics
from fastclust._data import chunked
from fastclust._data.chunked import on_disk
from fastclust.centroids import shard_state
from tests.centroids.test_exactness import draw_problem
from tests.support import assert_same_clusters, make_blobs


class Chunked:
    """A chunked array that records each read."""

    attrs = None

    def __init__(self, values, chunk_rows=10):
        self._values, self.chunks, self.reads = values, (chunk_rows, *values.shape[1:]), []
        self.shape, self.ndim, self.dtype = values.shape, values.ndim, values.dtype

    def __getitem__(self, rows):
        self.reads.append(rows)
        return self._values[rows].copy()


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(on_disk, "BLOCK_SIZE", 64)
        patch.setattr(chunked, "_MAX_SMALL_MEMMAP", 0)
        yield


@pytest.fixture(params=["memmap", "zarr", "hdf5"])
def store(request, tmp_path, monkeypatch):
    for kind in (zarr.Array, h5py.Dataset):
        monkeypatch.setattr(
            kind, "__array__", lambda *_, **__: pytest.fail("the whole array was read")
        )
    with h5py.File(tmp_path / "data.h5", "w") as file:

        def save(values):
            name, chunks = f"{len(list(tmp_path.iterdir()))}-{len(file)}", (100, 2)[: values.ndim]
            if request.param == "hdf5":
                return file.create_dataset(name, data=values, chunks=chunks)
            if request.param == "zarr":
                return zarr.create_array(tmp_path / name, data=values, chunks=chunks)
            np.save(tmp_path / name, values)
            return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

        yield save


@pytest.mark.filterwarnings("ignore::fastclust.ConvergenceWarning")
@settings(max_examples=80)
@given(draw_problem(), st.sampled_from([None, 0]), st.sampled_from([0, -700, 300]), st.booleans())
def test_chunked_kmeans_matches_in_memory_on_edge_cases(problem, budget, exponent, has_tolerance):
    X, init, weights = problem
    if X.dtype == np.float64:
        X, init = np.ldexp(X, exponent), np.ldexp(init, exponent)
    arguments = {
        "init": init,
        "max_iter": 12,
        "sample_weight": weights,
        "tol": 1e-3 * has_tolerance,
    }
    expected = fc.kmeans(X, len(init), **arguments)
    assert_same_clusters(
        fc.kmeans(Chunked(X), len(init), **arguments, memory_budget=budget), expected
    )
    assert_array_equal(expected.predict(Chunked(X)), expected.labels)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", ">f8"])
def test_file_formats_and_dtypes_match_in_memory(store, dtype):
    X = (make_blobs(0, 400, 3) * 8 + 100).astype(dtype)
    stored = store(X)
    for fit in (fc.kmeans, fc.minibatch_kmeans):
        expected = fit(X, 4, max_iter=5, rng=1)
        assert_same_clusters(fit(stored, 4, max_iter=5, rng=1), expected)
    assert_array_equal(expected.predict(stored), expected.labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "init", ["k-means++", "random", "first", "maximin", [7, 3, 99, 500, 1], np.arange(900) % 5]
)
def test_chunked_init_matches_in_memory(init, weighted, metric):
    X = make_blobs(1, d=20 if weighted else 4)
    weights = np.arange(len(X)) % 3 if weighted else None
    arguments = {"init": init, "sample_weight": weights, "metric": metric, "rng": 2}
    for fit, options in [
        (fc.kmeans, {"n_init": 2, "history": True}),
        (fc.minibatch_kmeans, {"batch_size": 99, "max_iter": 9}),
    ]:
        assert_same_clusters(
            fit(Chunked(X, 50), 5, **arguments, **options), fit(X, 5, **arguments, **options)
        )


def test_chunked_seeds_match_in_memory_with_outliers_and_duplicates():
    X = make_blobs(2).round()
    X[[5, 700]] *= 1e15
    for rows, k in [(X, 30), (X[:3].repeat(50, axis=0), 6)]:
        assert_array_equal(
            fc.kmeans_seeds(Chunked(rows), k, rng=0), fc.kmeans_seeds(rows, k, rng=0)
        )


def test_memory_budget_changes_bounds_but_not_result(tmp_path, monkeypatch):
    np.save(tmp_path / "X", X := make_blobs(3, 3000, 4))
    mapped, expected, kinds = np.load(tmp_path / "X.npy", mmap_mode="r"), fc.kmeans(X, 9, rng=0), []
    original_init = shard_state.ShardState.__init__
    monkeypatch.setattr(
        shard_state.ShardState,
        "__init__",
        lambda *a: kinds.append(type(a[0]).__name__) or original_init(*a),
    )
    for budget, expected_kinds in [
        (1e9, set()),
        (9e4, {"InMemoryState", "RowBoundsState"}),
        (24e3, {"RowBoundsState"}),
        (0, {"BlockBoundsState"}),
    ]:
        kinds.clear()
        assert_same_clusters(fc.kmeans(mapped, 9, rng=0, memory_budget=budget), expected)
        assert set(kinds) == expected_kinds


def test_labels_over_memory_budget_use_temporary_file():
    X = np.random.default_rng(0).random((300_000, 1))
    result = fc.kmeans(Chunked(X, 50_000), 2, max_iter=3, rng=0, memory_budget=0)
    assert isinstance(result.labels, np.memmap)
    assert_same_clusters(result, fc.kmeans(X, 2, max_iter=3, rng=0))


@pytest.mark.parametrize("budget", [None, 0])
def test_converged_blocks_are_not_reread(budget):
    X = np.r_[np.linspace(0, 100, 640), np.linspace(1e4, 1e4 + 1, 640)][:, None]
    stored = Chunked(X, 64)
    result = fc.kmeans(stored, 3, X[[0, 1, -1]], memory_budget=budget)
    starts = [rows.start for rows in stored.reads]
    assert max(rows.stop - rows.start for rows in stored.reads) == 64
    assert starts.count(1216) == 3, "validation, assignment and inertia"
    assert starts.count(256) > 5
    assert result.converged


def test_chunked_kmeans_is_independent_of_thread_count():
    serial, parallel = (
        fc.kmeans(Chunked(make_blobs(0, 40_000), 500), 6, rng=0, n_threads=n) for n in (1, 5)
    )
    assert_same_clusters(serial, parallel)
    assert serial.inertia == parallel.inertia


def test_chunked_scaling_and_scores_match_in_memory(store):
    X, labels = make_blobs(4, 500, 3) + 1e6, np.arange(500) // 70 * 1000
    other, stored = np.arange(500) % 3, store(X)
    assert_allclose(fc.standardize(stored), (X - X.mean(axis=0)) / X.std(axis=0), atol=1e-8)
    out = zarr.zeros(X.shape, chunks=(33, 3))
    assert fc.standardize(stored, "range", out=out) is out
    assert_allclose(out[:], fc.standardize(X, "range"), atol=1e-9)
    for label_input in (labels, store(labels)):
        assert vars(metrics.criteria(stored, label_input)) == pytest.approx(
            vars(metrics.criteria(X, labels))
        )
        for score in (metrics.davies_bouldin_score, metrics.calinski_harabasz_score):
            assert score(stored, label_input) == pytest.approx(score(X, labels))
        actual, expected = metrics.profile(stored, label_input), metrics.profile(X, labels)
        assert repr(actual.to_frame()) == repr(expected.to_frame())
        for score in (
            fc.partition_distance,
            metrics.contingency_matrix,
            metrics.adjusted_mutual_info_score,
        ):
            assert_allclose(score(label_input, store(other)), score(labels, other))


def test_estimator_accepts_chunked_input():
    X = make_blobs(5)
    actual, expected = (fc.KMeans(4, random_state=0).fit(rows) for rows in (Chunked(X), X))
    assert_array_equal(actual.labels_, expected.labels_)
    assert_array_equal(actual.transform(Chunked(X)), expected.transform(X))
    assert actual.score(Chunked(X)) == pytest.approx(expected.score(X))


def test_invalid_block_error_names_row():
    X = make_blobs(0)
    fitted = fc.kmeans(X, 2, rng=0)
    X[333] = 0
    with pytest.raises(ValueError, match="Row 333 of X is all zeros"):
        fc.kmeans(Chunked(X), 2, metric="cosine")
    X[777, 3] = np.nan
    for call in (lambda rows: fc.kmeans(rows, 2), fc.standardize, fitted.predict):
        with pytest.raises(ValueError, match="at row 777, column 3"):
            call(Chunked(X))
    for values, message in [(X[:0], "no rows"), (X[:, 0], "2-D"), (X.astype(str), "text")]:
        with pytest.raises(ValueError, match=message):
            fc.kmeans(Chunked(values), 2)
