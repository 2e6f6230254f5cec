"""Greedy k-means++.

One pass of estimates bounds the gains of all trials. Exact distances are computed only for the rows
that may be nearer to a trial than to their seed.
"""

from typing import NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel, routine
from ..neighbors.distance_bounds import (
    BATCH,
    TILE,
    EncodedRows,
    TileQuantizer,
    Tiles,
    compute_error_bound,
    compute_max_estimate,
    encode_row,
    estimate_sq_distances,
    may_be_clipped,
)
from ..rows import get_imputed_row, get_row, prefetch_row
from ..simd import (
    Vector,
    bits,
    fma,
    lane,
    lane_sum,
    load,
    load_padded,
    lowest_bit,
    maximum,
    minimum,
    muladd,
    splat,
    store,
    where,
)
from ..task_queue import TaskQueue, claim_task, close_queue, finish_task, get_range

GROUP_TILES = 64  # tiles that share one partial sum
SEED_LANES = 8
TIE_RTOL = 1e-10  # gains within this relative tolerance are equal
_SUM_ERROR = 2.0**-16  # relative error of a float32 sum over one group
_SAMPLE, _BOUND, _PRUNE, _COMPARE, _SELECT, _ADD = range(6)  # the phases of `add_seeds`


class NearestSeedDistances(NamedTuple):
    """Each row's nearest seed so far, and the potential: the weighted sum of `sq_distances`."""

    labels: Array
    sq_distances: Array  # exact
    radii: Array  # float32, padded to whole tiles: the distances in the quantizer's scale
    weights: Array  # float64
    float32_weights: Array  # padded with zeros; at most 1
    tile_potentials: Array
    group_potentials: Array


class SeedTrials(NamedTuple):
    """The candidate rows for the next seed."""

    rows: Array
    quantized: EncodedRows
    slots: Array  # 0, 1, 2, ... padded to whole batches
    candidate_masks: Array  # uint32 (slots, tiles): bits of the rows that may be nearer to a trial
    gains: Array  # (groups, slots, 2): lower and upper bounds on the decrease in potential


class TrialSelection(NamedTuple):
    """The buffers with which the best trial is selected."""

    slots: Array  # of the trials that may be the best
    slot_count: Array  # (1,)
    totals: Array  # (trials,)
    exact_gains: Array  # (trials, groups), in the order of `slots`


@inline
def _sum_values(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@inline
def _search_cumulative(values: Array, weights: Array | None, target: float) -> tuple[int, float]:
    """Return the first index at which the cumulative sum exceeds `target`, and the remainder."""
    last_positive = 0
    for i in range(len(values)):
        value = values[i] if weights is None else values[i] * weights[i]
        if value > target:
            return i, target
        if value > 0:
            last_positive = i
        target -= value
    return last_positive, np.inf


@routine
def _sample_trials(
    uniforms: Array,
    X: Array,
    quantizer: TileQuantizer,
    nearest: NearestSeedDistances,
    trials: SeedTrials,
) -> None:
    """Sample rows in proportion to their potential."""
    potential = _sum_values(nearest.group_potentials)
    for slot, uniform in enumerate(uniforms):
        group, remainder = _search_cumulative(nearest.group_potentials, None, uniform * potential)
        t, remainder = _search_cumulative(
            nearest.tile_potentials[group * GROUP_TILES :][:GROUP_TILES], None, remainder
        )
        first = (group * GROUP_TILES + t) * TILE
        offset, _ = _search_cumulative(
            nearest.sq_distances[first:][:TILE], nearest.weights[first:], remainder
        )
        trials.rows[slot] = first + offset
        encode_row(trials.quantized, slot, get_imputed_row(X, first + offset), quantizer)


@inline
def _add_gains(gains: Array, q: Vector, low: Vector, high: Vector, weights: Vector) -> int:
    store(gains, (0, 0), muladd(maximum(low - q, 0), weights, load(gains, (0, 0), TILE)))
    store(gains, (1, 0), muladd(maximum(high - q, 0), weights, load(gains, (1, 0), TILE)))
    return int(bits(q <= high))


@routine
def _bound_trial_gains(
    start: int,
    stop: int,
    tiles: Tiles,
    quantizer: TileQuantizer,
    nearest: NearestSeedDistances,
    trials: SeedTrials,
    gains: Array,
) -> None:
    """Bound each trial's gain in groups start:stop. `gains` is a (slots, 2, TILE) buffer."""
    n_trials, masks = len(trials.rows), trials.candidate_masks
    for group in range(start, stop):
        gains[:] = 0
        for t in range(group * GROUP_TILES, min((group + 1) * GROUP_TILES, len(tiles.codes))):
            radii = load(nearest.radii, t * TILE, TILE)
            weights = load(nearest.float32_weights, t * TILE, TILE)
            high = compute_max_estimate(radii, compute_error_bound(tiles, t, quantizer))
            # An estimate's downward error is at most its maximum upward error.
            low = where(may_be_clipped(tiles, t, radii), 0, muladd(radii, radii + radii, 0 - high))
            for s in range(0, n_trials, BATCH):
                q0, q1, q2, q3 = estimate_sq_distances(
                    tiles, t, trials.quantized, trials.slots[s:], len(quantizer.origin)
                )
                masks[s, t] = _add_gains(gains[s], q0, low, high, weights)
                masks[s + 1, t] = _add_gains(gains[s + 1], q1, low, high, weights)
                masks[s + 2, t] = _add_gains(gains[s + 2], q2, low, high, weights)
                masks[s + 3, t] = _add_gains(gains[s + 3], q3, low, high, weights)
        for s in range(n_trials):
            trials.gains[group, s, 0] = lane_sum(load(gains, (s, 0, 0), TILE)) * (1 - _SUM_ERROR)
            trials.gains[group, s, 1] = lane_sum(load(gains, (s, 1, 0), TILE)) * (1 + _SUM_ERROR)


@routine
def _prune_trials(trials: SeedTrials, upper_bounds: Array, slots: Array) -> int:
    """Write to `slots` the trials whose bounds allow the maximum gain. Return their count."""
    max_lower_bound = 0.0
    for s in range(len(trials.rows)):
        lower_bound = upper_bounds[s] = 0.0
        for group in range(len(trials.gains)):
            lower_bound += trials.gains[group, s, 0]
            upper_bounds[s] += trials.gains[group, s, 1]
        max_lower_bound = max(max_lower_bound, lower_bound)
    count = 0
    for s in range(len(trials.rows)):
        if not upper_bounds[s] < max_lower_bound:  # a zero-weight outlier gives NaN
            slots[count] = s
            count += 1
    return count


@kernel
def evaluate_seed(
    start: int,
    stop: int,
    X: Array,
    seed: int,
    masks: Array,
    label: int,
    scale: float,
    nearest: NearestSeedDistances,
    gains: Array,
) -> None:
    """Compute the exact gain of row `seed` in groups start:stop. Add the seed if `label` >= 0."""
    for group in range(start, stop):
        tiles = range(group * GROUP_TILES, min((group + 1) * GROUP_TILES, len(masks)))
        gain = potential = 0.0
        for t in tiles:
            prefetch_mask = np.int64(masks[min(t + 4, len(masks) - 1)])
            while prefetch_mask:
                prefetch_row(X, (t + 4) * TILE + lowest_bit(prefetch_mask))
                prefetch_mask &= prefetch_mask - 1
            mask = np.int64(masks[t])
            if mask:
                while mask:
                    i = t * TILE + lowest_bit(mask)
                    mask &= mask - 1
                    if i >= X.shape[0]:
                        break
                    squared = compute_sq_distance(get_row(X, i), get_imputed_row(X, seed))
                    if squared < nearest.sq_distances[i]:
                        gain += nearest.weights[i] * (nearest.sq_distances[i] - squared)
                        if label >= 0:
                            nearest.labels[i], nearest.sq_distances[i] = label, squared
                            nearest.radii[i] = np.sqrt(squared) * scale
                weights = load_padded(nearest.weights, t * TILE, TILE)
                squares = load_padded(nearest.sq_distances, t * TILE, TILE)
                nearest.tile_potentials[t] = lane_sum(weights * squares)
            potential += nearest.tile_potentials[t]
        gains[group], nearest.group_potentials[group] = gain, potential


@inline
def _select_best_slot(selection: TrialSelection) -> int:
    """Return the first slot of maximum gain, so that the summation order breaks no tie."""
    count, totals, max_gain = selection.slot_count[0], selection.totals, 0.0
    for rank in range(count if count > 1 else 0):
        totals[rank] = _sum_values(selection.exact_gains[rank])
        max_gain = max(max_gain, totals[rank])
    for rank in range(count if count > 1 else 0):
        if totals[rank] >= max_gain * (1 - TIE_RTOL):
            return int(selection.slots[rank])
    return int(selection.slots[0])


@kernel
def add_seeds(
    queue: TaskQueue,
    uniforms: Array,
    first_label: int,
    target_potential: float,
    X: Array,
    tiles: Tiles,
    quantizer: TileQuantizer,
    nearest: NearestSeedDistances,
    trials: SeedTrials,
    selection: TrialSelection,
    seeds: Array,
    lane_gains: Array,
) -> None:
    """Write to `seeds` a row index per row of `uniforms`, until `target_potential` is reached."""
    slots, slot_count, totals, exact_gains = selection
    for _ in range(queue.max_tasks):
        step, phase, part, n_parts = claim_task(queue)
        if phase < 0:
            return
        start, stop = get_range(part, n_parts, len(nearest.group_potentials))
        if phase == _SAMPLE:
            if step < len(seeds) and _sum_values(nearest.group_potentials) > target_potential:
                _sample_trials(uniforms[step], X, quantizer, nearest, trials)
            else:
                close_queue(queue)
        elif phase == _BOUND:
            _bound_trial_gains(start, stop, tiles, quantizer, nearest, trials, lane_gains)
        elif phase == _PRUNE:
            slot_count[0] = _prune_trials(trials, totals, slots)
        elif phase == _SELECT:
            slots[0], slot_count[0] = _select_best_slot(selection), 1
            seeds[step] = trials.rows[slots[0]]
        elif phase == _ADD or slot_count[0] > 1:
            label = first_label + step if phase == _ADD else -1
            for rank in range(slot_count[0]):
                row, masks = trials.rows[slots[rank]], trials.candidate_masks[slots[rank]]
                gains = exact_gains[rank]
                evaluate_seed(start, stop, X, row, masks, label, quantizer.scale, nearest, gains)
        finish_task(queue)


@inline
def _add_square(total: Vector, seeds: Vector, value: float) -> Vector:
    difference = seeds - np.float64(value)
    return fma(difference, difference, total)


@kernel
def evaluate_packed_seeds(
    X: Array, weights: Array | None, packed: Array, min_sq: Array, sums: Array
) -> None:
    """Add a seed and evaluate trials, in one pass over rows that have no quantized tiles.

    The lanes of `packed` hold the seed and then the trials. `sums` (2, lanes) receives the
    potential that would remain with each, and its gain.
    """
    last = len(X) - 1
    for t in range(len(packed)):
        potentials = gains = splat(0.0, SEED_LANES)
        for first in range(0, len(X), 4):
            a, b = X[first], X[min(first + 1, last)]
            c, d = X[min(first + 2, last)], X[min(first + 3, last)]
            s0 = s1 = s2 = s3 = splat(0.0, SEED_LANES)
            for j in range(len(a)):
                seeds = load(packed, (t, j, 0), SEED_LANES)
                s0, s1 = _add_square(s0, seeds, a[j]), _add_square(s1, seeds, b[j])
                s2, s3 = _add_square(s2, seeds, c[j]), _add_square(s3, seeds, d[j])
            for step, squares in enumerate((s0, s1, s2, s3)):
                i = first + step
                if i <= last:
                    if t == 0:
                        min_sq[i] = lane(minimum(squares, min_sq[i]), 0)
                    weight = 1.0 if weights is None else weights[i]
                    new_sq = minimum(squares, min_sq[i])
                    potentials = fma(new_sq, weight, potentials)
                    gains = fma(min_sq[i] - new_sq, weight, gains)
        store(sums, (0, t * SEED_LANES), potentials)
        store(sums, (1, t * SEED_LANES), gains)
