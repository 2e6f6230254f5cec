"""The exact nearest neighbors of every row, against quitefastmst and faiss."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import fastclust as fc

from ..realdata import load
from ..suites.common import make_blobs
from .checks import CheckResult, check_condition
from .timing import FAISS, Benchmark, Case, Peer, time_once

_QUITEFASTMST = Peer("quitefastmst")
_N_NEIGHBORS = 15
_DATASETS = [
    ("cities", None, np.float64),
    ("pixels", 200_000, np.float64),
    ("flights", 100_000, np.float64),
    ("blobs", 50_000, np.float64),
    ("fashion50", None, np.float32),
    ("tokens", 30_000, np.float32),
    ("sentences", 100_000, np.float32),
]


def load_rows(name: str, n_rows: int | None, dtype: type = np.float64) -> tuple[str, np.ndarray]:
    """Return a title, and a real data set or "blobs" with 10 features."""
    X = make_blobs(n_rows, 10).astype(dtype) if name == "blobs" else load(name, n_rows, dtype)
    return "{}, {:,} × {}".format(name, *X.shape), X


def _search_fastclust(X: np.ndarray) -> np.ndarray:
    return fc.build_knn_graph(X, _N_NEIGHBORS).data.reshape(len(X), -1)


def _search_quitefastmst(X: np.ndarray) -> np.ndarray:
    import quitefastmst

    return quitefastmst.knn_euclid(X, _N_NEIGHBORS)[0]


def _search_faiss(X: np.ndarray) -> np.ndarray:
    """Return squared distances. faiss lists the row itself, so it searches for one more."""
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return index.search(X, _N_NEIGHBORS + 1)[0][:, 1:]


def check_distances(
    X: np.ndarray, actual: np.ndarray, expected: np.ndarray, peer: Peer
) -> CheckResult:
    """Compare distances and not indices, because the peers break ties differently."""
    if peer == FAISS:  # its rounding error in float32 is relative to the squared norms
        atol = 1e-5 * np.einsum("rf,rf->r", X, X).max()
        return check_condition(np.allclose(actual**2, expected, 0, atol), "equal distances")
    return check_condition(np.allclose(actual, expected, 1e-9, 0), "equal distances")


def generate_cases() -> Iterator[Case]:
    for dataset in _DATASETS:
        title, X = load_rows(*dataset)
        if X.shape[1] <= 10:
            peer_calls = {_QUITEFASTMST: partial(_search_quitefastmst, X)}
        else:
            peer_calls = {FAISS: time_once(_search_faiss, X)}
        yield Case(title, partial(_search_fastclust, X), peer_calls, partial(check_distances, X))


BENCHMARKS = {
    "neighbors": Benchmark(
        generate_cases,
        f"The {_N_NEIGHBORS} exact nearest neighbors of every row, including the construction of "
        "the index. The peers are quitefastmst's `knn_euclid` in float64, and faiss's "
        "`IndexFlatL2` in float32, which is timed once.",
        2.0,
    )
}
