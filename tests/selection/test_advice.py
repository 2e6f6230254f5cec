"""The advice of `choose_k` on categorical columns, and on the values of k to try."""

import numpy as np
import pandas as pd
import pytest

import fastclust as fc

each_encoding = pytest.mark.parametrize("options", [{"scale": "zscore"}, {"metric": "gower"}])
FAST_OPTIONS = {"rng": 0, "n_subsamples": 1}
FIVE_CLUSTERS = np.repeat(20 * np.eye(5), 30, axis=0) + np.random.default_rng(0).normal(
    size=(150, 5)
)


@each_encoding
@pytest.mark.parametrize("n_numeric", [0, 2])
def test_independent_categories_give_one_cluster(options, n_numeric):
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(list("abc"), 300) for name in "wxyz"}
    table = pd.DataFrame(columns | {str(j): rng.exponential(size=300) for j in range(n_numeric)})
    assert fc.choose_k(table, **FAST_OPTIONS, **options).k == 1


@each_encoding
def test_two_response_patterns_with_flipped_answers_give_two_clusters(options):
    patterns = ["yyy", "nnn"] * 85 + ["nyy", "yny", "yyn", "ynn", "nyn", "nny"] * 5
    choice = fc.choose_k(pd.DataFrame(map(list, patterns)), **FAST_OPTIONS, **options)
    assert fc.partition_distance(choice.labels, [p.count("y") > 1 for p in patterns]) == 0
    assert "latent classes" in choice.reason


@pytest.mark.parametrize(("n", "d", "k"), [(5000, 3, 2), (300, 10, 2), (400, 12, 4), (400, 4, 1)])
def test_binary_array_gives_its_number_of_latent_classes(n, d, k):
    patterns = np.array([[0, 0, 0], [1, 1, 1], [0, 1, 1], [1, 0, 0]])[:, np.arange(d) % 3]
    flips = np.random.default_rng(0).random((n, d)) < (0.15 if k > 1 else 0.5)
    assert fc.choose_k(patterns[np.arange(n) % k] ^ flips, 6, **FAST_OPTIONS).k == k


@pytest.mark.parametrize("method", ["kmeans", "gaussian_mixture"])
@pytest.mark.parametrize("ks", [(2, 9), range(2, 5), range(7, 10)])
def test_suggested_range_contains_the_true_k(ks, method):
    reason = fc.choose_k(FIVE_CLUSTERS, ks, method, **FAST_OPTIONS).reason
    start, stop = map(int, reason.partition("Try ks=range(")[2].removesuffix(").").split(","))
    assert start <= 5 < stop


def test_no_range_is_suggested_if_both_neighbors_were_tried():
    assert "Try" not in fc.choose_k(FIVE_CLUSTERS, [2, 4, 5, 6, 9], **FAST_OPTIONS).reason


@pytest.mark.parametrize("distance", [0, 6])
def test_mixture_gives_evidence_of_parallel_elongated_clusters(distance):
    truth, noise = np.arange(300) % 2, np.random.default_rng(0).normal(size=(300, 3))
    X = noise * [10, 4, 1] + np.outer(truth, [0, 0, distance])
    choice = fc.choose_k(X, 4, **FAST_OPTIONS)
    assert (choice.k > 1) == ("method='gaussian_mixture'" in choice.reason) == (distance > 0)
