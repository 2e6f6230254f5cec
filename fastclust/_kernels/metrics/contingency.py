"""Contingency tables and the cross-sum distance."""

import numpy as np

from ..jit import Array, kernel


@kernel
def find_min_max(start: int, stop: int, values: Array) -> tuple[int, int]:
    chunk = values[start:stop]
    low = high = chunk[0]
    for i in range(len(chunk)):
        low, high = min(low, chunk[i]), max(high, chunk[i])
    return low, high


@kernel
def add_to_contingency(a: Array, min_a: int, b: Array, min_b: int, table: Array) -> None:
    for i in range(len(a)):
        table[np.uintp(a[i] - min_a), np.uintp(b[i] - min_b)] += 1


@kernel
def compute_marginals(table: Array, row_sums: Array, column_sums: Array) -> bool:
    """Fill the marginals. Return False if a count is negative or the total could overflow."""
    min_count, max_count, total = 0, 0, 0.0
    for i, row in enumerate(table):
        row_sum = 0
        for j in range(len(row)):
            min_count, max_count = min(min_count, row[j]), max(max_count, row[j])
            row_sum += row[j]
            column_sums[j] += row[j]
        row_sums[i] = row_sum
    if float(max_count) * table.size >= 2.0**62:
        for count in table.flat:
            total += count
    return min_count >= 0 and total < 2.0**62


@kernel
def find_nonzero_cells(table: Array, rows: Array, columns: Array, counts: Array) -> None:
    """Write the nonzero cells of `table` in COO format. The outputs need one extra element."""
    index = np.uintp(0)
    for i, row in enumerate(table):
        for j in range(len(row)):
            rows[index], columns[index], counts[index] = i, j, row[j]
            index += np.uintp(row[j] != 0)


@kernel
def compute_cross_sum_distance(
    rows: Array, columns: Array, counts: Array, row_sums: Array, column_sums: Array
) -> int:
    """Return Σ n·T over the nonzero cells, where T sums the rest of the cell's row and column."""
    total = 0
    for cell in range(len(counts)):
        cross = row_sums[rows[cell]] + column_sums[columns[cell]] - 2 * counts[cell]
        total += counts[cell] * cross
    return total


@kernel
def fill_squared_count_sums(start: int, stop: int, codes: Array, table: Array, out: Array) -> None:
    """Set `out[p, q]` and `out[q, p]` to Σ n² over the contingency table, for each q <= p."""
    for p in range(start, stop):
        for q in range(p + 1):
            table[:] = 0
            add_to_contingency(codes[p], 0, codes[q], 0, table)
            total = 0
            for count in table.flat:
                total += count * count
            out[p, q] = out[q, p] = total
