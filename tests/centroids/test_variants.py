from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import fastclust as fc
from tests.oracles import family as naive
from tests.support import assert_same_fit, make_gaussian_data

VARIANTS = {
    "hartigan-wong": partial(fc.kmeans, algorithm="hartigan-wong"),
    "macqueen": partial(fc.kmeans, algorithm="macqueen"),
    "refine": partial(fc.kmeans, refine=True),
    "cosine": partial(fc.kmeans, metric="cosine"),
    "kmedians": fc.kmedians,
    "minibatch": fc.minibatch_kmeans,
    "bisecting": fc.bisecting_kmeans,
}
every_variant = pytest.mark.parametrize("fit", VARIANTS.values(), ids=VARIANTS)
shapes = pytest.mark.parametrize(("n", "d", "k"), [(61, 2, 4), (150, 19, 9), (203, 5, 18)])


def test_kmeans_matches_iris_reference():
    X, species = load_iris(return_X_y=True)
    scaled = fc.standardize(X, "range")
    result = fc.kmeans(scaled, 3, init=[0, 50, 100])
    assert fc.metrics.contingency_matrix(result.labels, species).tolist() == [
        [50, 0, 0],
        [0, 47, 14],
        [0, 3, 36],
    ]
    assert result.inertia == pytest.approx(6.982216)
    assert fc.metrics.criteria(scaled, result.labels).unexplained_share == pytest.approx(
        0.16961, abs=1e-5
    )
    assert_allclose(
        fc.scaling(X, "range").inverse_transform(result.centers)[0], X[:50].mean(axis=0)
    )


def test_macqueen_matches_published_example():
    X = [[4, 5.9], [2, 3.7], [3, 1.9], [0.8, 2.7]]
    for init in ("first", X[:2]):
        result = fc.kmeans(X, 2, init, algorithm="macqueen")
        assert result.labels.tolist() == [0, 1, 1, 1]
        assert_allclose(result.centers, [[4, 5.9], [1.93, 2.77]], atol=0.005)


@shapes
def test_macqueen_matches_oracle(n, d, k):
    X = make_gaussian_data(n, d)
    assert_array_equal(
        fc.kmeans(X, k, "first", algorithm="macqueen").labels, naive.run_macqueen(X, k)
    )


def test_macqueen_skips_duplicate_seeds():
    result = fc.kmeans([[0], [0], [50], [60], [61]], 3, "first", algorithm="macqueen")
    assert sorted(result.centers.ravel()) == [0, 50, 60.5]


@pytest.mark.parametrize("scale", [1, 0.1, 1e-200])
@pytest.mark.parametrize("small_weight", [1e-5, 2e-5, 0.3])
def test_hartigan_wong_does_not_cycle_on_a_tie(scale, small_weight):
    X, weights = scale * np.array([[2], [1], [3]]), [1 + small_weight, small_weight, small_weight]
    assert fc.kmeans(X, 2, "first", algorithm="hartigan-wong", sample_weight=weights).converged


@pytest.mark.parametrize("seed", range(8))
def test_hartigan_wong_reaches_local_optimum(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(5, size=(40, 2 + 5 * seed)).astype(float)
    weights = rng.uniform(0.2, 3, 40) if seed % 2 else np.ones(40)
    result = fc.kmeans(
        X + 1e6 * (seed % 3), 6, "first", algorithm="hartigan-wong", sample_weight=weights
    )
    assert result.converged
    assert result.inertia == pytest.approx(naive.compute_scatter(X, result.labels, weights))
    assert naive.find_best_single_move(X, result.labels, weights) >= result.inertia * (1 - 1e-9)


@shapes
@pytest.mark.parametrize(
    ("name", "oracle"), [("kmedians", naive.run_kmedians), ("cosine", naive.run_spherical)]
)
def test_other_distances_match_their_oracles(name, oracle, n, d, k):
    X = make_gaussian_data(n, d)
    labels, centers, criterion = oracle(X, X[:k])
    result = VARIANTS[name](X, k, X[:k])
    assert_array_equal(result.labels, labels)
    assert_allclose(result.centers, centers)
    assert result.inertia == pytest.approx(criterion)


@pytest.mark.parametrize("name", ["kmedians", "cosine"])
def test_weights_act_as_repeated_rows(name):
    X, counts = (
        make_gaussian_data(90, 3),
        np.r_[np.ones(4, int), np.random.default_rng(0).integers(4, size=86)],
    )
    weighted = VARIANTS[name](X, 4, X[:4], sample_weight=counts)
    repeated = VARIANTS[name](X.repeat(counts, axis=0), 4, X[:4])
    assert_allclose(weighted.centers, repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia)


@every_variant
@pytest.mark.parametrize("scale", [1, 2.0**540, 2.0**-570])
def test_labels_are_nearest_at_any_scale_and_thread_count(fit, scale):
    X = make_gaussian_data(3000, 4)
    result = fit(X * scale, 7, rng=0, n_threads=3)
    assert_same_fit(result, fit(X * scale, 7, rng=0, n_threads=1))
    assert_array_equal(result.labels, fit(X, 7, rng=0).labels)
    metric = {fc.kmedians: "cityblock", VARIANTS["cosine"]: "cosine"}.get(fit, "euclidean")
    centers = result.centers if metric == "cosine" else result.centers / scale
    nearest = cdist(X, centers, metric).argmin(axis=1)
    assert_array_equal(result.labels, nearest)
    assert_array_equal(result.predict(X * scale), nearest)
    assert_array_equal(result.sizes, np.bincount(result.labels))


@every_variant
def test_variants_warn_with_too_few_distinct_rows(fit):
    X = np.r_[np.tile([[0.1, 0.3]], (10, 1)), [[50, 1], [1, 60]]]
    with pytest.warns(fc.ConvergenceWarning, match="3 of the 5"):
        assert fit(X, 5, rng=0).inertia == pytest.approx(0, abs=1e-20)


def test_minibatch_uses_every_cluster():
    X = np.arange(20.0)[:, None] ** 2
    for seed in range(10):
        assert fc.minibatch_kmeans(X, 15, batch_size=1 + 3 * seed, rng=seed).sizes.all()


def test_minibatch_inertia_is_close_to_batch_inertia():
    X, weights = make_gaussian_data(20_000, 3), np.random.default_rng(0).integers(3, size=20_000)
    for options in ({}, {"sample_weight": weights}, {"metric": "cosine"}):
        assert (
            fc.minibatch_kmeans(X, 9, rng=0, **options).inertia
            < 1.06 * fc.kmeans(X, 9, rng=0, **options).inertia
        )


def test_minibatch_step_limit_follows_tol():
    X = make_gaussian_data(4000, 8)
    fits = [fc.minibatch_kmeans(X, 1000, batch_size=4000, tol=tol, rng=0) for tol in (3e-4, 0)]
    assert fits[0].n_iter <= 40 < fits[1].n_iter


def test_minibatch_is_close_to_default_fit_with_small_clusters():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 32)) + rng.normal(size=(2000, 32)).repeat(10, axis=0)
    assert fc.minibatch_kmeans(X, 1000, rng=0).inertia < 1.03 * fc.kmeans(X, 1000, rng=0).inertia


def test_stream_accepts_batches_of_very_different_weight():
    stream = fc.KMeansStream(2, [[0], [10]]).partial_fit([[1], [9]], [1e200, 1e200])
    assert stream.partial_fit([[3]], [1e-200]).centers.tolist() == [[1], [9]]
    assert stream.partial_fit([[3]], [1e200]).centers.tolist() == [[2], [9]]


def test_stream_keeps_running_means_after_invalid_batch():
    batches = np.split(make_gaussian_data(300, 3), 5)
    stream = fc.KMeansStream(4, "first")
    for batch in batches:
        stream.partial_fit(batch)
        with pytest.raises(ValueError, match="NaN"):
            stream.partial_fit(batch * np.nan)
    assert_allclose(stream.centers, naive.compute_running_means(batches, batches[0][:4]))
    assert_array_equal(
        stream.predict(batch), naive.compute_sq_distances(batch, stream.centers).argmin(axis=1)
    )


def fit_stream(X, k, init, **options):
    stream = fc.KMeansStream(k, init, n_threads=1, **options)
    for first in range(0, X.shape[0], 1000):
        stream.partial_fit(X[first : first + 1000])
    return stream


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit", [partial(fc.minibatch_kmeans, batch_size=1000), fit_stream])
def test_running_means_recover_from_concentrated_init(fit, form):
    X = np.random.default_rng(0).normal(size=(4000, 1))
    centers = fit(form(X), 12, np.sort(X, axis=0)[:36:3], rng=0).centers
    optimal_inertia = 0.0163 * len(X)  # of 12 levels for a Gaussian (Max, 1960)
    assert naive.compute_sq_distances(X, centers).min(axis=1).sum() < 2 * optimal_inertia


def test_minibatch_has_no_more_singletons_than_kmeans():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 128)) * rng.lognormal(0, 0.3, (6000, 1)) + 0.3
    actual, batch = (fit(X, 64, "k-means++", rng=0) for fit in (fc.minibatch_kmeans, fc.kmeans))
    assert np.count_nonzero(actual.sizes < 2) <= np.count_nonzero(batch.sizes < 2)


@pytest.mark.parametrize("fit", [fc.minibatch_kmeans, fit_stream])
def test_rebalancing_keeps_center_of_small_distant_cluster(fit):
    X = np.random.default_rng(0).normal(size=(8000, 2))
    X[::200] += 40
    assert_allclose(fit(X, 4, X[:4], rng=0).centers[0], X[::200].mean(axis=0), rtol=1e-9)


def test_stream_rebalancing_preserves_total_weight():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(900, 2)), rng.integers(4, size=900) * 1000.0
    stream = fc.KMeansStream(9, X[X[:, 0].argsort()[:9]] - [1, 0])
    for rows in np.split(np.arange(900), 3):
        stream.partial_fit(X[rows], weights[rows])
    assert stream.weights.max() < 2 * stream.weights.mean()
    assert stream.weights.sum() == weights.sum()
    assert_allclose(stream.weights @ stream.centers, weights @ X)


def test_stream_fills_clusters_from_single_row_batches():
    stream = fc.KMeansStream(3, rng=0)
    for value in (1, 1, 5, 9):
        stream.partial_fit([[value]])
    assert sorted(stream.centers.ravel()) == [1, 5, 9]


@shapes
def test_bisecting_matches_oracle_and_returns_tree(n, d, k):
    X = make_gaussian_data(n, d)
    result = fc.bisecting_kmeans(X, k, "first", max_iter=300)
    labels = naive.compute_sq_distances(X, naive.run_bisecting(X, k)).argmin(axis=1)
    assert_allclose(result.centers, [X[labels == c].mean(axis=0) for c in range(k)])
    assert is_valid_linkage(result.tree)
    assert fc.hierarchy.is_monotonic(result.tree)
    assert_allclose(result.tree[-1, 2:], [n * X.var(axis=0).sum(), k])


def test_bisecting_skips_unsplittable_cluster():
    X = np.r_[np.zeros(9000), 50, 60][:, None]
    result = fc.bisecting_kmeans(X, 3, bisecting_strategy="largest_cluster", rng=0)
    assert (sorted(result.sizes), result.inertia) == ([1, 1, 9000], 0)


def test_init_options_match_explicit_centers():
    X, partition = make_gaussian_data(50, 2), np.arange(50) % 3
    farthest = [naive.compute_sq_distances(X, X.mean(axis=0)[None]).argmax()]
    for _ in range(2):
        farthest.append(naive.compute_sq_distances(X, X[farthest]).min(axis=1).argmax())
    for init, centers in [
        ("first", X[:3]),
        ("maximin", X[farthest]),
        ([7, 2, 30], X[[7, 2, 30]]),
        (np.array(list("abc"))[partition], [X[partition == c].mean(axis=0) for c in range(3)]),
        (lambda X, k, rng: X[-k:], X[-3:]),
    ]:
        assert_same_fit(fc.kmeans(X, 3, init, max_iter=1), fc.kmeans(X, 3, centers, max_iter=1))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize(
    "fit", [fc.kmeans, *(VARIANTS[name] for name in ("cosine", "minibatch", "bisecting"))]
)
@pytest.mark.parametrize(("d", "offset"), [(12, 0), (900, 0), (900, 1e9)])
def test_sparse_rows_give_the_dense_result(form, fit, d, offset):
    rng = np.random.default_rng(0)
    X = rng.random((300, d)) * (rng.random((300, d)) < 6 / d)
    X[:, 0] += 0.1 + offset * (fit is not VARIANTS["cosine"])
    matrix = form(X)
    actual, expected = fit(matrix, 19, "first", rng=0), fit(X, 19, "first", rng=0)
    assert_array_equal(actual.labels, expected.labels)
    assert_allclose(actual.centers, expected.centers, atol=1e-12)
    assert actual.inertia == pytest.approx(expected.inertia, rel=1e-10)
    assert_array_equal(expected.predict(matrix), expected.labels)
    assert_array_equal(matrix.toarray(), X)


@pytest.mark.parametrize("scale", [1e-35, 1e37])
def test_sparse_float32_rows_support_extreme_values(scale):
    X = np.float32(scale) * np.array([[0, 1], [0, 3], [20, 0], [22, 0]], np.float32)
    result = fc.kmeans(sparse.csr_array(X), 2, X[[0, 2]])
    assert_array_equal(result.labels, [0, 0, 1, 1])
    assert_allclose(result.centers, scale * np.array([[0, 2], [21, 0]]), rtol=1e-6)


def test_sparse_seeding_matches_dense_and_wide_rows_stay_sparse():
    X = sparse.random_array((400, 60), density=0.2, rng=0)
    assert_array_equal(fc.kmeans_seeds(X, 12, rng=0), fc.kmeans_seeds(X.toarray(), 12, rng=0))
    rows = np.arange(100_000)
    wide = sparse.csr_array(
        (1.0 + rows % 7, (rows, rows % 3 * 400_000)), shape=(100_000, 10**6)
    )  # 800 GB if dense
    assert fc.kmeans(wide, 1).centers[0, ::400_000] == pytest.approx(4 / 3, rel=1e-3)


def test_refine_recovers_clusters_after_poor_init():
    truth = np.arange(1000) // 40
    X = make_gaussian_data(1000, 2) + 30 * np.c_[truth // 5, truth % 5]
    plain, refined = (fc.kmeans(X, 25, "random", rng=0, refine=refine) for refine in (False, True))
    assert adjusted_rand_score(plain.labels, truth) < 1
    assert adjusted_rand_score(refined.labels, truth) == 1


@pytest.mark.parametrize("name", ["hartigan-wong", "macqueen", "cosine", "kmedians"])
def test_history_decreases_to_inertia(name):
    result = VARIANTS[name](make_gaussian_data(500, 3), 8, rng=0, history=True)
    assert len(result.history) == result.n_iter
    assert np.diff(result.history).max() <= 1e-9
    assert result.history[-1] == pytest.approx(result.inertia)


def test_invalid_options_raise_with_advice():
    X = make_gaussian_data(9, 2)
    broken = sparse.csr_array(X)
    broken.indices[3] = 99
    for call, message in [
        (
            lambda: fc.kmeans(X, 2, algorithm="hartigan-wong", metric="cosine"),
            "Use algorithm='auto'",
        ),
        (lambda: fc.kmeans(X, 2, metric="cityblock"), "kmedians"),
        (lambda: fc.kmeans(X - X[4], 2, metric="cosine"), "Row 4 of X is all zeros"),
        (
            lambda: fc.kmeans(sparse.csr_array(X - X[4]), 2, metric="cosine"),
            "Row 4 of X is all zeros",
        ),
        (lambda: fc.kmeans(sparse.csr_array(X), 2, refine=True), "dense rows"),
        (lambda: fc.kmeans(broken, 2), "indices must be"),
        (lambda: fc.kmedians(sparse.csr_array(X), 2), "needs dense rows"),
        (lambda: fc.kmeans(X, 2, [0, 9]), "from 0 to 8"),
        (lambda: fc.kmeans(X, 2, [0.5, 1.5]), "2-D array"),
        (lambda: fc.kmeans(X, 2, np.arange(9) % 3), "3 clusters"),
        (lambda: fc.KMeansStream(2).predict(X), "partial_fit first"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_bisecting_kmeans_validates_n_init_with_a_deterministic_init():
    with pytest.raises(ValueError, match="n_init is 0"):
        fc.bisecting_kmeans([[0], [1], [5]], 2, "first", n_init=0)
