import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

import fastclust as fc
from fastclust.selection.agreement import compute_consensus
from tests.oracles import partitions as oracle


def make_mixture(k, n_features, per_cluster=30, seed=0):
    rng = np.random.default_rng(seed)
    cells = rng.choice(12**n_features, k, replace=False)
    centers = 15 * np.array(np.unravel_index(cells, (12,) * n_features)).T
    labels = np.repeat(np.arange(k), per_cluster)
    return centers[labels] + rng.normal(size=(len(labels), n_features)), labels


def run_lloyd_step(X, labels):
    means = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
    return ((X[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)


@pytest.mark.parametrize(
    ("method", "naive"),
    [("kmeans", oracle.run_lloyd_from_labels), (run_lloyd_step, run_lloyd_step)],
)
def test_stability_enumerates_small_data_and_matches_definitions(method, naive):
    X, start = np.random.default_rng(1).normal(size=(6, 2)), (0, 1, 0, 1, 1, 0)
    starts = [labels for labels in oracle.enumerate_partitions(6) if max(labels) == 1]
    ends = [naive(X, np.array(labels)) for labels in starts]
    before, after = (
        np.array([[oracle.compute_distance(a, b) for b in x] for a in x]) for x in (starts, ends)
    )
    actual = fc.stability(X, 2, method, start=["ab"[label] for label in start])

    assert (actual.exhaustive, actual.absolutely_stable, actual.counts.sum()) == (True, False, 31)
    assert (actual.n_distinct, actual.diameter) == (len(np.unique(after, axis=0)), after.max())
    own = starts.index(start)
    for delta in range(31):
        assert actual.curve.at(delta) == after[own][before[own] <= delta].max()
        assert actual.uniform_curve.at(delta) == after[before <= delta].max()
    shares = np.array([oracle.compute_object_distances(actual.medoid, end) for end in ends])
    assert shares.sum() == after.sum(axis=1).min()
    assert_allclose(actual.row_instability, shares.mean(axis=0) / 5)
    assert "All 31 starts" in repr(actual)


def test_absolutely_stable_requires_enumeration():
    def constant(X, labels):
        return X[:, 0] > 2

    assert fc.stability(np.arange(6)[:, None], 2, constant).absolutely_stable is True
    sampled = fc.stability(np.arange(60)[:, None], 2, constant, rng=0)
    assert (sampled.n_distinct, sampled.exhaustive, sampled.absolutely_stable) == (1, False, None)
    assert "cannot prove" in repr(sampled)


def test_sampled_starts_keep_k_clusters_and_span_all_distances():
    actual = fc.stability(make_mixture(4, 2)[0], 4, lambda X, labels: labels, n_runs=40, rng=0)
    assert all(len(set(labels)) == 4 for labels in actual.results)
    assert actual.curve.epsilon.tolist() == actual.curve.delta.tolist()
    assert actual.curve.delta[1] == 2 * (30 + 30 - 1)


@pytest.mark.parametrize("over", ["starts", "restarts", "resamples"])
@pytest.mark.parametrize("method", ["kmeans", lambda X, start: fc.kmeans(X, 2, rng=start).labels])
def test_stability_is_higher_for_separated_clusters_than_noise(over, method):
    X, truth = make_mixture(2, 3)
    steady = fc.stability(X, 2, method, over=over, n_runs=20, rng=0)
    noisy = fc.stability(
        np.random.default_rng(0).normal(size=X.shape), 2, method, over=over, n_runs=20, rng=0
    )
    assert oracle.compute_distance(steady.medoid, truth) == 0
    assert steady.mean_coefficient < 0.01 < noisy.mean_coefficient
    assert noisy.to_frame()["runs"].sum() == 20


@pytest.mark.parametrize("over", ["starts", "restarts", "resamples"])
def test_overlaps_and_adjusted_rand_match_definitions(over):
    study = fc.stability(make_mixture(3, 2)[0], 4, over=over, n_runs=12, rng=0)
    runs = study.results.repeat(study.counts, axis=0)

    def best(members, run):
        return max((members & (run == c)).sum() / (members | (run == c)).sum() for c in set(run))

    means = [np.mean([best(study.labels == c, run) for run in runs]) for c in range(4)]
    assert_allclose(study.cluster_stability, means)
    indices = [adjusted_rand_score(a, b) for i, a in enumerate(runs) for b in runs[:i]]
    assert study.adjusted_rand == pytest.approx(np.mean(indices))
    assert study.adjusted_rand < 1


def test_verdicts_distinguish_clusters_from_noise():
    X, truth = make_mixture(15, 2)
    clear = fc.stability(X, 15, n_runs=15, rng=0)
    noise = fc.stability(np.random.default_rng(0).random(X.shape), 30, n_runs=15, rng=0)
    assert (clear.over, clear.verdicts) == ("resamples", ["stable"] * 15)
    assert clear.adjusted_rand > 0.999 > 0.7 > noise.adjusted_rand
    assert noise.verdicts.count("stable") < 10
    assert oracle.compute_distance(clear.consensus, truth) == 0
    assert clear.curve.epsilon[-1] > 0  # single starts do fail here
    assert len(repr(noise).splitlines()) == 11


def test_stability_keeps_label_names_and_detects_split_cluster():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(200, 5)), rng.normal(20, 0.1, (50, 5))])
    names = np.where(X[:, 0] > 10, "far", np.where(X[:, 0] > 0, "right", "left"))
    study = pickle.loads(pickle.dumps(fc.stability(X, 3, labels=names, n_runs=20, rng=0)))
    assert study.to_frame("cluster").set_index("cluster")["verdict"].to_dict() == {
        "far": "stable",
        "left": "unstable",
        "right": "unstable",
    }
    assert_array_equal(study.consensus == "far", names == "far")


@pytest.mark.parametrize("name", ["single", "average", "ward"])
def test_stability_linkage_matches_scipy_on_each_resample(name):
    def by_scipy(rows, k):
        return fcluster(linkage(rows, name), k, "maxclust")

    X = np.random.default_rng(0).normal(size=(50, 2))
    ours = fc.stability(X, 3, name, n_runs=8, rng=0)
    theirs = fc.stability(X, 3, by_scipy, over="resamples", labels=ours, n_runs=8, rng=0)
    assert oracle.compute_distance(ours.labels, by_scipy(X, 3)) == 0
    assert_array_equal(ours.results, theirs.results)


def test_consensus_corrects_independent_errors(monkeypatch):
    monkeypatch.setattr("fastclust.selection.agreement.BLOCK_SIZE", 100)
    rng, truth = np.random.default_rng(0), np.arange(90, dtype=np.int32) % 3
    runs = np.where(rng.random((15, 90)) < 0.2, rng.integers(3, size=(15, 90)), truth)
    runs = np.array([rng.permutation(3)[run] for run in runs], np.int32)
    assert min(oracle.compute_distance(run, truth) for run in runs) > 0
    assert oracle.compute_distance(compute_consensus(runs[0], runs, np.ones(15, int)), truth) == 0


def test_plot_stability_supports_each_over():
    def drawn(over):
        study = fc.stability(make_mixture(3, 2)[0], 5, over=over, n_runs=9, rng=0)
        return study, fc.plot.stability(study, ax=Figure().subplots())

    study, ax = drawn("resamples")
    assert_allclose([bar.get_width() for bar in ax.patches], study.cluster_stability)
    study, ax = drawn("restarts")
    assert sum(bar.get_height() for bar in ax.patches) == 9
    study, ax = drawn("starts")
    assert_allclose(ax.lines[-1].get_ydata(), study.curve.epsilon / (90 * 89))


def test_stability_errors_name_the_cause():
    X, truth = make_mixture(2, 2)
    for call, message in [
        (lambda: fc.stability(X, 2, over="seeds"), "over is 'seeds'"),
        (lambda: fc.stability(X, 2, "wards"), "method is 'wards'"),
        (lambda: fc.stability(X, 2, "ward", over="starts"), "'ward' has no start"),
        (lambda: fc.stability(X, 3, start=truth), "start has 2 clusters"),
        (lambda: fc.stability(X, 3, labels=truth), "labels has 2 clusters"),
        (lambda: fc.stability(X, 2, lambda X, labels: labels[1:]), r"\[60, 59\], in X and labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("n_shared", "expected"), [(11, "unstable"), (12, "doubtful"), (14, "doubtful"), (15, "stable")]
)
def test_verdicts_follow_hennigs_thresholds(n_shared, expected):
    def split(X, start):
        return np.arange(100) >= n_shared

    X, labels = np.arange(100)[:, None], np.arange(100) >= 20
    study = fc.stability(X, 2, split, labels=labels, n_runs=2, rng=0)
    assert (study.cluster_stability[0], study.verdicts[0]) == (n_shared / 20, expected)


def cut_by_rank(X, k):
    """An array passed as `k` would broadcast without an error."""
    return X[:, 0].argsort().argsort() * k // len(X)


@pytest.mark.parametrize("over", ["auto", "resamples"])
@pytest.mark.parametrize("method", [cut_by_rank, lambda X, count: fc.agglomerate(X, count)])
def test_stability_accepts_the_function_of_choose_k(method, over):
    X = np.random.default_rng(0).normal(size=(90, 1)) + 20 * (np.arange(90) % 3)[:, None]
    choice = fc.choose_k(X, 4, method, rng=0)
    study = fc.stability(X, choice.k, method, over=over, n_runs=5, rng=0)
    assert (study.over, study.verdicts) == ("resamples", ["stable"] * 3)
    assert oracle.compute_distance(study.labels, choice.labels) == 0


def test_function_with_the_other_signature_gets_advice():
    X = make_mixture(2, 2)[0]
    with pytest.raises(ValueError, match="Use over='resamples'"):
        fc.stability(X, 2, cut_by_rank, over="starts")
    with pytest.raises(AttributeError, match="give over='starts'"):
        fc.stability(X, 2, lambda X, labels: labels.copy(), over="resamples")
