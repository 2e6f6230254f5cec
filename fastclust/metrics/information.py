"""Scores based on the entropies of two labelings, in nats."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import as_non_negative, check_choice
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .._kernels.metrics.expected_mutual_info import fill_expected_mutual_info
from .table import ContingencyTable, as_contingency_table, compute_contingency

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}


def _compute_entropy(counts: Array, totals: Any, n: int) -> float:
    """Return Σ (count / n)·log(total / count). No term is negative, so none cancels."""
    return float((counts * np.log(totals / counts)).sum()) / max(n, 1)


class _Entropies(NamedTuple):
    true: float
    predicted: float
    true_conditional: float  # H(true | predicted)
    predicted_conditional: float

    @classmethod
    def from_table(cls, table: ContingencyTable) -> _Entropies:
        rows, columns, counts, row_sums, column_sums, n = table
        return cls(
            _compute_entropy(row_sums[row_sums > 0], n, n),
            _compute_entropy(column_sums[column_sums > 0], n, n),
            _compute_entropy(counts, column_sums[columns], n),
            _compute_entropy(counts, row_sums[rows], n),
        )

    @property
    def mutual_info(self) -> float:
        """The mutual information, taken from the smaller entropy to lose fewer digits."""
        pairs = (self.true, self.true_conditional), (self.predicted, self.predicted_conditional)
        entropy, conditional = min(pairs)
        return entropy - conditional if entropy - conditional > 1e-15 * entropy else 0.0

    @property
    def variation(self) -> float:
        return self.true_conditional + self.predicted_conditional

    def compute_average(self, method: str) -> float:
        check_choice(method, "average_method", _AVERAGES)
        return _AVERAGES[method](self.true, self.predicted)


@fill_docstring
def mutual_info_score(
    labels_true: ArrayLike | None, labels_pred: ArrayLike | None, *, contingency: Any = None
) -> float:
    """Compute the mutual information of two labelings.

    Parameters
    ----------
    {labels_true}
    {labels_pred}
    contingency : array-like or sparse matrix, optional
        A table from `contingency_matrix`. If it is given, the labels are ignored and may be None.

    Returns
    -------
    float
        The mutual information in nats, from 0 up to the smaller of the two entropies.

    Notes
    -----
    It tends to rise with the number of clusters, even for random labels.
    `adjusted_mutual_info_score` corrects for that.

    {cite_vinh}

    Examples
    --------
    >>> round(mutual_info_score([0, 0, 1, 1], list("bbaa")), 3)
    0.693
    """
    if contingency is not None:
        return _Entropies.from_table(as_contingency_table(contingency, "contingency")).mutual_info
    return _Entropies.from_table(compute_contingency(labels_true, labels_pred)).mutual_info


@fill_docstring
def variation_of_information(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Compute the variation of information between two labelings.

    This sum of the two conditional entropies is a metric on partitions.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        The distance in nats, from 0 for equal partitions up to log n.

    References
    ----------
    .. [1] Meilă (2003), "Comparing clusterings by the variation of information".

    Examples
    --------
    >>> round(variation_of_information([0, 0, 1, 1], [0, 1, 0, 1]), 3)
    1.386
    """
    return _Entropies.from_table(compute_contingency(labels_true, labels_pred)).variation


@fill_docstring
def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """Divide the mutual information of two labelings by a mean of their entropies.

    Parameters
    ----------
    {labels_true}
    {labels_pred}
    {average_method}

    Returns
    -------
    float
        From 0 for independent labelings to 1 for equal partitions.

    Notes
    -----
    Random labels score above 0, the more so with many clusters. `adjusted_mutual_info_score`
    corrects for that.

    {cite_vinh}

    Examples
    --------
    >>> normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    entropies = _Entropies.from_table(compute_contingency(labels_true, labels_pred))
    average, mutual_info = entropies.compute_average(average_method), entropies.mutual_info
    return (mutual_info and mutual_info / average) if entropies.variation else 1.0


def _compute_expected_mutual_info(table: ContingencyTable) -> float:
    # Clusters of equal size add equal terms, and n samples allow only about √(2n) sizes.
    sizes, multiplicities = np.unique(table.row_sums[table.row_sums > 0], return_counts=True)
    other = np.unique(table.column_sums[table.column_sums > 0], return_counts=True)
    terms = np.empty(len(sizes))
    arguments = sizes, *other, float(table.n), terms
    ThreadExecutor().parallel_for(
        fill_expected_mutual_info, len(sizes), 300 * len(other[0]), *arguments
    )
    return float((terms * multiplicities).sum())


@fill_docstring
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """Compute the mutual information of two labelings, adjusted for chance.

    The score is (I - E) / (H - E). I is the mutual information, E is its expectation when the
    labels are shuffled, and H is a mean of the two entropies.

    Parameters
    ----------
    {labels_true}
    {labels_pred}
    {average_method}

    Returns
    -------
    float
        1 for equal partitions, and near 0, on either side, for unrelated ones.

    See Also
    --------
    fastclust.metrics.adjusted_rand_score : Agreement on pairs, adjusted for chance.

    Notes
    -----
    E takes one sum for each pair of distinct cluster sizes, so clusters of equal size add no work.

    {cite_vinh}

    Examples
    --------
    >>> round(adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    table = compute_contingency(labels_true, labels_pred)
    entropies = _Entropies.from_table(table)
    average = entropies.compute_average(average_method)
    if not entropies.variation:
        return 1.0
    if {np.count_nonzero(table.row_sums), np.count_nonzero(table.column_sums)} & {1, table.n}:
        return 0.0  # every labeling with these sizes has the same mutual information
    expected = _compute_expected_mutual_info(table)
    return (entropies.mutual_info - expected) / (average - expected)


@fill_docstring
def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Compute homogeneity, completeness and the V-measure from one pass over the labels.

    Parameters
    ----------
    {labels_true}
    {labels_pred}
    {beta}

    Returns
    -------
    homogeneity : float
        How nearly each cluster holds one class, from 0 to 1.
    completeness : float
        How nearly each class lies in one cluster, from 0 to 1.
    v_measure : float
        Their weighted harmonic mean.

    {cite_rosenberg}

    Examples
    --------
    >>> [round(x, 3) for x in homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 1, 2])]
    [1.0, 0.667, 0.8]
    """
    beta = as_non_negative(beta, "beta")
    entropies = _Entropies.from_table(compute_contingency(labels_true, labels_pred))
    mutual_info = entropies.mutual_info
    homogeneity = mutual_info / entropies.true if entropies.true_conditional else 1.0
    completeness = mutual_info / entropies.predicted if entropies.predicted_conditional else 1.0
    divisor = beta * homogeneity + completeness
    return homogeneity, completeness, divisor and (1 + beta) * homogeneity * completeness / divisor


@fill_docstring
def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Score how nearly each cluster holds a single class.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        The fraction of the classes' entropy that the clusters explain, from 0 to 1. Splitting a
        cluster never lowers it.

    {cite_rosenberg}

    Examples
    --------
    >>> homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred)[0]


@fill_docstring
def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Score how nearly each class lies in a single cluster.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        The fraction of the clusters' entropy that the classes explain, from 0 to 1. A single
        cluster scores 1.

    {cite_rosenberg}

    Examples
    --------
    >>> completeness_score([0, 0, 1, 2], [0, 0, 1, 1])
    1.0
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred)[1]


@fill_docstring
def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """Compute the weighted harmonic mean of homogeneity and completeness.

    Parameters
    ----------
    {labels_true}
    {labels_pred}
    {beta}

    Returns
    -------
    float
        From 0 to 1. With the default `beta` it equals `normalized_mutual_info_score`.

    {cite_rosenberg}

    Examples
    --------
    >>> round(v_measure_score([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    return homogeneity_completeness_v_measure(labels_true, labels_pred, beta=beta)[2]
