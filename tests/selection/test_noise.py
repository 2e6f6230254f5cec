"""Stability and the means test of results that have noise."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import fastclust as fc

BLOBS = np.random.default_rng(0).normal(size=(80, 2)) + np.repeat([[0], [20]], 40, axis=0)
X = np.r_[[[90, -90], [-90, 90]], BLOBS]


def fit_dbscan(rows, k):
    return fc.dbscan(rows, 4, 10)


@pytest.mark.parametrize("labels", [None, fit_dbscan(X, 2)])
def test_noise_is_not_evaluated_as_a_cluster(labels, tmp_path):
    fc.save(fc.stability(X, 2, fit_dbscan, labels=labels, n_runs=5, rng=0), tmp_path / "study")
    study = fc.load(tmp_path / "study")
    assert study.to_frame("cluster")["size"].tolist() == [40, 40]
    assert study.verdicts == ["stable", "stable"]
    assert_array_equal(study.clusters, [0, 1])
    assert_array_equal(study.labels, np.repeat([-1, 0, 1], [2, 40, 40]))
    assert "2 stable" in repr(study)
    assert len(study.consensus) == len(X)
    assert len(fc.plot.stability(study, ax=Figure().subplots()).patches) == 2


def test_cluster_that_becomes_noise_has_no_overlap():
    def fit_noise(rows, k):
        return fc.dbscan(rows, 0, 50)

    study = fc.stability(X, 2, fit_noise, labels=fit_dbscan(X, 2), n_runs=3, rng=0)
    assert_array_equal(study.cluster_stability, [0, 0])


def test_distances_between_runs_count_noise_as_one_group():
    study = fc.stability(X, 2, lambda rows, k: fc.dbscan(rows, 0.7), n_runs=5, rng=0)
    assert study.n_distinct > 1
    assert_array_equal(study.distances, fc.metrics.pairwise_partition_distances(study.results))


def test_density_result_requires_a_method():
    with pytest.raises(ValueError, match="Give a method"):
        fc.stability(X, 2, labels=fit_dbscan(X, 2))


def test_means_test_pairs_only_clusters():
    rows = np.r_[BLOBS, [[10, 10]]]
    assert fc.means_test(rows, fit_dbscan(rows, 2), rng=0).apart == [(0, 1)]


def test_noise_between_clusters_creates_no_dip():
    rows = np.random.default_rng(0).normal(size=(1000, 1))
    result = fc.dbscan(rows, 0.1, 5, sample_weight=abs(rows[:, 0]) > 0.5)
    assert result.n_clusters >= 2
    assert fc.means_test(rows, result, rng=0).p_value > 0.05
