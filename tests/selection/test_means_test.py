import numpy as np
import pytest

import fastclust as fc

UNIMODAL = {
    "uniform": lambda rng, shape: rng.random(shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "ratings": lambda rng, shape: rng.binomial(4, 0.6, shape),
    "logs of counts": lambda rng, shape: np.log1p(rng.poisson(3, shape)),
    "near copies of a rating": lambda rng, shape: np.round(
        rng.normal(3, 1, (shape[0], 1)) + rng.normal(0, 0.1, shape)
    ),
}


def compute_p_value(X, k, rng, **options):
    return fc.means_test(X, fc.kmeans(X, k, rng=rng), rng=rng, **options).p_value


@pytest.mark.parametrize("draw", UNIMODAL.values(), ids=UNIMODAL)
def test_means_test_rarely_rejects_unimodal_data(draw):
    rng = np.random.default_rng(0)
    actual = [compute_p_value(draw(rng, (400, 2)), k, rng, n_simulations=1) for k in [2, 5] * 10]
    assert sum(p <= 0.05 for p in actual) <= 2


def test_means_test_ignores_cell_boundary_in_uniform_data():
    rng = np.random.default_rng(0)
    assert compute_p_value(rng.random((40_000, 2)), 7, rng, n_simulations=1) > 0.05


@pytest.mark.parametrize("n_features", [1, 10])
def test_means_test_detects_gaussians_four_deviations_apart(n_features):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(30, 300, n_features))
    samples[:, ::2, 0] += 4
    assert sum(compute_p_value(X, 2, rng, n_simulations=1) <= 0.05 for X in samples) >= 26


@pytest.mark.parametrize("cluster", [None, "ward", lambda X, k: fc.kmedians(X, k, n_init=5, rng=0)])
def test_means_test_names_separated_pairs(cluster):
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 10, 400), rng.normal(20, 1, 200)).round()
    labels = np.array(["low", "high", "far"])[np.digitize(x, [5, 15])]
    test = fc.means_test(x[:, None], labels, cluster=cluster, rng=0)
    assert (test.pairs, test.apart) == ((("far", "high"), ("high", "low")), [("far", "high")])
    assert "are apart: 'far' and 'high'.\nNot shown to be apart: 'high' and 'low'." in repr(test)


def test_means_test_does_not_reject_for_random_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) + 10 * rng.integers(2, size=(300, 1))
    assert "No evidence" in repr(fc.means_test(X, rng.integers(2, size=300), rng=0))


def test_gaussian_null_is_calibrated_and_detects_two_clusters():
    rng, options = np.random.default_rng(0), {"null": "gaussian", "n_simulations": 19}
    samples = rng.normal(size=(300, 40, 3)) * [3, 1, 1]
    assert 6 <= sum(compute_p_value(X, 2, rng, **options) <= 0.05 for X in samples) <= 24  # 15 ± 4
    assert (
        compute_p_value(samples[0] + np.repeat([[0], [30]], 20, axis=0), 2, rng, **options) == 0.05
    )


def test_means_test_rejects_unknown_null():
    with pytest.raises(ValueError, match="null is 'normal'"):
        fc.means_test(np.eye(4), [0, 0, 1, 1], null="normal")
