"""`representatives` with `distinct=True`, and that of `LeidenResult`."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist

import fastclust as fc

RNG = np.random.default_rng(0)
UNIQUE_ROWS = RNG.normal(size=(24, 3)) + np.tile([[5, 0, 0], [0, 5, 0], [0, 0, 5]], (8, 1))
X = UNIQUE_ROWS[RNG.integers(24, size=90)]


def drop_duplicates(table, count):
    """Keep the first `count` distinct rows of each full ranking."""
    expected = np.full((len(table), count), len(X))
    for output, ranking in zip(expected, table, strict=True):
        index_by_row = {}
        for index in ranking[ranking < len(X)]:
            index_by_row.setdefault(tuple(X[index]), index)
        indices = list(index_by_row.values())[:count]
        output[: len(indices)] = indices
    return expected


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize(
    ("fit", "rows"),
    [
        (lambda rows: fc.kmeans(X, 3, rng=0), X),
        (lambda rows: fc.kmeans(X, 3, rng=0), csr_array(X)),
        (lambda rows: fc.kmeans(X, 3, rng=0), da.from_array(X, (20, 3))),
        (lambda rows: fc.agglomerate(rows, 3), X),
        (lambda rows: fc.agglomerate(rows, 3), csr_array(X)),
        (lambda rows: fc.agglomerate(rows, 3), pdist(X)),
        (lambda rows: fc.leiden(rows, 5, rng=0), X),
    ],
)
def test_distinct_skips_duplicate_rows(fit, rows, count):
    result = fit(rows)
    ranking = result.representatives(rows, len(X))
    expected = drop_duplicates(ranking, count)
    assert not np.array_equal(expected, ranking[:, :count])
    assert_array_equal(result.representatives(rows, count, distinct=True), expected)


@pytest.mark.parametrize(("metric", "cost"), [("euclidean", "sqeuclidean"), ("cosine", "cosine")])
def test_leiden_representatives_minimize_summed_distances(metric, cost):
    result = fc.leiden(UNIQUE_ROWS, 5, metric=metric, rng=0)
    for label, actual in enumerate(result.representatives(UNIQUE_ROWS, 3)):
        members = np.flatnonzero(result.labels == label)
        sums = cdist(UNIQUE_ROWS[members], UNIQUE_ROWS[members], cost).sum(axis=1)
        assert_array_equal(actual, members[sums.argsort()[:3]])
    with pytest.raises(ValueError, match="Pass the data that was clustered"):
        result.representatives(X)
