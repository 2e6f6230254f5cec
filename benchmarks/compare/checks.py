"""Checks of fastclust's result (`actual`) against a peer's result (`expected`)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances_argmin_min

# Runs with different random numbers or rounding converge to different local optima.
LOCAL_OPTIMUM_RTOL = 0.02


class CheckResult(NamedTuple):
    passed: bool
    message: str


Check = Callable[..., CheckResult]  # called as check(actual, expected, peer)


def check_condition(passed: bool, description: str) -> CheckResult:
    return CheckResult(passed, description if passed else f"not {description}")


def check_equal(actual: Any, expected: Any, *_: object) -> CheckResult:
    return check_condition(np.array_equal(actual, expected), "equal")


def check_close(
    actual: Any, expected: Any, *_: object, rtol: float = 1e-8, atol: float = 1e-12
) -> CheckResult:
    is_close = np.shape(actual) == np.shape(expected) and np.allclose(actual, expected, rtol, atol)
    return check_condition(is_close, f"within {rtol:.0e}")


def check_labels(actual: np.ndarray, expected: np.ndarray, *_: object) -> CheckResult:
    """Allow 0.1% of the labels to differ, because the peers' rounding can flip near-ties."""
    n_different = np.count_nonzero(actual != expected)
    message = f"{n_different:,} of {len(actual):,} labels differ" if n_different else "equal"
    return CheckResult(n_different <= len(actual) / 1000, message)


def check_cost(
    actual: float, expected: float, *_: object, rtol: float = 1e-8, name: str = "inertia"
) -> CheckResult:
    """Pass if `actual` exceeds `expected` by a fraction of at most `rtol`."""
    excess = (actual - expected) / max(expected, 1e-9)
    return CheckResult(excess <= rtol, f"{name} {excess:+z.2%}")


def check_local_optimum(actual: float, expected: float, *_: object) -> CheckResult:
    return check_cost(actual, expected, rtol=LOCAL_OPTIMUM_RTOL)


def compare_random_starts(
    fit: Callable[[int], float], fit_peer: Callable[[int], float], n_starts: int = 10
) -> Check:
    """Return a check of the mean inertia over several seeds, since one start can be unlucky."""

    def check(*_: object) -> CheckResult:
        means = (np.mean([run(seed) for seed in range(n_starts)]) for run in (fit, fit_peer))
        return check_cost(*means, rtol=LOCAL_OPTIMUM_RTOL, name="mean inertia")

    return check


def compare_by(key: Callable[[Any], Any], check: Check) -> Check:
    """Return a check that applies `key` to both results, outside the timed call."""
    return lambda actual, expected, *_: check(key(actual), key(expected))


def compute_inertia(X: Any, centers: np.ndarray) -> float:
    distances = pairwise_distances_argmin_min(X, centers.astype(X.dtype))[1]
    return float(np.square(distances, dtype=np.float64).sum())


def check_heights(actual: np.ndarray, expected: np.ndarray, *_: object) -> CheckResult:
    passed, message = check_close(np.sort(actual[:, 2]), np.sort(expected[:, 2]))
    return CheckResult(passed, f"heights {message}")


def check_height_sum(actual: np.ndarray, expected: np.ndarray, *_: object) -> CheckResult:
    """Compare only the total merge height, because tied distances allow several valid trees."""
    excess = actual[:, 2].sum() / expected[:, 2].sum() - 1
    return CheckResult(abs(excess) < 0.05, f"sum of heights {excess:+z.2%}")


def check_leaf_order(
    distances: np.ndarray, actual: np.ndarray, expected: np.ndarray, *_: object
) -> CheckResult:
    """Compare two linkage matrices by the sum of `distances` between adjacent leaves."""
    D, orders = squareform(distances), map(leaves_list, (actual, expected))
    return check_cost(*(D[order[:-1], order[1:]].sum() for order in orders), name="length")
