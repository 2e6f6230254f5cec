"""`match_labels` under ties."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastclust import metrics


@pytest.mark.parametrize(("row_count", "cluster_count"), [(8, 3), (70, 30), (900, 400)])
def test_match_labels_ignores_label_values_on_ties(row_count, cluster_count):
    rng = np.random.default_rng(0)
    for _ in range(10):
        reference, labels = rng.integers(cluster_count, size=(2, row_count))
        names = rng.permutation(cluster_count) + 10_000
        expected = metrics.match_labels(reference, labels)
        assert_array_equal(metrics.match_labels(reference, names[labels]), expected)

        renamed = metrics.match_labels(names[reference], labels)
        is_paired = np.isin(expected, reference)
        assert_array_equal(renamed[is_paired], names[expected[is_paired]])
        assert np.mean(expected == reference) == metrics.best_match_accuracy(reference, labels)
