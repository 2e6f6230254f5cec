"""k-means on embeddings: fitting, prediction and float16 storage."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import h5py
import numpy as np
import zarr
from sklearn import cluster
from sklearn.preprocessing import normalize

import fastclust as fc

from ..realdata import load
from ..suites.common import measure_peak_memory
from .checks import CheckResult, check_cost, check_equal, check_labels, compute_inertia
from .kmeans import format_title, make_sklearn_model
from .kmeans_peers import (
    compute_exact_inertia,
    run_faiss,
    run_hierarchical_superkmeans,
    run_superkmeans,
)
from .timing import FAISS, SKLEARN, SUPERKMEANS, Benchmark, Case, Peer

_N_ITER = 10
_INERTIA_RTOL = 0.005  # each library draws its own initial centers
_MAX_MEMORY_RATIO = 1.3  # peak allocation / input size
_FLOAT32, _IN_MEMORY = Peer("fastclust on float32"), Peer("fastclust in memory")


def _make_fit_case(name: str, X: np.ndarray, k: int, metric: str = "euclidean") -> Case:
    """Time seeding, iterations and labeling. The peers return their centers."""
    is_cosine = metric == "cosine"

    def check_inertia(result: fc.KMeansResult, centers: np.ndarray, _: Peer) -> CheckResult:
        if is_cosine:  # for unit vectors, 1 - cosine is half the squared distance
            expected = compute_inertia(normalize(X), normalize(centers)) / 2
        else:
            expected = compute_inertia(X, centers)
        return check_cost(result.inertia, expected, rtol=_INERTIA_RTOL)

    peer_calls = {
        FAISS: lambda: run_faiss(normalize(X) if is_cosine else X, k, _N_ITER, spherical=is_cosine),
        SUPERKMEANS: partial(run_superkmeans, X, k, _N_ITER, angular=is_cosine),
    }
    if not is_cosine:
        model = cluster.KMeans(k, init="random", n_init=1, max_iter=_N_ITER, tol=0, random_state=0)
        peer_calls[SKLEARN] = lambda: model.fit(X).cluster_centers_
    call = partial(fc.kmeans, X, k, "k-means++", max_iter=_N_ITER, metric=metric, rng=0)
    title = f"{'cosine fit' if is_cosine else 'fit'}, {format_title(name, X, k)}"
    return Case(title, call, peer_calls, check_inertia)


def _make_approximate_case(name: str, X: np.ndarray, k: int) -> Case:
    def check_inertia(result: fc.KMeansResult, centers: np.ndarray, _: Peer) -> CheckResult:
        return check_cost(result.inertia, compute_exact_inertia(X, centers))

    call = partial(fc.kmeans, X, k, algorithm="approximate", max_iter=1, rng=0)
    peer_calls = {SUPERKMEANS: partial(run_hierarchical_superkmeans, X, k)}
    return Case(f"approximate, {format_title(name, X, k)}", call, peer_calls, check_inertia)


def _check_neighbors(actual: Any, expected: Any, _: Peer) -> CheckResult:
    """Ignore order, because faiss's rounding can swap near-ties. faiss returns distances first."""
    return check_labels(np.sort(actual[0]).ravel(), np.sort(expected[1]).ravel())


def _generate_predict_cases(name: str, k: int, n_rows: int) -> Iterator[Case]:
    centers, X = np.split(load(name, k + n_rows), [k])
    result = fc.KMeansResult.from_centers(centers)
    index, model = faiss.IndexFlatL2(X.shape[1]), make_sklearn_model(centers)
    index.add(centers)
    for operation, Y in [("predict", X), ("predict one row", X[-1:])]:
        peer_calls = {
            FAISS: lambda Y=Y: index.search(Y, 1)[1][:, 0],
            SKLEARN: partial(model.predict, Y),
        }
        title = f"{operation}, {format_title(name, Y, k)}"
        yield Case(title, partial(result.predict, Y), peer_calls, check_labels)
    call, peer_calls = partial(result.nearest, X, 8), {FAISS: partial(index.search, X, 8)}
    yield Case(f"8 nearest, {format_title(name, X, k)}", call, peer_calls, _check_neighbors)


def _fit_predict(X: Any, k: int, metric: str = "euclidean") -> np.ndarray:
    return fc.kmeans(X, k, "k-means++", max_iter=_N_ITER, metric=metric, rng=0).labels


def _make_memory_case(name: str, X: np.ndarray, k: int, metric: str) -> Case:
    """Time a fit on float16 `X` against float32, and check its peak allocation."""
    call, peer_call = (partial(_fit_predict, data, k, metric) for data in (X, X.astype(np.float32)))

    def check_memory(*_: object) -> CheckResult:
        ratio = measure_peak_memory(call) / X.nbytes
        message = f"peak memory {ratio:.2f} times the input, excluding it"
        return CheckResult(ratio <= _MAX_MEMORY_RATIO, message)

    title = f"float16 memory, {metric}, {format_title(name, X, k)}"
    return Case(title, call, {_FLOAT32: peer_call}, check_memory)


def _generate_file_cases(name: str, X: np.ndarray, k: int) -> Iterator[Case]:
    """Yield fits on newly written files, which are in the page cache."""
    with tempfile.TemporaryDirectory() as directory, h5py.File(f"{directory}/X.h5", "w") as file:
        np.save(f"{directory}/X.npy", X)
        chunks = (2**20 // X.shape[1], X.shape[1])
        arrays = {
            "memmap": np.load(f"{directory}/X.npy", mmap_mode="r"),
            "HDF5": file.create_dataset("X", data=X),
            "Zarr": zarr.create_array(f"{directory}/zarr", data=X, chunks=chunks, compressors=None),
        }
        peer_calls = {_IN_MEMORY: partial(_fit_predict, X, k)}
        for storage, array in arrays.items():
            title = f"float16 {storage}, {format_title(name, X, k)}"
            yield Case(title, partial(_fit_predict, array, k), peer_calls, check_equal)


def generate_cases() -> Iterator[Case]:
    for n_rows, k in [(50_000, 64), (40_000, 1024), (16_000, 4096)]:
        yield _make_fit_case("multilingual", load("multilingual", n_rows), k)
    for metric in ("euclidean", "cosine"):
        yield _make_fit_case("mbert", load("mbert", 30_000), 256, metric)
    gaussian = np.random.default_rng(0).standard_normal((20_000, 768), np.float32)
    yield _make_fit_case("isotropic Gaussian", gaussian, 64)
    for n_rows, k in [(100_000, 2048), (160_000, 16_384)]:
        yield _make_approximate_case("multilingual", load("multilingual", n_rows), k)
    X_float16 = load("multilingual", 100_000, np.float16)
    for metric in ("euclidean", "cosine"):
        yield _make_memory_case("multilingual", X_float16, 256, metric)
    yield from _generate_file_cases("multilingual", X_float16, 256)


def generate_serving_cases() -> Iterator[Case]:
    yield from _generate_predict_cases("mbert", 256, 50_000)
    yield from _generate_predict_cases("multilingual", 1024, 50_000)
    yield from _generate_predict_cases("multilingual", 16_384, 5000)


BENCHMARKS = {
    "embeddings-predict": Benchmark(generate_serving_cases, "Queries against fixed centers."),
    "embeddings": Benchmark(
        generate_cases,
        "A fit is seeding, 10 iterations and labeling. fastclust uses k-means++, and the "
        "peers start from random rows, their fastest option. The approximate algorithm runs "
        "one pass, against hierarchical SuperKMeans. Both label every row. The float16 cases "
        "compare fastclust with itself.",
    ),
}
