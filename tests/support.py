"""Helpers that several test modules share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).parents[1]
# Two well-separated clusters, which tests shift and scale to extreme magnitudes.
TRIPLES, TRIPLE_LABELS = np.array([0.0, 1, 2, 10, 11, 12])[:, None], [0, 0, 0, 1, 1, 1]


def start_python(*arguments, cwd=ROOT, **variables):
    """Start Python with these command-line arguments and additional environment variables."""
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), **variables},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def wait_for_process(process):
    """Wait for `process`, assert that it succeeded, and return its output."""
    with process:
        try:
            output, _ = process.communicate(timeout=600)
        finally:
            process.kill()
    assert process.returncode == 0, output
    return output.strip()


def run_python(*arguments, **options):
    return wait_for_process(start_python(*arguments, **options))


def call_in_subprocess(function, *arguments, **options):
    """Call a module-level `function` with literal `arguments` in a new process. Return stdout."""
    name = function.__name__
    command = f"from {function.__module__} import {name}; {name}(*{arguments!r})"
    return run_python("-c", command, **options)


def assert_same_fit(actual, expected):
    assert_array_equal(actual.labels, expected.labels)
    assert_array_equal(actual.centers, expected.centers, strict=True)
    assert (actual.inertia, actual.n_iter) == (expected.inertia, expected.n_iter)


def assert_same_clusters(actual, expected):
    """Assert equal results, except for rounding in the sums over all rows."""
    assert_array_equal(np.asarray(actual.labels), np.asarray(expected.labels), strict=True)
    assert_array_equal(actual.centers, expected.centers, strict=True)
    assert_array_equal(actual.sizes, expected.sizes)
    assert (actual.n_iter, actual.converged) == (expected.n_iter, expected.converged)
    assert_allclose(actual.inertia, expected.inertia, rtol=1e-12)
    if expected.history is not None:
        assert_allclose(actual.history, expected.history, rtol=1e-12)


def make_gaussian_data(n_rows, n_features, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_features))


def make_blobs(seed, n=900, d=5):
    rng = np.random.default_rng(seed)
    noise, centers = rng.normal(size=(n, d)), 2 * rng.normal(size=(12, d))
    return noise + centers[rng.integers(12, size=n)]
