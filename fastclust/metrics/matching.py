"""Maximum-overlap matching of the clusters of two labelings."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.labels import Labels, has_noise
from .._data.matrix import as_read_only
from .._kernels.data.factorize import factorize_rows
from .._kernels.jit import Array
from .labeled import list_label_names
from .table import ContingencyTable, compute_contingency, cross_tabulate, read_label_pair

_MAX_DENSE_CELLS = 2**15


def _solve_assignment(rows: Array, columns: Array, counts: Array) -> Array:
    """Return the mask of the cells in a maximum-weight matching of `rows` to `columns`."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    shape = int(rows.max()) + 1, int(columns.max()) + 1
    if shape[0] * shape[1] <= max(_MAX_DENSE_CELLS, 8 * len(counts)):
        dense, matches = np.zeros(shape), np.full(shape[0], -1)
        dense[rows, columns] = counts
        matched_rows, matched_columns = linear_sum_assignment(dense, maximize=True)
        matches[matched_rows] = matched_columns
    else:
        # A dummy column for each row lets it stay unmatched.
        overlaps = csr_array((counts + 1.0, (rows, columns)))
        graph = hstack([overlaps, eye_array(shape[0])], format="csr")
        matches = min_weight_full_bipartite_matching(graph, maximize=True)[1]
    return matches[rows] == columns


def _find_matched_cells(table: ContingencyTable) -> Array:
    rows, columns, counts, row_sums, column_sums, _ = table
    if not len(counts):
        return np.zeros(0, bool)
    if len(row_sums) * len(column_sums) <= _MAX_DENSE_CELLS:
        return _solve_assignment(rows, columns, counts)
    # A cell that outweighs the rest of its row and column together is in every best matching.
    is_matched = 3 * counts > row_sums[rows] + column_sums[columns]
    is_free = ~(np.isin(rows, rows[is_matched]) | np.isin(columns, columns[is_matched]))
    if is_free.any():
        rows, columns = (np.unique(axis[is_free], return_inverse=True)[1] for axis in table[:2])
        is_matched[is_free] = _solve_assignment(rows, columns, counts[is_free])
    return is_matched


def _find_noise(labels: Labels) -> Array:
    return np.array([name == -1 for name in labels.names.tolist()])


def _drop_noise_cells(table: ContingencyTable, a: Labels, b: Labels) -> ContingencyTable:
    """Drop the cells that pair the label -1 with a cluster, so that it can match only -1."""
    is_kept = _find_noise(a)[table.rows] == _find_noise(b)[table.columns]
    rows, columns, counts = (cells[is_kept] for cells in table[:3])
    return ContingencyTable.from_cells(rows, columns, counts, (len(a.names), len(b.names)))


@fill_docstring
def best_match_accuracy(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """Compute the accuracy under the best one-to-one matching of clusters to classes.

    The samples of an unmatched cluster count as errors. So does the noise of a fitted result,
    unless its true label is -1.

    Parameters
    ----------
    {labels_true}
    {labels_pred}

    Returns
    -------
    float
        The highest accuracy that any renaming of the clusters gives, up to 1.

    Notes
    -----
    SciPy solves the assignment problem, on a sparse table if there are many clusters.

    Examples
    --------
    >>> best_match_accuracy([0, 0, 1, 1], [5, 5, 5, 7])
    0.75
    """
    if has_noise(labels_true) or has_noise(labels_pred):
        workers = ThreadExecutor()
        a, b = read_label_pair(labels_true, labels_pred, workers)
        table = _drop_noise_cells(cross_tabulate(a, b, workers), a, b)
        return int(table.counts[_find_matched_cells(table)].sum()) / len(a.codes)
    table = compute_contingency(labels_true, labels_pred)
    return int(table.counts[_find_matched_cells(table)].sum()) / table.n if table.n else 1.0


def _renumber_by_first_row(labels: Labels) -> Labels:
    """Renumber the clusters in order of first appearance, which leaves `names` unsorted."""
    codes, first_rows = factorize_rows(labels.codes)
    return Labels(as_read_only(codes), 0, labels.names[labels.codes[first_rows] - labels.low])


def match_labels(reference: ArrayLike, labels: ArrayLike) -> NDArray[Any]:
    """Rename the clusters of `labels` after their best matches in `reference`.

    The partition is unchanged. The matching is that of `best_match_accuracy`. Among equally good
    matchings, the choice depends on the two partitions alone, not on the values of their labels.
    If either is a fitted result with noise, -1 stays -1 and no cluster is renamed to it.

    Parameters
    ----------
    reference : array-like of shape (n,), or a fitted result
        The labeling whose names are taken.
    labels : array-like of shape (n,), or a fitted result
        The labeling to rename.

    Returns
    -------
    ndarray of shape (n,)
        The new labels. Unmatched clusters get integers that `reference` does not use.

    See Also
    --------
    fastclust.metrics.contingency_matrix : The counts that two partitions share.

    Examples
    --------
    >>> match_labels(["x", "x", "y", "y"], [1, 1, 1, 0]).tolist()
    ['x', 'x', 'x', 'y']
    """
    workers = ThreadExecutor()
    a, b = read_label_pair(reference, labels, workers, ("reference", "labels"))
    if not len(a.codes):
        return a.names[:0]
    # The solver breaks ties by index, so the indices must not depend on the labels' values.
    a, b = _renumber_by_first_row(a), _renumber_by_first_row(b)
    table, is_noise = cross_tabulate(a, b, workers), np.zeros(len(b.names), bool)
    if has_noise(reference) or has_noise(labels):
        table, is_noise = _drop_noise_cells(table, a, b), _find_noise(b)
    is_matched = _find_matched_cells(table)
    matches = np.full(len(b.names), -1)
    matches[table.columns[is_matched]] = table.rows[is_matched]
    names, is_unmatched = a.names[matches], matches < 0
    if count := np.count_nonzero(is_unmatched):
        used = set(a.names.tolist())
        is_integer = np.can_cast(names.dtype, np.int64)
        names = np.fromiter(list_label_names(names), np.int64 if is_integer else object)
        unused = [i for i in range(len(used) + count) if i not in used]
        names[is_unmatched & ~is_noise] = unused[: np.count_nonzero(is_unmatched & ~is_noise)]
        names[is_noise] = -1
    return names.take(b.codes)
