"""DBSCAN and HDBSCAN, against the fastest peers and scikit-learn."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import fastclust as fc

from .checks import CheckResult
from .neighbors import load_rows
from .timing import SKLEARN, Benchmark, Case, Peer, time_once
from .worker import run_in_worker
from .worker_peers import fit_hdbscan_rs

_DBSCAN, _FAST_HDBSCAN, _HDBSCAN_RS = Peer("dbscan"), Peer("fast-hdbscan"), Peer("hdbscan-rs")
_MIN_CLUSTER_SIZE, _MIN_SAMPLES = 25, 10
# (name, rows, eps). A large eps gets fewer rows, because scikit-learn stores the neighborhoods.
_DBSCAN_DATASETS = [
    ("cities", None, 0.05),
    ("cities", None, 0.3),
    ("cities", 50_000, 5.0),
    ("flights", 50_000, 0.5),
    ("flights", 20_000, 2.0),
    ("blobs", 30_000, 2.5),
    ("blobs", 20_000, 6.0),
]
_HDBSCAN_DATASETS = [
    ("cities", None),
    ("flights", 50_000),
    ("blobs", 30_000),
    ("fashion50", 20_000),
    ("sentences", 8000),
]


class DBSCANOutput(NamedTuple):
    labels: np.ndarray
    cores: np.ndarray  # indices or a mask

    def get_core_labels(self) -> np.ndarray:
        """Return the cluster of each core row, -1 for noise and -2 for a border row."""
        labels = np.where(self.labels < 0, -1, -2)
        labels[self.cores] = self.labels[self.cores]
        return labels


def _fit_dbscan(X: np.ndarray, eps: float, **options: str) -> DBSCANOutput:
    result = fc.dbscan(X, eps, _MIN_SAMPLES, **options)
    return DBSCANOutput(result.labels, result.core_indices)


def fit_sklearn_dbscan(X: np.ndarray, eps: float, **options: str) -> DBSCANOutput:
    model = cluster.DBSCAN(eps, min_samples=_MIN_SAMPLES, n_jobs=-1, **options).fit(X)
    return DBSCANOutput(model.labels_, model.core_sample_indices_)


def _fit_dbscan_package(X: np.ndarray, eps: float) -> DBSCANOutput:
    import dbscan

    return DBSCANOutput(*dbscan.DBSCAN(X, eps, _MIN_SAMPLES))


def check_dbscan(actual: DBSCANOutput, expected: DBSCANOutput, peer: Peer) -> CheckResult:
    """Ignore which cluster a border row joins, and allow for the peers' rounding at `eps`."""
    if all(map(np.array_equal, actual, expected, strict=True)):
        return CheckResult(True, "equal")
    score = adjusted_rand_score(actual.get_core_labels(), expected.get_core_labels())
    return CheckResult(score > 0.999 or peer == _DBSCAN, f"ARI of core rows {score:.4f}")


def generate_dbscan_cases() -> Iterator[Case]:
    for name, n_rows, eps in _DBSCAN_DATASETS:
        title, X = load_rows(name, n_rows)
        peer_calls = {
            _DBSCAN: partial(_fit_dbscan_package, X, eps),
            SKLEARN: time_once(partial(fit_sklearn_dbscan, eps=eps), X),
        }
        yield Case(
            f"{title}, eps = {eps:g}", partial(_fit_dbscan, X, eps), peer_calls, check_dbscan
        )
    title, X = load_rows("sentences", 30_000, np.float32)
    options = {"eps": 0.45, "metric": "cosine"}
    peer_calls = {SKLEARN: time_once(partial(fit_sklearn_dbscan, **options), X)}
    call = partial(_fit_dbscan, X, **options)
    yield Case(f"{title}, cosine, eps = {options['eps']}", call, peer_calls, check_dbscan)


def _fit_hdbscan(X: np.ndarray) -> np.ndarray:
    return fc.hdbscan(X, _MIN_CLUSTER_SIZE, _MIN_SAMPLES).labels


def _fit_fast_hdbscan(X: np.ndarray) -> np.ndarray:
    from fast_hdbscan import HDBSCAN

    return HDBSCAN(min_cluster_size=_MIN_CLUSTER_SIZE, min_samples=_MIN_SAMPLES - 1).fit_predict(X)


def check_hdbscan(actual: np.ndarray, expected: np.ndarray, peer: Peer) -> CheckResult:
    """Allow for the peers' arbitrary order of tied merges, which can change a selected cluster."""
    score = adjusted_rand_score(actual, expected)
    return CheckResult(score > 0.9 or peer == _HDBSCAN_RS, f"ARI {score:.3f}")


def generate_hdbscan_cases() -> Iterator[Case]:
    options = {"min_cluster_size": _MIN_CLUSTER_SIZE, "min_samples": _MIN_SAMPLES}
    for dataset in _HDBSCAN_DATASETS:
        title, X = load_rows(*dataset)
        peer_calls = {
            _FAST_HDBSCAN: time_once(_fit_fast_hdbscan, X),
            _HDBSCAN_RS: cache(partial(run_in_worker, fit_hdbscan_rs, X, **options)),
        }
        yield Case(title, partial(_fit_hdbscan, X), peer_calls, check_hdbscan)


BENCHMARKS = {
    "dbscan": Benchmark(
        generate_dbscan_cases,
        f"DBSCAN with `min_samples={_MIN_SAMPLES}`, in which all three count the row itself. "
        "scikit-learn has `n_jobs=-1`, and is timed once. The dbscan package takes at most 20 "
        "features. ARI is the adjusted Rand index. The check against scikit-learn decides, because "
        "the dbscan package differs from it with 8 features or more.",
    ),
    "hdbscan": Benchmark(
        generate_hdbscan_cases,
        f"The whole fit of HDBSCAN, with `min_cluster_size={_MIN_CLUSTER_SIZE}` and "
        f"`min_samples={_MIN_SAMPLES}`. fastclust and hdbscan-rs count the row itself. "
        f"fast-hdbscan does not, so it gets {_MIN_SAMPLES - 1}. The peers are timed once. ARI is "
        "the adjusted Rand index, which is below 1 where the peers merge tied distances in turn. "
        "The check against fast-hdbscan decides, because hdbscan-rs can differ widely from both it "
        "and scikit-learn.",
    ),
}
