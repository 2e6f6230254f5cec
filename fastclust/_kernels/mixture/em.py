"""One pass of expectation-maximization, by blocks of rows, with no (rows, components) array."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine
from ..neighbors.distance_bounds import allocate_aligned
from ..simd import bits, load, lowest_bit, muladd, splat, store
from .densities import (
    BLOCK_ROWS,
    FEATURE_PADDING,
    LANES,
    Components,
    fill_log_densities,
    normalize_densities,
)
from .missing import (
    MissingWorkspace,
    add_conditional_moments,
    allocate_missing_workspace,
    compute_marginal_change,
    list_missing,
)

_BATCH_ROWS = 64  # whose residuals are multiplied at once
_STRIP_FEATURES = max(LANES, FEATURE_PADDING)  # whose diagonal moments stay in registers


class Statistics(NamedTuple):
    """Sums over the rows, weighted by responsibility, of the residuals from given origins."""

    weights: Array  # (k,)
    sums: Array  # (k, padded features)
    scatters: Array  # (k or 1, padded features or 1, padded features): lower triangles or diagonals


class Workspace(NamedTuple):
    columns: Array
    ratios: Array  # (k, BLOCK_ROWS): each density over the row's highest
    summary: Array  # as `normalize_densities` fills it
    residuals: Array  # a batch of them, and the same times their weights
    members: Array  # the rows for which one component has a responsibility
    member_weights: Array
    missing: MissingWorkspace


def allocate_workspace(model: Components) -> Workspace:
    k, width = model.means.shape
    columns = allocate_aligned((width, LANES), np.float64)
    buffers = [
        allocate_aligned(shape, np.float64)
        for shape in ((k, BLOCK_ROWS), (3, BLOCK_ROWS), (2, _BATCH_ROWS, width))
    ]
    missing = allocate_missing_workspace(model.n_features, len(model.precisions) > 0)
    members = np.empty(BLOCK_ROWS, np.uintp), np.empty(BLOCK_ROWS)
    return Workspace(columns, buffers[0], buffers[1], buffers[2], *members, missing)


@kernel
def center_rows(X: Array, origin: Array, out: Array) -> None:
    for i in range(len(X)):
        row, centered = X[i], out[i]
        for a in range(len(row)):
            value = row[a] - origin[a]
            centered[a] = value if value == value else 0.0


@routine
def _run_e_step(
    model: Components, rows: Array, is_missing: Array, min_log_ratio: float, work: Workspace
) -> None:
    fill_log_densities(model, rows, work.columns, work.ratios)
    for i in range(len(is_missing)):
        count = list_missing(is_missing[i], work.missing)
        for c in range(len(model.means) if count else 0):
            work.ratios[c, i] += compute_marginal_change(model, c, rows[i], count, work.missing)
    normalize_densities(work.ratios, len(rows), min_log_ratio, work.summary)


@inline
def _add_to_row(scatter: Array, a: int, b: int, products: Array) -> None:
    store(scatter, (a, b), load(scatter, (a, b), FEATURE_PADDING) + products)


@routine
def _add_moments(
    residuals: Array, count: int, n_features: int, sums: Array, scatter: Array
) -> None:
    """Add the first and second moments of the first `count` `residuals`."""
    plain, weighted = residuals[0], residuals[1]
    for b in range(0, len(sums), FEATURE_PADDING):
        total = squares = zeros = splat(0.0, FEATURE_PADDING)
        for i in range(count):
            values = load(weighted, (i, b), FEATURE_PADDING)
            total, squares = (
                total + values,
                muladd(values, load(plain, (i, b), FEATURE_PADDING), squares),
            )
        store(sums, b, load(sums, b, FEATURE_PADDING) + total)
        if len(scatter) == 1:
            _add_to_row(scatter, 0, b, squares)
            continue
        for a in range(b, n_features, 4):
            s0 = s1 = s2 = s3 = zeros
            for i in range(count):
                values, row = load(weighted, (i, b), FEATURE_PADDING), plain[i, a:]
                s0, s1 = muladd(values, row[0], s0), muladd(values, row[1], s1)
                s2, s3 = muladd(values, row[2], s2), muladd(values, row[3], s3)
            for offset, products in enumerate((s0, s1, s2, s3)):
                _add_to_row(scatter, a + offset, b, products)


@inline
def _list_members(c: int, n_rows: int, work: Workspace) -> tuple[int, float]:
    """List the rows with a positive ratio, and return their count and their total weight.

    A row's weight in component `c` is its ratio times `work.summary[2]`.
    """
    count, total = 0, 0.0
    for first in range(0, n_rows, LANES):
        mask = bits(load(work.ratios, (c, first), LANES) > 0)
        mask &= (1 << min(n_rows - first, LANES)) - 1
        while mask:
            i = np.uintp(first + lowest_bit(mask))
            mask &= mask - 1
            weight = work.ratios[np.uintp(c), i] * work.summary[2, i]
            work.members[np.uintp(count)], work.member_weights[np.uintp(count)] = i, weight
            count, total = count + 1, total + weight
    return count, total


@inline
def _add_diagonal_moments(
    rows: Array,
    count: int,
    origin: Array,
    a: int,
    lanes: int,
    work: Workspace,
    sums: Array,
    scatter: Array,
) -> None:
    """Add the moments of `lanes` features from `a` on, with no buffer of residuals."""
    center, total, squares = load(origin, a, lanes), splat(0.0, lanes), splat(0.0, lanes)
    for j in range(count):
        residual = load(rows, (work.members[j], a), lanes) - center
        weighted = residual * work.member_weights[j]
        total, squares = total + weighted, muladd(weighted, residual, squares)
    store(sums, a, load(sums, a, lanes) + total)
    store(scatter, (0, a), load(scatter, (0, a), lanes) + squares)


@routine
def _accumulate_component(
    model: Components,
    c: int,
    origin: Array,
    rows: Array,
    is_missing: Array,
    work: Workspace,
    out: Statistics,
) -> None:
    """Add the rows for which component `c` has a responsibility."""
    sums, scatter, width = out.sums[c], out.scatters[min(c, len(out.scatters) - 1)], len(origin)
    count, total = _list_members(c, len(rows), work)
    out.weights[c] += total
    if count and len(scatter) == 1 and not len(is_missing):
        for a in range(0, width - _STRIP_FEATURES + 1, _STRIP_FEATURES):
            _add_diagonal_moments(rows, count, origin, a, _STRIP_FEATURES, work, sums, scatter)
        for a in range(width - width % _STRIP_FEATURES, width, FEATURE_PADDING):
            _add_diagonal_moments(rows, count, origin, a, FEATURE_PADDING, work, sums, scatter)
        return
    for first in range(0, count, _BATCH_ROWS):
        members = work.members[first : min(first + _BATCH_ROWS, count)]
        weights = work.member_weights[first:]
        for j in range(len(members)):
            row, residual, weight = rows[members[j]], work.residuals[0, j], weights[j]
            for a in range(0, width, FEATURE_PADDING):
                store(residual, a, load(row, a, FEATURE_PADDING) - load(origin, a, FEATURE_PADDING))
            n_missing = list_missing(is_missing[members[j]], work.missing) if len(is_missing) else 0
            if n_missing:
                add_conditional_moments(
                    model, c, row, n_missing, weight, work.missing, residual, scatter
                )
            for a in range(0, width, FEATURE_PADDING):
                store(work.residuals, (1, j, a), load(residual, a, FEATURE_PADDING) * weight)
        _add_moments(work.residuals, len(members), model.n_features, sums, scatter)


@kernel
def accumulate_statistics(
    model: Components,
    origins: Array,
    rows: Array,
    is_missing: Array,
    weights: Array,
    min_log_ratio: float,
    work: Workspace,
    out: Statistics,
) -> float:
    """Add `rows` to `out`, and return their weighted log-likelihood.

    `is_missing` has no rows if no value is missing. If `min_log_ratio` is 0, each row belongs to
    its most likely component, or equally to several that tie.
    """
    log_likelihood = 0.0
    for first in range(0, len(rows), BLOCK_ROWS):
        block, block_is_missing = (
            rows[first : first + BLOCK_ROWS],
            is_missing[first : first + BLOCK_ROWS],
        )
        _run_e_step(model, block, block_is_missing, min_log_ratio, work)
        for i, weight in enumerate(weights[first : first + len(block)]):
            if weight:
                log_likelihood += weight * (work.summary[0, i] + np.log(work.summary[2, i]))
            work.summary[2, i] = weight / work.summary[2, i]
        for c in range(len(origins)):
            _accumulate_component(model, c, origins[c], block, block_is_missing, work, out)
    return log_likelihood


@kernel
def describe_rows(
    model: Components,
    rows: Array,
    is_missing: Array,
    min_log_ratio: float,
    work: Workspace,
    out: Array,
) -> None:
    """Write each row's component, its log-likelihood and that component's log-responsibility.

    Any further columns of `out` receive all the responsibilities.
    """
    for first in range(0, len(rows), BLOCK_ROWS):
        block = rows[first : first + BLOCK_ROWS]
        _run_e_step(model, block, is_missing[first : first + BLOCK_ROWS], min_log_ratio, work)
        for i in range(len(block)):
            result, total = out[first + i], work.summary[2, i]
            result[0], result[2] = work.summary[1, i], -np.log(total)
            result[1] = work.summary[0, i] - result[2]
            for c in range(len(result) - 3):
                result[3 + c] = work.ratios[c, i] * (1 / total)
