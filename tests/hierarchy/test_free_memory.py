"""Free memory changes the algorithm, but not the tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from fastclust import hierarchy
from fastclust._core import memory

METHODS = ["single", "complete", "average", "weighted"]


def limit_memory(monkeypatch, byte_count, names=("get_available_memory", "get_total_memory")):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    for name in names:
        monkeypatch.setattr(memory, name, lambda: byte_count)


def make_tied_rows(row_count=200):
    X = np.random.default_rng(0).integers(3, size=(row_count, 5)) * 0.1
    X[:, 0] += 1
    return X


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (np.asarray, {}),
        (np.asarray, {"metric": "cosine"}),
        (np.asarray, {"metric": "canberra"}),
        (np.asarray, {"metric": "cityblock", "sample_weight": 1 + np.arange(200) % 3}),
        (csr_array, {}),
        (csr_array, {"metric": "cosine"}),
    ],
)
def test_linkage_is_identical_with_little_memory(method, convert, options, monkeypatch):
    X = convert(make_tied_rows())
    expected = hierarchy.linkage(X, method, **options)
    limit_memory(monkeypatch, 40_000)
    assert_array_equal(hierarchy.linkage(X, method, **options), expected)


def test_ward_is_identical_with_little_memory(monkeypatch):
    expected = hierarchy.linkage(make_tied_rows(), "ward")
    limit_memory(monkeypatch, 40_000)
    assert_array_equal(hierarchy.linkage(make_tied_rows(), "ward"), expected)


@pytest.mark.parametrize("algorithm", ["scan", "rows"])
def test_forced_algorithm_ignores_free_memory(algorithm, monkeypatch):
    expected = hierarchy.linkage(make_tied_rows(400), "average", algorithm=algorithm)
    limit_memory(monkeypatch, 40_000, ["get_available_memory"])
    Z = hierarchy.linkage(make_tied_rows(400), "average", algorithm=algorithm)
    assert_array_equal(Z, expected)


@pytest.mark.parametrize(
    ("algorithm", "message", "hint"),
    [
        ("matrix", "algorithm='vector'", {"algorithm": "vector"}),
        ("kdtree", "memory_budget", {"algorithm": "kdtree", "memory_budget": 5000}),
    ],
)
def test_memory_error_names_a_working_option(algorithm, message, hint, monkeypatch):
    limit_memory(monkeypatch, 10_000, ["get_available_memory"])
    with pytest.raises(MemoryError, match=message):
        hierarchy.linkage(make_tied_rows(), "complete", algorithm=algorithm)
    assert len(hierarchy.linkage(make_tied_rows(), "complete", **hint)) == 199
