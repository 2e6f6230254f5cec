"""Refinement: the search for a local optimum with a lower inertia than that of a fit."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from .._data.dense import DenseDataset
from .._kernels.jit import Array
from .breathing import run_breathing
from .genetic import run_genetic_search
from .init import Start
from .lloyd import Fit
from .policy import Sampler
from .problem import KMeansProblem
from .swaps import SwapSearch, estimate_row_work, sample_swaps

type Refine = bool | Literal["thorough"]

_THOROUGH_ROUNDS = 20  # of breathing
_SWAPS_PER_CENTER, _SWAP_BUDGET = 20, 1_000_000  # under refine=True
_MIN_CORESET_ROWS_PER_CENTER = 10

# Limits on the work of one pass over the rows.
_MAX_SWAP_ONLY_WORK = 10_000  # swap search replaces breathing
_MAX_SWAP_WORK = 100_000  # swap search follows breathing
_MAX_GENETIC_WORK = 1_000_000  # above this, the genetic search uses a coreset


def check_refine(refine: Refine) -> None:
    if isinstance(refine, str) and refine != "thorough":
        raise ValueError(f"refine must be False, True or 'thorough', not {refine!r}.")


def _sample_coreset(data: DenseDataset, fit: Fit, n: int, rng: np.random.Generator) -> DenseDataset:
    """Sample `n` weighted rows, favoring the high-cost rows and low-weight clusters of `fit`.

    Bachem, Lucic and Krause (2017), "Practical coreset constructions for machine learning".
    """
    weights = data.apply_weights(np.ones(data.n))
    costs = weights * data.compute_sq_distances(fit.centers, fit.labels)
    cluster_weights = np.bincount(fit.labels, weights)[fit.labels].clip(1e-300)
    importances = costs / costs.sum() + weights / cluster_weights / len(fit.centers)
    indices = np.sort(rng.choice(data.n, n, p=importances / importances.sum()))
    coreset_weights = weights[indices] / importances[indices]
    return data.take(indices).with_weights(coreset_weights / coreset_weights.max())


def _search_swaps(
    data: DenseDataset, fit: Fit, sampler: Sampler, is_thorough: bool
) -> Array | None:
    """Return the means that swap search finds, or None if the problem is too large for it."""
    k, rng = len(fit.centers), sampler.rng
    max_rows = (_MAX_GENETIC_WORK if is_thorough else _MAX_SWAP_WORK) // estimate_row_work(data, k)
    if data.n > max_rows:
        if not is_thorough or max_rows < _MIN_CORESET_ROWS_PER_CENTER * k:
            return None
        data = _sample_coreset(data, fit, max_rows, rng)
    if is_thorough:
        return run_genetic_search(data, fit.centers, sampler)
    swaps = sample_swaps(_SWAPS_PER_CENTER * k, rng)
    return SwapSearch(data, k).improve_centers(fit.centers, swaps, _SWAP_BUDGET).centers


def refine_fit(
    problem: KMeansProblem, fit: Fit, refine: Refine, run_from: Callable[[Start], Fit]
) -> Fit:
    """Return the best of `fit` and the runs from the centers that the searches find."""
    data, objective, sampler, k = problem.data, problem.objective, problem.sampler, len(fit.centers)
    assert isinstance(data, DenseDataset)
    is_thorough, can_swap = refine == "thorough", k > 1 and not data.has_missing

    def keep_best(fit: Fit, centers: Array) -> Fit:
        candidate = fit if centers is fit.centers else run_from(Start(centers))
        return candidate if candidate.inertia < fit.inertia else fit

    max_work = _MAX_GENETIC_WORK if is_thorough else _MAX_SWAP_ONLY_WORK
    is_small = data.n * estimate_row_work(data, k) <= max_work
    # Swaps minimize distances to unnormalized means, which only approximates the cosine criterion.
    if not (can_swap and is_small) or objective.normalizes:
        for _ in range(_THOROUGH_ROUNDS if is_thorough else 1):
            fit = keep_best(fit, run_breathing(data, objective, fit, sampler.rng))
    means = _search_swaps(data, fit, sampler, is_thorough) if can_swap and fit.inertia else None
    if means is not None:
        means = data.units.round_centers(means)
        fit = keep_best(fit, objective.project_centers(means, fit.centers, data.units))
    return fit
