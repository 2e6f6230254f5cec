"""The vector layer against NumPy. `test_targets.py` repeats this for other instruction sets."""

import numba
import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_array_equal

from fastclust._kernels import simd
from fastclust._kernels.simd import FLOATS, load, store

# These kernels are not cached: the cache tracks only the package's own sources.


def test_lanewise_operations_and_reductions_match_numpy():
    @numba.njit
    def run_kernel(x, y, out):
        a, b = load(x, 0, FLOATS), load(y, 0, FLOATS)
        store(out, (0, 0), (a + b) * 2 - a / b)
        store(out, (1, 0), simd.fma(a, b, simd.muladd(a, 3, b)))
        store(out, (2, 0), simd.where(a < b, simd.sqrt(simd.absolute(a)), 7))
        store(out, (3, 0), simd.maximum(a, b) - simd.minimum(a, b))
        mask = simd.bits((a > 0) & (b > 2) | (a == b))
        return simd.lane_sum(a), simd.lane_min(a), simd.lane_max(a), mask, simd.lowest_bit(40)

    a, b = np.float32(default_rng(0).integers([[-9], [1]], 9, size=(2, FLOATS)))
    out = np.empty((4, FLOATS), np.float32)
    mask = (2 ** np.flatnonzero((a > 0) & (b > 2) | (a == b))).sum()
    assert run_kernel(a, b, out) == (a.sum(), a.min(), a.max(), mask, 3)
    roots = np.where(a < b, np.sqrt(abs(a)), 7)
    assert_array_equal(out, [(a + b) * 2 - a / b, a * b + 3 * a + b, roots, abs(a - b)])


def test_partial_loads_and_stores_stop_at_the_end():
    @numba.njit
    def run_kernel(row):
        x = simd.load_padded(row, 0, FLOATS)
        simd.store_within(row, 0, x + 1)
        return simd.lane_sum(x)

    for length in range(FLOATS + 1):
        values = np.ones(FLOATS + 1)
        assert run_kernel(values[:length]) == length
        assert_array_equal(values, 1 + (np.arange(FLOATS + 1) < length))


def test_transpose_block_and_gather_column_match_numpy():
    @numba.njit
    def run_kernel(source, target, rows):
        simd.transpose_block(source, (1, 0), target, (0, 0))
        store(rows, 0, simd.gather_column(source, load(rows, 0, FLOATS), 2))

    source = default_rng(0).integers(99, size=(FLOATS + 1, FLOATS), dtype=np.int32)
    target, rows = np.empty_like(source[1:]), np.arange(FLOATS, 0, -1, dtype=np.int32)
    run_kernel(source, target, rows)
    assert_array_equal(target, source[1:].T)
    assert_array_equal(rows, source[:0:-1, 2])


@pytest.mark.parametrize("is_portable", [False, True])
def test_pair_dot_of_rounded_values_is_exact(monkeypatch, is_portable):
    # Numba caches the code for each vector type, so the portable branch gets its own width.
    lanes = (8 if is_portable else 4) * FLOATS
    if is_portable:
        monkeypatch.setattr(simd, "INSTRUCTION_SET", "NEON")

    @numba.njit
    def run_kernel(x, out):
        a = simd.round_to_pairs(load(x, (0, 0), lanes))
        store(out, 0, simd.pair_dot(a, simd.round_to_pairs(load(x, (1, 0), lanes))))

    x = default_rng(0).uniform(-32000, 32000, (2, lanes)).astype(np.float32)
    out = np.empty(lanes // 2, np.int32)
    run_kernel(x, out)
    assert_array_equal(out, np.rint(x).astype(int).prod(axis=0).reshape(-1, 2).sum(axis=1))
    assert not is_portable or "pmadd" not in run_kernel.inspect_llvm(run_kernel.signatures[0])
