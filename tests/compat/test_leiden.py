"""The `Leiden` estimator."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import fastclust as fc

X = np.random.default_rng(0).normal(size=(120, 3))


def test_estimator_passes_sklearn_checks():
    results = check_estimator(fc.Leiden(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("n_jobs", [None, 1, -1, -99])
def test_estimator_matches_function(n_jobs):
    options = {"n_neighbors": 5, "resolution": 2, "min_cluster_size": 9, "metric": "cosine"}
    expected = fc.leiden(X, rng=np.random.RandomState(0).randint(2**31), **options)
    # BERTopic calls `fit(X, y=y)`, reads `labels_`, and calls `predict`.
    model = fc.Leiden(random_state=0, n_jobs=n_jobs, **options).fit(X, y=np.arange(120))
    assert_array_equal(model.labels_, expected.labels)
    assert_array_equal(model.outlier_scores_, expected.outlier_scores)
    assert_array_equal(model.predict(X + 0.3), expected.predict(X + 0.3))
    assert (model.n_clusters_, model.modularity_) == (expected.n_clusters, expected.modularity)


@pytest.mark.parametrize("options", [{"resolution": [1, 2]}, {"n_jobs": 0}, {"n_neighbors": 0}])
def test_invalid_parameter_is_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is"):
        fc.Leiden(**options).fit(X)
