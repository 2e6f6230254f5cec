"""Jobs that are linear in the number of rows."""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.cluster import vq
from scipy.sparse import csr_array
from sklearn import cluster, metrics
from sklearn.preprocessing import StandardScaler, normalize

import fastclust as fc

from ..checks import (
    Check,
    check_close,
    check_labels,
    check_local_optimum,
    compare_by,
    compare_random_starts,
    compute_inertia,
)
from ..kmeans_variants import run_numpy_kmedians
from ..timing import KMEDOIDS, NUMPY, SCIPY, SERIAL_SKLEARN, THREADED_SCIPY, Call, Peer
from .jobs import Job, get_patched_namespace, make_job

_PANDAS = Peer("pandas", is_serial=True)


def make_inputs(n_rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(n_rows)

    def draw_blobs(n_features: int) -> np.ndarray:
        noise = rng.standard_t(5, (n_rows, n_features))
        return noise + 3 * rng.normal(size=(7, n_features))[rng.integers(7, size=n_rows)]

    duplicates = (10 * draw_blobs(19)[:40]).astype(np.int16)[rng.integers(40, size=n_rows)]
    return {
        "one column": draw_blobs(1),
        "DataFrame of 6": pd.DataFrame(draw_blobs(6), columns=list("abcdef")).astype(
            {"a": "float32"}
        ),
        "13 float32 column-major": np.asfortranarray(draw_blobs(13), np.float32),
        "19 int16 with 40 distinct rows": duplicates,
        "130 strided": draw_blobs(130).repeat(2, axis=1)[:, ::2],
    }


def _select_initial_centers(X: Any) -> np.ndarray:
    return np.unique(np.asarray(X, float)[:500], axis=0)[::3][: 3 if len(X) < 100 else 12]


def _as_float_array(X: Any) -> np.ndarray:
    return np.asarray(X, np.result_type(np.asarray(X).dtype, np.float32))


def _get_vq_peer(X: Any) -> Peer:
    return SCIPY if X.shape[1] < 5 else THREADED_SCIPY


def make_fit_jobs(X: Any) -> dict[str, Job]:
    init, X_float, X_float64 = _select_initial_centers(X), _as_float_array(X), np.asarray(X, float)
    k, codebook = len(init), init.astype(X_float.dtype)
    check_centers = compare_by(partial(compute_inertia, X_float64), check_local_optimum)

    def fit_from_init(module: Any, X: Any = X, init: Any = init) -> np.ndarray:
        return module.KMeans(k, init=init, max_iter=20, tol=0).fit(X).cluster_centers_

    def fit_estimator(name: str, module: Any = cluster, **options: Any) -> np.ndarray:
        return getattr(module, name)(k, random_state=0, **options).fit(X).cluster_centers_

    def fit_incrementally(module: Any, **options: Any) -> np.ndarray:
        model = module.MiniBatchKMeans(k, init=init, random_state=0, **options)
        return model.partial_fit(X).partial_fit(X).cluster_centers_

    def select_seeds(module: Any) -> np.ndarray:
        return module.kmeans_plusplus(X_float, k, random_state=0)[0]

    def run_fasterpam() -> float:
        import kmedoids  # optional for `benchmarks.complexity`, which runs no peer

        return kmedoids.fasterpam(metrics.pairwise_distances(X).T, k, random_state=0).loss

    def compute_cosine_inertia(centers: np.ndarray) -> float:
        return compute_inertia(normalize(X_float64), normalize(centers))

    def make_native_job(function: Callable, peer_call: Call, **options: Any) -> Job:
        return Job(lambda: function(X, k, **options).centers, peer_call, check_centers)

    def compare_starts(fit: Callable[[int], Any], estimator: Any) -> Check:
        return compare_random_starts(
            lambda seed: fit(seed).inertia,
            lambda seed: estimator(k, random_state=seed).fit(X).inertia_,
            n_starts=100 if len(X) < 100 else 10,  # few rows give a high variance
        )

    def make_sklearn_job(function: Callable, module: Any = fc) -> Job:
        return make_job(function, module, cluster, check_centers)

    def make_vq_job(function: Callable) -> Job:
        return make_job(function, fc.vq, vq, check_centers, _get_vq_peer(X))

    def make_kmedians_job(call: Call) -> Job:
        return Job(call, partial(run_numpy_kmedians, X, init, 3), check_local_optimum, NUMPY)

    def make_kmedoids_job(call: Call) -> Job:
        return Job(call, run_fasterpam, check_local_optimum, KMEDOIDS, max_size=2000)

    batch_size = min(len(X), 1000)
    batch_options = {"init": init, "batch_size": batch_size, "tol": 0}
    fit_three_epochs = partial(
        fit_estimator, "MiniBatchKMeans", max_iter=3, max_no_improvement=None, **batch_options
    )
    n_steps = 3 * len(X) // batch_size
    estimator_names = ("KMeans", "MiniBatchKMeans", "BisectingKMeans")
    return {
        "kmeans": make_native_job(
            fc.kmeans, partial(fit_from_init, cluster), init=init, max_iter=20
        ),
        "KMeans from centers": make_sklearn_job(fit_from_init),
        **{name: make_sklearn_job(partial(fit_estimator, name)) for name in estimator_names},
        "patched k_means": make_sklearn_job(
            lambda module: module.k_means(X, k, init=init, max_iter=20)[0],
            get_patched_namespace(cluster),
        ),
        "cosine": Job(
            lambda: fc.kmeans(X, k, init, max_iter=20, metric="cosine").centers,
            lambda: fit_from_init(cluster, normalize(X), normalize(init)),
            compare_random_starts(
                lambda seed: compute_cosine_inertia(
                    fc.kmeans(X, k, metric="cosine", rng=seed).centers
                ),
                lambda seed: compute_cosine_inertia(
                    cluster.KMeans(k, random_state=seed).fit(normalize(X)).cluster_centers_
                ),
            ),
        ),
        "minibatch_kmeans": make_native_job(
            fc.minibatch_kmeans, fit_three_epochs, max_iter=n_steps, rng=0, **batch_options
        ),
        "bisecting_kmeans": make_native_job(
            fc.bisecting_kmeans, partial(fit_estimator, "BisectingKMeans"), rng=0
        )._replace(
            check=compare_starts(
                lambda seed: fc.bisecting_kmeans(X, k, rng=seed), cluster.BisectingKMeans
            )
        ),
        "refine": make_native_job(
            fc.kmeans, partial(fit_estimator, "KMeans", n_init=10), tol=1e-4, refine=True, rng=0
        )._replace(max_size=2000),
        "kmeans_many": Job(
            lambda: [result.centers for result in fc.kmeans_many([X] * 3, k, rng=0)][-1],
            lambda: [fit_estimator("KMeans") for _ in range(3)][-1],
            compare_starts(lambda seed: fc.kmeans_many([X], k, rng=seed)[0], cluster.KMeans),
        ),
        "Hartigan–Wong": Job(lambda: fc.kmeans(X, k, init, 1, 20, 0, "hartigan-wong"), None),
        "MacQueen": Job(lambda: fc.kmeans(X, k, init, 1, 20, 0, "macqueen"), None),
        "kmedians": make_kmedians_job(lambda: fc.kmedians(X, k, init, max_iter=3).inertia),
        "KMedians": make_kmedians_job(
            lambda: fc.KMedians(k, init=init, max_iter=3).fit(X).inertia_
        ),
        "kmedoids": make_kmedoids_job(lambda: fc.kmedoids(X, k, rng=0).inertia),
        "KMedoids": make_kmedoids_job(lambda: fc.KMedoids(k, random_state=0).fit(X).inertia_),
        "KMeansStream": Job(
            lambda: fc.KMeansStream(k, init).partial_fit(X).partial_fit(X).centers,
            partial(fit_incrementally, cluster, compute_labels=False),
            check_centers,
        ),
        "partial_fit": make_sklearn_job(fit_incrementally),
        "kmeans_seeds": Job(
            lambda: X_float[fc.kmeans_seeds(X, k, rng=np.random.RandomState(0))],
            partial(select_seeds, cluster),
            check_centers,
        ),
        "kmeans_plusplus": make_sklearn_job(select_seeds),
        "vq.kmeans": make_vq_job(lambda module: module.kmeans(X_float, codebook, thresh=1e-3)[0]),
        "vq.kmeans2": make_vq_job(lambda module: module.kmeans2(X_float, codebook.copy())[0]),
    }


def make_single_pass_jobs(X: Any) -> dict[str, Job]:
    init, array, dtype = _select_initial_centers(X), np.asarray(X), _as_float_array(X).dtype
    k, codebook = len(init), init.astype(dtype)
    labels, result = np.arange(len(X)) % k, fc.kmeans(X, k, init, max_iter=1)
    models = [module.KMeans(k, init=init, max_iter=1).fit(X) for module in (fc, cluster)]
    scalers = fc.scaling(X), StandardScaler().fit(X)
    term_counts, terms = csr_array(abs(array) // 2), [f"term {i}" for i in range(X.shape[1])]
    # The peers compute in float32 on float32 and int16 input.
    rtol, atol = (1e-3, 1e-2) if dtype == np.float32 else (1e-6, 1e-5)
    check = partial(check_close, rtol=rtol, atol=atol)

    def make_serial_job(function: Callable, target: Any, peer_target: Any = metrics) -> Job:
        return make_job(function, target, peer_target, check, SERIAL_SKLEARN)

    def make_vq_job(module: Any) -> Job:
        return make_job(
            lambda module: module.vq(array, codebook)[0], module, vq, check_labels, _get_vq_peer(X)
        )

    def compute_calinski_harabasz(module: Any) -> float:
        return module.calinski_harabasz_score(X, labels)

    def compute_group_statistics() -> Any:
        groups = pd.DataFrame(X).groupby(labels)
        return groups.mean().to_numpy(), groups.var()

    def draw_heatmap() -> None:
        ax = fc.plot.heatmap(X, row_tree=False, row_annotations=labels, ax=Figure().subplots())
        ax.figure.draw_without_rendering()

    def compute_criteria() -> tuple[float, float]:
        residuals = array - pd.DataFrame(array).groupby(labels).transform("mean").to_numpy(float)
        pairwise = np.einsum("if,if->i", residuals, residuals) @ np.bincount(labels)[labels]
        is_singular = len(X) - k < array.shape[1]
        return pairwise, -np.inf if is_singular else np.linalg.slogdet(residuals.T @ residuals)[1]

    return {
        "KMeansResult.predict": make_job(
            lambda model: model.predict(X), result, models[1], check_labels
        ),
        "predict": make_job(lambda model: model.predict(X), *models, check_labels),
        "transform": make_job(lambda model: model.transform(X), *models, check),
        "score": make_job(lambda model: model.score(X), *models, check),
        "vq": make_vq_job(fc.vq),
        "patched vq": make_vq_job(get_patched_namespace(vq)),
        "whiten": make_job(lambda module: module.whiten(array), fc.vq, vq, check, SCIPY),
        "standardize": Job(
            partial(fc.standardize, X),
            lambda: ((values := np.asarray(X)) - values.mean(0)) / values.std(0),
            check,
            NUMPY,
        ),
        "scaling": Job(
            lambda: fc.scaling(X).scales,
            lambda: StandardScaler().fit(X).scale_,
            check,
            SERIAL_SKLEARN,
        ),
        "Scaling.transform": make_serial_job(lambda scaler: scaler.transform(X), *scalers),
        "inverse_transform": make_serial_job(lambda scaler: scaler.inverse_transform(X), *scalers),
        "Calinski–Harabasz": make_serial_job(compute_calinski_harabasz, fc.metrics),
        "patched Calinski–Harabasz": make_serial_job(
            compute_calinski_harabasz, get_patched_namespace(metrics)
        ),
        "Davies–Bouldin": make_serial_job(
            lambda module: module.davies_bouldin_score(X, labels), fc.metrics
        ),
        "profile": Job(
            lambda: fc.metrics.profile(X, labels).means,
            lambda: compute_group_statistics()[0],
            check,
            _PANDAS,
        ),
        "profile of terms": Job(
            lambda: fc.metrics.profile(term_counts, labels, feature_names=terms), None
        ),
        "KMeansResult.score_outliers": Job(lambda: result.score_outliers(X), None),
        "distinct representatives": Job(lambda: result.representatives(X, 3, distinct=True), None),
        "map of clusters": Job(
            lambda: fc.plot.clusters(X, labels, kind="map", ax=Figure().subplots()), None
        ),
        "heatmap": Job(draw_heatmap, None),
        "criteria": Job(
            lambda: astuple(fc.metrics.criteria(X, labels))[1:3], compute_criteria, check, _PANDAS
        ),
    }
