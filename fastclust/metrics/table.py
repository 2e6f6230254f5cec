"""The contingency table of two partitions, on which every label metric is based."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core import memory
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor, split_range
from .._data.chunked import Block, as_chunked_pair, is_chunked
from .._data.containers import is_sparse
from .._data.labels import Labels, as_labels, check_same_length, get_labels, merge_label_names
from .._data.matrix import as_numbers
from .._kernels.jit import Array
from .._kernels.metrics import contingency


class DenseTable(NamedTuple):
    counts: Array
    row_sums: Array
    column_sums: Array

    @classmethod
    def from_counts(cls, counts: Array, name: str = "table") -> DenseTable:
        if counts.dtype.kind == "f":
            counts = np.where((counts == np.floor(counts)) & (abs(counts) < 2.0**62), counts, -1)
        marginals = np.empty(counts.shape[0], np.int64), np.zeros(counts.shape[1], np.int64)
        dense = cls(counts.astype(np.int64, order="C"), *marginals)
        if not contingency.compute_marginals(*dense):
            raise ValueError(
                f"{name} must hold counts: non-negative integers, with a total below 2**62."
            )
        return dense


class ContingencyTable(NamedTuple):
    """The nonzero cells, in row-major order. Some rows and columns may be empty."""

    rows: Array
    columns: Array
    counts: Array
    row_sums: Array
    column_sums: Array
    n: int

    @classmethod
    def from_dense(cls, dense: DenseTable) -> ContingencyTable:
        counts, row_sums, column_sums = dense
        cells = np.empty((3, np.count_nonzero(counts) + 1), np.int64)
        contingency.find_nonzero_cells(counts, cells[0], cells[1], cells[2])
        n = sum(row_sums.tolist())
        return cls(cells[0, :-1], cells[1, :-1], cells[2, :-1], row_sums, column_sums, n)

    @classmethod
    def from_cells(
        cls, rows: Array, columns: Array, counts: Array, shape: tuple[int, int]
    ) -> ContingencyTable:
        row_sums, column_sums = np.zeros(shape[0], np.int64), np.zeros(shape[1], np.int64)
        np.add.at(row_sums, rows, counts)
        np.add.at(column_sums, columns, counts)
        return cls(rows, columns, counts, row_sums, column_sums, int(row_sums.sum()))

    def compute_distance(self) -> int:
        if self.n < 2**31:
            return contingency.compute_cross_sum_distance(*self[:5])
        # Products could overflow 64 bits, so run the same loop on Python's integers.
        loop = contingency.compute_cross_sum_distance.py_func  # type: ignore[attr-defined]
        return loop(*(array.tolist() for array in self[:5]))


def read_label_pair(
    first: Any,
    second: Any,
    workers: ThreadExecutor,
    names: tuple[str, str] = ("labels_true", "labels_pred"),
) -> tuple[Labels, Labels]:
    a, b = as_labels(first, names[0], workers), as_labels(second, names[1], workers)
    check_same_length(**{names[0]: len(a.codes), names[1]: len(b.codes)})
    return a, b


def compute_cell_indices(a: Labels, b: Labels) -> Array:
    """Return the flat, row-major index of each sample's cell."""
    cells = np.subtract(a.codes, a.low, dtype=np.int64)
    cells *= len(b.names)
    cells += b.codes - b.low if b.low else b.codes
    return cells


def cross_tabulate(a: Labels, b: Labels, workers: ThreadExecutor) -> ContingencyTable:
    n, shape = len(a.codes), (len(a.names), len(b.names))
    size = shape[0] * shape[1]
    if size > max(2 * n, 2**12):
        cells, counts = np.unique(compute_cell_indices(a, b), return_counts=True)
        return ContingencyTable.from_cells(*np.divmod(cells, shape[1]), counts, shape)
    ranges = split_range(n, max(1, min(workers.count_threads(n), n // (2 * size + 1))))

    def count_range(part: int) -> Array:
        table, rows = np.zeros(shape, np.int64), slice(*ranges[part])
        contingency.add_to_contingency(a.codes[rows], a.low, b.codes[rows], b.low, table)
        return table

    first, *others = workers.map(count_range, len(ranges), n)
    return ContingencyTable.from_dense(DenseTable.from_counts(sum(others, first)))


class _LabeledTable(NamedTuple):
    table: ContingencyTable
    row_names: Array
    column_names: Array


def _tabulate_block(block: Block, names: tuple[str, str]) -> _LabeledTable:
    suffix = f" (counting from row {block.first:,})" * (block.first > 0)
    first, second = block.arrays
    a, b = read_label_pair(first, second, ThreadExecutor(1), (names[0] + suffix, names[1] + suffix))
    return _LabeledTable(cross_tabulate(a, b, ThreadExecutor(1)), a.names, b.names)


def _merge_tables(parts: list[_LabeledTable]) -> _LabeledTable:
    row_names, rows = merge_label_names([part.row_names for part in parts])
    column_names, columns = merge_label_names([part.column_names for part in parts])
    shape = len(row_names), len(column_names)
    cells = [
        np.ravel_multi_index((rows[i][part.table.rows], columns[i][part.table.columns]), shape)
        for i, part in enumerate(parts)
    ]
    distinct, inverse = np.unique(np.concatenate(cells), return_inverse=True)
    counts = np.zeros(len(distinct), np.int64)
    np.add.at(counts, inverse, np.concatenate([part.table.counts for part in parts]))
    table = ContingencyTable.from_cells(*np.divmod(distinct, shape[1]), counts, shape)
    return _LabeledTable(table, row_names, column_names)


def compute_contingency(
    first: Any,
    second: Any,
    n_threads: int | None = None,
    names: tuple[str, str] = ("labels_true", "labels_pred"),
) -> ContingencyTable:
    workers = ThreadExecutor(n_threads)
    first, second = get_labels(first, names[0]), get_labels(second, names[1])
    if is_chunked(first) or is_chunked(second):
        both = as_chunked_pair(first, second, names, workers)
        if len(both):
            return both.fold_blocks(_tabulate_block, _merge_tables, names).table
    return cross_tabulate(*read_label_pair(first, second, workers, names), workers)


def _check_2d(table: Any, name: str) -> None:
    if table.ndim != 2:
        raise ValueError(f"{name} has shape {table.shape}. Give a 2-D contingency table.")


def as_dense_table(table: Any, name: str) -> DenseTable:
    counts = as_numbers(table, name)
    _check_2d(counts, name)
    return DenseTable.from_counts(counts, name)


def as_contingency_table(table: Any, name: str) -> ContingencyTable:
    """Validate a dense or sparse contingency table."""
    if not is_sparse(table):
        return ContingencyTable.from_dense(as_dense_table(table, name))
    _check_2d(table, name)
    cells = table.tocoo(copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    rows, columns = cells.row.astype(np.int64), cells.col.astype(np.int64)
    counts = as_dense_table(cells.data[None], name).counts[0]
    return ContingencyTable.from_cells(rows, columns, counts, cells.shape)


@fill_docstring
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
) -> Any:
    """Count the samples in each pair of a class and a cluster.

    Parameters
    ----------
    {labels_true}
    {labels_pred}
    eps : float, optional
        A number to add to every cell of a dense table.
    sparse : bool, default False
        Return a CSR matrix, which stores only the cells that are not 0.
    dtype : data-type, default numpy.int64
        The type of the counts, before any `eps` is added.

    Returns
    -------
    ndarray or sparse matrix
        A row for each class and a column for each cluster, in the labels' sorted order.

    Raises
    ------
    ValueError
        If the lengths differ, a label is missing, or `eps` is given with `sparse`.
    MemoryError
        If a dense table would not fit.

    See Also
    --------
    fastclust.metrics.match_labels : Renumber clusters to match others.
    fastclust.plot.contingency : Draw the overlap of two partitions.

    Examples
    --------
    >>> contingency_matrix(["a", "a", "b"], [7, 9, 9]).tolist()
    [[1, 1], [0, 1]]
    """
    if eps is not None and sparse:
        raise ValueError("Cannot set 'eps' when sparse=True, since it would fill every cell.")
    table = compute_contingency(labels_true, labels_pred)
    rows, columns = (table.row_sums > 0).cumsum(), (table.column_sums > 0).cumsum()
    cells = rows[table.rows] - 1, columns[table.columns] - 1
    shape = int(rows.max(initial=0)), int(columns.max(initial=0))
    if sparse:
        from scipy.sparse import csr_array, csr_matrix

        config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else {}
        container = csr_array if config.get("sparse_interface") == "sparray" else csr_matrix
        return container((table.counts, cells), shape, dtype)
    memory.check_available(8 * shape[0] * shape[1], None, "A dense table", "Use sparse=True.")
    dense = np.zeros(shape, dtype)
    dense[cells] = table.counts
    return dense if eps is None else dense + eps
