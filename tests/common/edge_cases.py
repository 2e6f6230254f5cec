"""Seeded edge-case inputs, which every run and every function share."""

from itertools import product

import numpy as np

INTEGER_ROWS = np.random.default_rng(0).integers(1, [50, 50, 50, 3], size=(40, 4)) - [0.0, 0, 0, 1]


def make_array(rng, shape, n_levels, offset, factor, outlier, dtype):
    X = (rng.integers(n_levels, size=shape) + offset) * factor
    if X.size and outlier:
        X.flat[rng.integers(X.size)] = outlier
    with np.errstate(over="ignore"):
        return X.astype(dtype)


def iter_arrays(count):
    """Yield each empty shape once, then `count` arrays that use each option's values equally."""
    yield from (np.zeros(shape) for shape in [(0, 0), (0, 1), (0, 17), (1, 0), (9, 0)])
    yield from (np.zeros(shape, np.float32) for shape in [(0, 2), (2, 0)])
    rng = np.random.default_rng(0)
    options = (
        list(product([1, 2, 3, 9, 33, 70], [1, 2, 17])),
        [1, 2, 1000],
        [0.0, 1e15],
        [1, 1, -1, 5e-324, 1e-170, 1e160, 1e290],
        [0, 0, 0, 1e308, -1e30, np.nan, np.inf],
        [np.float64, np.float64, np.float32],
    )
    columns = [[values[i % len(values)] for i in rng.permutation(count)] for values in options]
    for arguments in zip(*columns, strict=True):
        yield make_array(rng, *arguments)


EDGE_CASE_ARRAYS = [
    *iter_arrays(72),
    INTEGER_ROWS * 5e-324,
    (INTEGER_ROWS + 1e15) * 1e290,
    np.ones((9, 1), np.float32),
    np.float32([[1], [1], [1], [0], [0], [0], [0], [-1e30], [0]]),
    np.array([[np.nan]]),
]


def check_each(check, cases):
    """Call `check` on a copy of each of the `cases`, and add the failing one to its error."""
    assert cases
    for index, case in enumerate(cases):
        try:
            check(case.copy())
        except BaseException as error:
            error.add_note(f"Case {index}: {case!r}")
            raise
