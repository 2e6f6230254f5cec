import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform

from fastclust.hierarchy import cophenetic_correlation

X = np.random.default_rng(0).random((800, 5))


@pytest.mark.parametrize("n", [3, 256, 257, 258, 800])
@pytest.mark.parametrize(
    ("method", "metric"),
    [("single", "cosine"), ("centroid", "euclidean"), ("average", "canberra")],
)
def test_correlation_matches_scipy(n, method, metric):
    Y = pdist(X[:n], metric)
    Z = linkage(Y, method)
    actual = cophenetic_correlation(Z, X[:n], metric, n_threads=1)
    assert actual == pytest.approx(cophenet(Z, Y)[0], abs=1e-12)
    assert actual == cophenetic_correlation(Z, X[:n], metric, n_threads=3)


def test_correlation_accepts_each_input_format_and_scale():
    rows = X[:300]
    Y, Z = pdist(rows), linkage(rows, "ward")
    expected = pytest.approx(cophenet(Z, Y)[0], abs=1e-12)
    assert cophenetic_correlation(Z, sparse.csr_array(rows)) == expected
    assert cophenetic_correlation(Z, squareform(Y), "precomputed") == expected
    for unit in (1, 1e-200, 1e200):
        for data in (rows, Y):
            assert cophenetic_correlation(Z * [1, 1, unit, 1], data * unit) == expected


def test_correlation_avoids_cancellation():
    Y = pdist(X[:300]) + 1e9
    Z = linkage(Y, "average")
    expected = np.corrcoef(cophenet(Z) - 1e9, Y - 1e9)[0, 1]
    assert cophenetic_correlation(Z, Y) == pytest.approx(expected, abs=1e-10)


def test_correlation_is_nan_for_zero_variance():
    assert np.isnan(cophenetic_correlation(linkage(X[:9]), np.full(36, 0.1)))
    assert np.isnan(cophenetic_correlation(linkage(np.full(36, 0.1)), X[:9]))


def test_correlation_stores_no_matrix():
    rows = np.random.default_rng(0).random((3000, 2))
    Z = linkage(rows)
    cophenetic_correlation(Z, rows)
    tracemalloc.start()
    cophenetic_correlation(Z, rows, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) ** 2  # a quarter of a condensed matrix


def test_correlation_rejects_wrong_row_count():
    with pytest.raises(ValueError, match="X has 5 rows, but Z has 4 leaves"):
        cophenetic_correlation(linkage(X[:4]), X[:5])
