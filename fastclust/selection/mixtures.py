"""Selection of a Gaussian mixture's component count and covariance type, by BIC.

Fraley and Raftery (2002), "Model-based clustering, discriminant analysis, and density estimation".
"""

import warnings
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from .._core.exceptions import ConvergenceWarning
from .._core.progress import Progress
from .._kernels.jit import Array
from ..mixture import COVARIANCE_TYPES, GaussianMixtureResult
from .choice import KChoice, format_range_advice
from .clusterings.fits import fit_mixture
from .observations import Observations
from .runs import run_all
from .sampling import Sample


def _count_dimensions(X: Array, labels: Array, covariance_type: str) -> int:
    """Return the lowest rank among the covariances that the labeled rows would have."""
    groups = [X[labels == label] for label in np.unique(labels)]
    shifted = [rows - rows[0] for rows in groups]
    if covariance_type in ("diag", "spherical"):
        count = min(np.count_nonzero(rows.any(axis=0)) for rows in shifted)
        return int(count if covariance_type == "diag" else count > 0)
    shifted = shifted if covariance_type == "full" else [np.vstack(shifted)]
    deviations = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return int(min(np.linalg.matrix_rank(rows / deviations, rtol=1e-6) for rows in shifted))


def _is_degenerate(X: Array, fit: GaussianMixtureResult) -> bool:
    """Whether a component is empty or singular, so that only `reg_covar` bounds the likelihood."""
    rank, max_rank = (
        _count_dimensions(X, labels, fit.covariance_type)
        for labels in (fit.labels, np.zeros(len(X)))
    )
    return rank < max_rank or not fit.sizes.all()


def _score_mixture(
    seed: int, data: Observations, job: tuple[int, str], _: Generator
) -> tuple[float, float]:
    """Return the BIC and the ICL of a count and a covariance type, or NaN if it has no fit."""
    (k, covariance_type), d = job, data.values.shape[1]
    if data.n < {"full": k * (d + 2), "tied": k + d + 1}.get(covariance_type, 0):
        return np.nan, np.nan
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = fit_mixture(covariance_type, data, k, None, np.random.default_rng(seed))
    return (np.nan, np.nan) if _is_degenerate(data.imputed, fit) else (fit.bic, fit.icl)


def _decode_parameters(fit: GaussianMixtureResult, data: Observations) -> GaussianMixtureResult:
    if not (encoder := data.spec.encoder):
        return fit
    _, _, means, covariances = fit._model.parameters.rescale(encoder.scaling, undo=True)
    return replace(fit, means=means, covariances=covariances)


def choose_mixture(
    X: Any,
    study: Sample,
    ks: list[int],
    max_k: int,
    rng: Generator,
    executor: Any,
    n_threads: int | None,
) -> KChoice:
    """Fit every covariance type to 1 and to each of `ks` components, and keep the lowest BIC."""
    data, ks, seed = study.data, [1, *ks], int(rng.integers(2**63))
    run, jobs = partial(_score_mixture, seed), list(product(ks, COVARIANCE_TYPES))
    with Progress("choose k", len(jobs), "mixtures") as progress:
        scores = list(run_all(run, jobs, data, rng, executor, n_threads, progress))
    table, winners = {"k": np.array(ks)}, {}
    for name, values in zip(("bic", "icl"), np.transpose(scores), strict=True):
        # Equivalent types, such as "full" and "tied" for k = 1, differ only by rounding.
        winners[name] = jobs[np.argmax(values <= np.nanmin(values) + 1e-3)]
        by_type = values.reshape(len(ks), -1).T
        table[name] = np.fmin.reduce(by_type)
        table |= {f"{name}_{t}": v for t, v in zip(COVARIANCE_TYPES, by_type, strict=True)}
    k, covariance_type = winners["bic"]
    others = [ks[i] for i in table["bic"].argsort() if ks[i] != k and table["bic"][i] < np.inf]
    reason = (
        f"With {covariance_type!r} covariances it has the lowest BIC. "
        "The lowest ICL has k = {} and {!r} covariances.".format(*winners["icl"])
    )
    reason += format_range_advice(ks, k, {"bic": k}, max_k)
    # The same seed repeats the fit, on the raw rows or as the start of a fit to all of them.
    fit = partial(fit_mixture, covariance_type, data, k, rng=np.random.default_rng(seed))
    options: dict[str, Any] = {"X": X, "scale": data.spec.scale}
    if study.rows is not None:
        options["init"] = _decode_parameters(fit(None), data)
    model = fit(study.population.weights, **options)
    votes, runner_up = {name: job[0] for name, job in winners.items()}, next(iter(others), None)
    model_fields = {"result": model}, "gaussian_mixture", model._spec
    return KChoice(k, reason, model.labels, table, votes, runner_up, *model_fields, study.rows)
