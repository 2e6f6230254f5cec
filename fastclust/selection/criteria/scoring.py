"""The criteria that `choose_k` weighs, and how it combines them."""

import math

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.jit import Array
from ...metrics import Scatter

_WEIGHTS = {"silhouette": 2, "icl": 1, "elbow": 2, "peaks": 3}
_PRIOR_ROWS = 2  # of the pooled variance, so that a cluster of equal rows is not infinitely likely
_MIN_DECREASE = 0.003  # in log scatter. The ratio of smaller decreases is noise
_MIN_FRACTION = 1e-12


def compute_clipped_log(fractions: Array) -> Array:
    return np.log(np.maximum(fractions, _MIN_FRACTION))


def compute_icl(points: DenseDataset, fit: Scatter) -> float:
    """Return the BIC-penalized classification log-likelihood per row, relative to k = 1.

    Each cluster is a spherical Gaussian with its own variance. Biernacki, Celeux and
    Govaert (2000), "Assessing a mixture model for clustering with the integrated completed
    likelihood".
    """
    codes, sizes, n, d = fit.partition.codes, fit.sizes, fit.n, fit.means.shape[1]
    scatters = np.bincount(codes, points.compute_sq_distances(fit.means, codes))
    variances = (scatters + _PRIOR_ROWS * fit.within / n) / (sizes + _PRIOR_ROWS)
    total = (fit.within + fit.between_by_feature.sum()) / n
    log_variances = compute_clipped_log(variances / total)
    likelihood = (sizes * (np.log(sizes / n) - d / 2 * log_variances)).sum()
    return float(likelihood - (fit.k - 1) * (d + 2) * math.log(n) / 2) / n


def compute_elbows(ks: list[int], unexplained: Array) -> Array:
    """Return the decrease in log scatter before each k over that after it, and 1 for the last."""
    decreases = -np.diff(compute_clipped_log(unexplained), prepend=0) / np.diff(ks, prepend=1)
    decreases = np.maximum(decreases, 0) + _MIN_DECREASE
    return np.append(decreases[:-1] / decreases[1:], 1)


def scale_min_max(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1)


def normalize_criteria(table: dict[str, Array]) -> dict[str, Array]:
    """Return each criterion's scores, scaled from 0 at its worst k to 1 at its best."""
    n_modes = table["peaks"]
    proximity = 1 / (1 + abs(table["k"] - n_modes.max()))
    scores = {
        "silhouette": table["silhouette"],
        "icl": table["icl"],
        "elbow": np.log(table["elbow"]),
        # A fit should resolve all the modes, and have no more clusters than that.
        "peaks": scale_min_max(n_modes) + scale_min_max(proximity),
    }
    return {name: scale_min_max(score) for name, score in scores.items()}


def combine_scores(scores: dict[str, Array]) -> Array:
    return np.average([scores[name] for name in _WEIGHTS], axis=0, weights=list(_WEIGHTS.values()))
