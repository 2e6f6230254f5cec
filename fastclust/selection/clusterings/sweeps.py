"""Fits of the same rows for each of `ks`. Unless `is_thorough`, each has one initialization."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.random import Generator

from ... import centroids, hierarchy
from ..._distances import EUCLIDEAN
from ..observations import Observations
from .fits import Fit, UserFunction, fit_best_of, fit_divisive
from .kmeans_path import fit_kmeans_path


def fit_each(
    fit: Callable[..., Fit], data: Observations, ks: list[int], rng: Generator, is_thorough: bool
) -> Sequence[Fit]:
    options = {} if is_thorough else {"n_init": 1}
    return [fit(data, k, None, rng, **options) for k in ks]


def sweep_kmeans(
    data: Observations, ks: list[int], rng: Generator, is_thorough: bool
) -> Sequence[Fit]:
    if data.metric != EUCLIDEAN:
        return fit_each(partial(fit_best_of, centroids.kmeans), data, ks, rng, is_thorough)
    units = data.dataset.units
    results = [
        centroids.KMeansResult(
            fit.labels,
            units.to_original_centers(fit.centers),
            units.to_original_total(fit.inertia),
            fit.n_iter,
            fit.converged,
            fit.sizes,
            allow_missing=data.spec.allow_missing,
        )
        for fit in fit_kmeans_path(data.dataset, ks, rng, is_thorough)
    ]
    if not data.has_missing:
        return results
    # Those fits were to imputed rows, so they serve only as initial centers.
    starts = (result.centers for result in results)
    return [data.apply(centroids.kmeans, len(init), init=init, rng=rng) for init in starts]


def sweep_linkage(
    name: str, data: Observations, ks: list[int], *_: Any, **__: Any
) -> Sequence[Fit]:
    if data.spec.encoder and data.has_missing:
        tree = data.apply_to_table(hierarchy.agglomerate, 1, method=name).merges
    else:
        tree = data.apply(hierarchy.linkage, method=name)
    return list(hierarchy.cut_tree(tree, ks).T)


def sweep_divisive(data: Observations, ks: list[int], *_: Any, **__: Any) -> Sequence[Fit]:
    return list(fit_divisive(data, ks).T)


def call_each(
    function: UserFunction, data: Observations, ks: list[int], *_: Any, **__: Any
) -> Sequence[Fit]:
    return [function(data.values, k) for k in ks]
