"""Jobs on two labelings."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import cluster as sklearn_metrics

import fastclust as fc

from ..checks import check_equal, compare_by
from ..timing import NUMPY
from .jobs import Job, get_patched_namespace, make_job

_SCORES = (
    "adjusted_rand_score rand_score pair_confusion_matrix fowlkes_mallows_score mutual_info_score "
    "normalized_mutual_info_score adjusted_mutual_info_score homogeneity_completeness_v_measure "
    "homogeneity_score completeness_score v_measure_score contingency_matrix"
)


def make_inputs(n_rows: int) -> dict[str, tuple[Any, np.ndarray]]:
    a, b = np.random.default_rng(n_rows).zipf(1.7, (2, n_rows)) % 50
    variants = {
        "integers": a,
        "large integers": a * 10**12,
        "floats": a / 1,
        "strings": a.astype(str),
        "objects": pd.Series(a.astype(str), dtype=object),
        "categorical": pd.Series(a, dtype="category"),
        "list": a.tolist(),
    }
    return {name: (variant, b) for name, variant in variants.items()}


def _compute_distance(a: Any, b: Any) -> int:
    return np.fliplr(sklearn_metrics.pair_confusion_matrix(a, b)).trace()


def _compute_cross_sums(table: np.ndarray) -> np.ndarray:
    return table.sum(axis=1, keepdims=True) + table.sum(axis=0) - 2 * table


def make_jobs(labelings: tuple[Any, np.ndarray]) -> dict[str, Job]:
    a, b = labelings
    table, partitions = sklearn_metrics.contingency_matrix(a, b), [a, b, b[::-1], a]

    def make_score_job(name: str, module: Any = fc.metrics) -> Job:
        return make_job(lambda module: getattr(module, name)(a, b), module, sklearn_metrics)

    def compute_distance_matrix() -> np.ndarray:
        distances = np.zeros((4, 4))
        for i, j in itertools.combinations(range(4), 2):
            distances[i, j] = distances[j, i] = _compute_distance(partitions[i], partitions[j])
        return distances

    def compute_object_distances() -> np.ndarray:
        cells = tuple(np.unique(labels, return_inverse=True)[1] for labels in (a, b))
        return _compute_cross_sums(sklearn_metrics.contingency_matrix(a, b))[cells]

    def match_labels() -> np.ndarray:
        table, codes = (
            sklearn_metrics.contingency_matrix(a, b),
            np.unique(b, return_inverse=True)[1],
        )
        rows, columns = linear_sum_assignment(table, maximize=True)
        mapping = np.full(table.shape[1], None)
        mapping[columns] = np.unique(a)[rows]
        return mapping[codes]

    def count_matches(labels: np.ndarray) -> int:
        return np.sum(np.asarray(a, object) == labels)

    def compute_accuracy() -> float:
        table = sklearn_metrics.contingency_matrix(a, b)
        return table[linear_sum_assignment(table, maximize=True)].sum() / len(b)

    def compute_variation() -> float:
        mutual_info = sklearn_metrics.mutual_info_score
        return mutual_info(a, a) + mutual_info(b, b) - 2 * mutual_info(a, b)

    def compute_move_cost() -> int:
        return _compute_distance(a, np.r_[np.asarray(a)[1:2], np.asarray(a)[1:]])

    return {
        **{name: make_score_job(name) for name in _SCORES.split()},
        "patched rand_score": make_score_job("rand_score", get_patched_namespace(sklearn_metrics)),
        "partition_distance": Job(
            partial(fc.partition_distance, a, b), partial(_compute_distance, a, b)
        ),
        "pairwise": Job(
            partial(fc.metrics.pairwise_partition_distances, partitions), compute_distance_matrix
        ),
        "medoid_partition": Job(
            partial(fc.metrics.medoid_partition, partitions),
            lambda: compute_distance_matrix().sum(axis=1).argmin(),
        ),
        "cross_sums": Job(
            partial(fc.metrics.cross_sums, table), partial(_compute_cross_sums, table), peer=NUMPY
        ),
        "table_distance": Job(
            partial(fc.metrics.table_distance, table),
            lambda: (table * _compute_cross_sums(table)).sum(),
            peer=NUMPY,
        ),
        "object_distances": Job(
            partial(fc.metrics.object_distances, a, b), compute_object_distances
        ),
        "best_match_accuracy": Job(partial(fc.metrics.best_match_accuracy, a, b), compute_accuracy),
        # The optimal matching is not unique, so compare the numbers of matches.
        "match_labels": Job(
            partial(fc.metrics.match_labels, a, b),
            match_labels,
            compare_by(count_matches, check_equal),
        ),
        "variation_of_information": Job(
            partial(fc.metrics.variation_of_information, a, b), compute_variation
        ),
        "move_cost": Job(partial(fc.metrics.move_cost, a, 0, a[1]), compute_move_cost),
        "nearest_partition": Job(partial(fc.metrics.nearest_partition, a), None),
    }
