"""The loop of expectation-maximization.

Dempster, Laird and Rubin (1977), "Maximum likelihood from incomplete data via the EM algorithm".
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.progress import Progress
from .._data.dataset import Dataset, LocalDataset
from .._kernels.jit import Array
from .parameters import MixtureParameters
from .passes import MixtureModel, PassResult, merge_results

_MIN_RELATIVE_RIDGE = 1e-13
_MAX_CANCELLATION = 1e6  # of a squared shift over a variance, which leaves it 10 digits


class EMFit(NamedTuple):
    parameters: MixtureParameters
    history: list[float]  # the mean log-likelihood before each M step
    converged: bool


def _accumulate_block(
    block: LocalDataset, _: int, model: MixtureModel, *args: object
) -> PassResult:
    return model.accumulate(block, *args)  # type: ignore[arg-type]


def _maximize(
    result: PassResult, origins: Array, covariance_type: str, added_variances: Array
) -> MixtureParameters:
    """Return the parameters of highest likelihood, for statistics about `origins`."""
    (weights, sums, scatters), d = result.statistics, origins.shape[1]
    divisors = np.where(weights > 0, weights, 1)[:, None]
    sums, scatters = sums[:, :d], scatters[:, :d, :d]
    shifts = sums / divisors
    if covariance_type in ("diag", "spherical"):
        covariances = (scatters[:, 0] / divisors - shifts**2).clip(0) + added_variances
        covariances = covariances if covariance_type == "diag" else covariances.mean(axis=1)
    else:
        if covariance_type == "tied":
            lower = (scatters[0] - np.einsum("ca,cb->ab", sums, shifts)) / weights.sum()
        else:
            lower = scatters / divisors[:, None] - shifts[:, :, None] * shifts[:, None]
        covariances = np.where(np.tri(d, dtype=bool), lower, lower.mT) + np.diag(added_variances)
        # Beside a huge variance, the added ones would round away.
        covariances *= 1 + np.diag(_MIN_RELATIVE_RIDGE * (added_variances > 0))
    return MixtureParameters(
        covariance_type, weights / weights.sum(), origins + shifts, covariances
    )


def take_step(
    data: Dataset,
    parameters: MixtureParameters,
    covariance_type: str,
    added_variances: Array,
    is_hard: bool = False,
) -> tuple[MixtureParameters, float]:
    """Return the next parameters, and the mean log-likelihood of the given ones."""
    model = MixtureModel(parameters, data.workers, data.has_missing)
    origins = model.origin + (parameters.means - model.origin)
    for _ in range(2):  # if the means move far, measure the covariances again about the new ones
        result = data.fold(
            _accumulate_block, merge_results, model, origins, covariance_type, is_hard
        )
        if not math.isfinite(result.log_likelihood):
            raise ValueError(
                "A row is so far from every component that its likelihood is out of range. "
                "Increase reg_covar, or drop the extreme values of X."
            )
        updated = _maximize(result, origins, covariance_type, added_variances)
        if ((updated.means - origins) ** 2 <= _MAX_CANCELLATION * updated.get_variances()).all():
            break
        origins = updated.means
    return updated, result.log_likelihood / result.statistics.weights.sum()


def estimate_from_centers(
    data: Dataset, centers: Array, deviations: Array, covariance_type: str, added_variances: Array
) -> MixtureParameters:
    """Fit a component to the rows nearest each of `centers`, in units of the (d,) `deviations`."""
    k = len(centers)
    start = MixtureParameters("diag", np.full(k, 1 / k), centers, np.tile(deviations**2, (k, 1)))
    return take_step(data, start, covariance_type, added_variances, is_hard=True)[0]


def run_em(
    data: Dataset,
    parameters: MixtureParameters,
    added_variances: Array,
    max_iter: int,
    tol: float,
    previous: float = -math.inf,
) -> EMFit:
    """Iterate until the mean log-likelihood changes by less than `tol`, from `previous` at first.

    `added_variances` has a value for each feature, which regularizes every covariance.
    """
    history: list[float] = []
    with Progress("Gaussian mixture", None, "iterations") as progress:
        while len(history) < max_iter:
            parameters, log_likelihood = take_step(
                data, parameters, parameters.covariance_type, added_variances
            )
            history.append(log_likelihood)
            progress.advance()
            if abs(log_likelihood - previous) < tol:
                return EMFit(parameters, history, True)
            previous = log_likelihood
    return EMFit(parameters, history, False)
