"""The cross-sum distance between partitions: d(A, B) = Σ |A_x Δ B_x| over the samples x.

A_x is the cluster of A that holds x. The distance equals the metric of
Mirkin (1996), "Mathematical classification and clustering".
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_count
from .._core.docstrings import fill_docstring
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.containers import get_frame_columns, is_frame
from .._data.labels import Labels, as_labels, check_same_length
from .._kernels.jit import Array
from .._kernels.metrics import contingency
from .labeled import list_label_names
from .table import (
    ContingencyTable,
    as_contingency_table,
    as_dense_table,
    compute_cell_indices,
    compute_contingency,
    cross_tabulate,
    read_label_pair,
)


def _compute_distance(table: ContingencyTable, normalize: bool) -> float:
    distance = table.compute_distance()
    return distance / max(1, table.n * (table.n - 1)) if normalize else distance


@fill_docstring
def partition_distance(
    a: ArrayLike, b: ArrayLike, normalize: bool = False, *, n_threads: int | None = None
) -> float:
    """Compute the cross-sum distance between two partitions.

    It is twice the number of pairs of samples that one labeling joins and the other separates. It
    is a metric, and is invariant to renaming the clusters.

    Parameters
    ----------
    {a_b}
    {normalize}
    {n_threads}

    Returns
    -------
    int or float
        The exact distance or, if `normalize` is set, K, which is 1 minus the Rand index.

    Raises
    ------
    ValueError
        If the lengths differ, or a label is missing.

    See Also
    --------
    fastclust.metrics.adjusted_rand_score : Agreement on pairs, adjusted for chance.
    stability : Whether other samples give the same clusters.

    Notes
    -----
    The distance comes from the contingency table, so the pairs are never listed. Labels in files
    and Dask collections are read once, in blocks.

    References
    ----------
    .. [1] Mirkin (1996), "Mathematical classification and clustering".

    Examples
    --------
    >>> partition_distance([1, 1, 1, 2, 2, 2, 3, 3], list("aaabcbcc"))
    8
    """
    return _compute_distance(compute_contingency(a, b, n_threads, ("a", "b")), normalize)


@fill_docstring
def table_distance(table: Any, normalize: bool = False) -> float:
    """Compute the cross-sum distance between two partitions from their contingency table.

    Parameters
    ----------
    table : array-like or sparse matrix of shape (k, m)
        The number of samples in each pair of clusters, one from each partition.
    {normalize}

    Returns
    -------
    int or float
        What `partition_distance` gives for the labelings behind the table.

    Raises
    ------
    ValueError
        If the table is not 2-D, or holds anything but non-negative integers.

    Examples
    --------
    >>> table_distance([[2, 1], [0, 3]])
    10
    """
    return _compute_distance(as_contingency_table(table, "table"), normalize)


def cross_sums(table: ArrayLike) -> NDArray[np.int64]:
    """Sum the row and the column of each cell of a contingency table, excluding the cell.

    Weighted by the cells' counts, these cross sums add up to `table_distance`.

    Parameters
    ----------
    table : array-like of shape (k, m)
        A dense table of counts.

    Returns
    -------
    ndarray of shape (k, m)
        The cross sum of each cell.

    Examples
    --------
    >>> cross_sums([[2, 1], [0, 3]]).tolist()
    [[1, 5], [5, 1]]
    """
    counts, row_sums, column_sums = as_dense_table(table, "table")
    return row_sums[:, None] + column_sums - 2 * counts


@fill_docstring
def object_distances(a: ArrayLike, b: ArrayLike) -> NDArray[np.int64]:
    """Compute the contribution of each sample to the cross-sum distance.

    Parameters
    ----------
    {a_b}

    Returns
    -------
    ndarray of shape (n,)
        For each sample, how many others are in its cluster in just one of the labelings. The sum
        is `partition_distance`.

    Examples
    --------
    >>> object_distances([0, 0, 0, 1], [0, 0, 1, 1]).tolist()
    [1, 1, 3, 1]
    """
    workers = ThreadExecutor()
    first, second = read_label_pair(a, b, workers, ("a", "b"))
    table, cells = cross_tabulate(first, second, workers), compute_cell_indices(first, second)
    contributions = table.row_sums[table.rows] + table.column_sums[table.columns] - 2 * table.counts
    occupied = table.rows * len(second.names) + table.columns
    if len(first.names) * len(second.names) > len(cells):
        return contributions[occupied.searchsorted(cells)]
    by_cell = np.zeros(len(first.names) * len(second.names), np.int64)
    by_cell[occupied] = contributions
    return by_cell.take(cells)


def compute_partition_distances(codes: Sequence[Array], workers: ThreadExecutor) -> Array:
    """Return the pairwise distances of labelings whose `codes` are small integers from 0."""
    stacked = np.array(codes, np.int32)
    (count, n), k = stacked.shape, int(stacked.max(initial=0)) + 1
    distances = np.zeros((count, count), np.int64)
    if k * k > max(n, 2**12):
        labels = [Labels(row, 0, np.arange(k)) for row in stacked]
        for p, q in itertools.combinations(range(count), 2):
            table = cross_tabulate(labels[p], labels[q], workers)
            distances[p, q] = distances[q, p] = table.compute_distance()
        return distances

    def fill_range(start: int, stop: int) -> None:
        scratch = np.empty((k, k), np.int64)
        contingency.fill_squared_count_sums(start, stop, stacked, scratch, distances)

    workers.parallel_for(fill_range, count, count * (n + k * k + 20))
    diagonal = distances.diagonal()
    return diagonal[:, None] + diagonal - 2 * distances


@fill_docstring
def pairwise_partition_distances(
    partitions: Iterable[ArrayLike], normalize: bool = False, *, n_threads: int | None = None
) -> NDArray[Any]:
    """Compute the cross-sum distance between every pair of `partitions`.

    Parameters
    ----------
    {partitions}
    {normalize}
    {n_threads}

    Returns
    -------
    ndarray of shape (m, m)
        The distances among the m labelings: integers, unless `normalize` is set.

    Raises
    ------
    ValueError
        If there is no labeling, or their lengths differ.

    Notes
    -----
    Time grows as m²n, and all the labelings are held in memory.

    Examples
    --------
    >>> pairwise_partition_distances([[0, 0, 1], [1, 1, 0], [0, 1, 1]]).tolist()
    [[0, 0, 4], [0, 0, 4], [4, 4, 0]]
    """
    workers, codes = ThreadExecutor(n_threads), list[Array]()
    labelings = get_frame_columns(partitions)[1] if is_frame(partitions) else partitions
    for i, labels in enumerate(labelings):
        codes.append(as_labels(labels, f"partitions[{i}]", workers).compact().codes)
        check_same_length(**{"partitions[0]": len(codes[0]), f"partitions[{i}]": len(codes[i])})
    if not codes:
        raise ValueError("partitions is empty. Give at least one labeling.")
    distances, n = compute_partition_distances(codes, workers), len(codes[0])
    return distances / max(1, n * (n - 1)) if normalize else distances


@fill_docstring
def medoid_partition(partitions: Iterable[ArrayLike], *, n_threads: int | None = None) -> int:
    """Find the partition with the minimum total cross-sum distance to the others.

    Parameters
    ----------
    {partitions}
    {n_threads}

    Returns
    -------
    int
        Its index in `partitions`. A tie goes to the first.

    Notes
    -----
    The cost is that of `pairwise_partition_distances`.

    Examples
    --------
    >>> medoid_partition([[0, 1, 1], [0, 0, 1], [1, 1, 0]])
    1
    """
    return int(pairwise_partition_distances(partitions, n_threads=n_threads).sum(axis=1).argmin())


@fill_docstring
def move_cost(labels: ArrayLike, row: int, to: Any) -> int:
    """Compute the cross-sum distance that results from moving one row to another cluster.

    Parameters
    ----------
    {labels}
    row : int
        The zero-based index of the row.
    to : label
        The cluster that the row joins. A label that is not in use starts a new cluster.

    Returns
    -------
    int
        2(r + s - 1), where r and s are the two clusters' sizes before the move, or 0 if the row is
        already there.

    Examples
    --------
    >>> move_cost([0, 0, 0, 1, 1], row=0, to=1)
    8
    """
    codes, names, sizes = as_labels(labels, "labels", ThreadExecutor()).compact()
    if as_count(row, "row", minimum=0) >= len(codes):
        raise ValueError(
            f"row is {row}, but there are only {len(codes)} labels. Rows count from 0."
        )
    size_by_label = dict(zip(list_label_names(names), sizes.tolist(), strict=True))
    source = codes[row]
    return 0 if names[source] == to else 2 * (int(sizes[source]) + size_by_label.get(to, 0) - 1)


@public_in("fastclust.metrics")
class NearestPartition(NamedTuple):
    """The result of `nearest_partition`.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        The input labels, with one changed.
    distance : int
        The cross-sum distance from the input labels.

    Examples
    --------
    >>> labels, distance = nearest_partition(list("aabb"))
    >>> labels.tolist(), distance
    (['b', 'a', 'b', 'b'], 6)
    """

    labels: NDArray[Any]
    distance: int


@fill_docstring
def nearest_partition(labels: ArrayLike) -> NearestPartition:
    """Find a nearest different partition into as many clusters.

    By the cross-sum distance, there is always one that differs by the move of a single row.

    Parameters
    ----------
    {labels}

    Returns
    -------
    NearestPartition
        Its labels, and its distance from `labels`.

    Raises
    ------
    ValueError
        If there is one cluster, or one for each row, since no other partition then exists.

    Examples
    --------
    >>> nearest_partition([0, 0, 1, 1, 1])
    NearestPartition(labels=array([1, 0, 1, 1, 1]), distance=8)
    """
    codes, names, sizes = as_labels(labels, "labels", ThreadExecutor()).compact()
    if not 1 < len(sizes) < len(codes):
        raise ValueError(
            f"labels puts {len(codes)} rows in {len(sizes)} clusters, which can be done in only "
            "one way. Give more than one cluster, and fewer clusters than rows."
        )
    ascending = sizes.argsort(kind="stable")
    source = ascending[np.argmax(sizes[ascending] > 1)]
    target = ascending[1] if source == ascending[0] else ascending[0]
    codes[np.argmax(codes == source)] = target
    return NearestPartition(names[codes], 2 * int(sizes[source] + sizes[target] - 1))
