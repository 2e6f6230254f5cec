"""Scores that count the pairs of samples on which two labelings agree."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.docstrings import fill_docstring
from .table import compute_contingency


def _sum_squares(counts: NDArray[np.int64], total: int) -> int:
    """Return the exact sum of squares, in Python integers if int64 could overflow."""
    return int(counts @ counts) if total < 2**31 else sum(count**2 for count in counts.tolist())


def _count_pairs(labels_true: ArrayLike, labels_pred: ArrayLike) -> tuple[int, int, int, int]:
    """Count ordered pairs joined in neither labeling, only predicted, only true, and both."""
    table = compute_contingency(labels_true, labels_pred)
    n, totals = table.n, (table.counts, table.row_sums, table.column_sums)
    both, true, predicted = (_sum_squares(counts, n) - n for counts in totals)
    return n * (n - 1) - true - predicted + both, predicted - both, true - both, both


@fill_docstring
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> NDArray[np.int64]:
    """Count the ordered pairs of samples by which of two labelings put them together.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    ndarray of shape (2, 2)
        Row 1 has the pairs that share a class, and column 1 those that share a cluster. The entries
        add up to n(n - 1).

    References
    ----------
    .. [1] Hubert and Arabie (1985), "Comparing partitions".

    Examples
    --------
    >>> pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[8, 0], [2, 2]]
    """
    return np.array(_count_pairs(labels_true, labels_pred), np.int64).reshape(2, 2)


@fill_docstring
def rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Compute the Rand index: the fraction of pairs of samples on which two labelings agree.

    They agree on a pair if both join it or both separate it.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        From 0 to 1, which means equal partitions.

    Notes
    -----
    With many clusters nearly all pairs are separated, so even unrelated labelings score near 1.
    `adjusted_rand_score` corrects for that.

    References
    ----------
    .. [1] Rand (1971), "Objective criteria for the evaluation of clustering methods".

    Examples
    --------
    >>> round(rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.833
    """
    neither, only_predicted, only_true, both = _count_pairs(labels_true, labels_pred)
    disagreements = only_predicted + only_true
    return (neither + both) / (neither + both + disagreements) if disagreements else 1.0


@fill_docstring
def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Compute the Rand index of two labelings, corrected for chance.

    The index is shifted and scaled so that its mean over all shufflings of the labels is 0.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        1 for equal partitions, and near 0, on either side, for unrelated ones.

    See Also
    --------
    fastclust.metrics.adjusted_mutual_info_score : Shared information, adjusted for chance.
    fastclust.partition_distance : A metric between partitions.

    Notes
    -----
    Pairs are counted in exact integers, from the contingency table.

    References
    ----------
    .. [1] Hubert and Arabie (1985), "Comparing partitions".

    Examples
    --------
    >>> round(adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    neither, only_predicted, only_true, both = _count_pairs(labels_true, labels_pred)
    if not only_predicted and not only_true:
        return 1.0
    denominator = sum((both + only) * (only + neither) for only in (only_true, only_predicted))
    return 2 * (both * neither - only_true * only_predicted) / denominator


@fill_docstring
def fowlkes_mallows_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Compute the geometric mean of the pairwise precision and recall.

    A pair is relevant if it shares a class, and retrieved if it shares a cluster.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        From 0, if no pair is together in both labelings, to 1.

    References
    ----------
    .. [1] Fowlkes and Mallows (1983), "A method for comparing two hierarchical clusterings".

    Examples
    --------
    >>> round(fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.707
    """
    _, only_predicted, only_true, both = _count_pairs(labels_true, labels_pred)
    return math.sqrt(both**2 / ((both + only_predicted) * (both + only_true))) if both else 0.0
