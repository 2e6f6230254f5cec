"""Clustering metrics and `choose_k`, against scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import cluster as sklearn_metrics

import fastclust as fc

from ..realdata import load
from .checks import CheckResult, check_close, check_equal
from .timing import SERIAL_SKLEARN, SKLEARN, Benchmark, Case

_EXTERNAL_SCORES = (
    "pair_confusion_matrix",
    "adjusted_rand_score",
    "fowlkes_mallows_score",
    "normalized_mutual_info_score",
    "v_measure_score",
)


def _make_case(title: str, name: str, *args: np.ndarray) -> Case:
    peer = SKLEARN if name == "silhouette_score" else SERIAL_SKLEARN
    return Case(
        f"{name}, {title}",
        partial(getattr(fc.metrics, name), *args),
        {peer: partial(getattr(sklearn_metrics, name), *args)},
        partial(check_close, rtol=1e-7, atol=1e-9),
    )


def _make_labelings(n_rows: int, k: int, *, skewed: bool = False) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, k + 1) ** skewed
    labels, independent_labels = rng.choice(k, (2, n_rows), p=weights / weights.sum())
    return labels, np.where(rng.random(n_rows) < 0.5, labels, independent_labels)


def _generate_internal_cases(title: str, X: np.ndarray) -> Iterator[Case]:
    labels = fc.kmeans(X, 10, rng=0).labels
    for name in ("calinski_harabasz_score", "davies_bouldin_score", "silhouette_score"):
        yield _make_case(title, name, X, labels)


def generate_label_cases() -> Iterator[Case]:
    labelings = _make_labelings(2 * 10**6, 100)
    yield Case(
        "partition_distance, 2,000,000 labels",
        partial(fc.partition_distance, *labelings),
        {SERIAL_SKLEARN: partial(sklearn_metrics.pair_confusion_matrix, *labelings)},
        lambda distance, confusion, _: check_equal(distance, confusion[0, 1] + confusion[1, 0]),
    )
    yield from (_make_case("2,000,000 labels", name, *labelings) for name in _EXTERNAL_SCORES)
    for distribution in ("even", "skewed"):
        labelings = _make_labelings(100_000, 300, skewed=distribution == "skewed")
        title = f"100,000 labels, k = 300, {distribution}"
        yield _make_case(title, "adjusted_mutual_info_score", *labelings)


def generate_score_cases() -> Iterator[Case]:
    for name in ("fashion50", "flights"):
        yield from _generate_internal_cases(f"10,000 {name}", load(name, 10_000))


def generate_small_cases() -> Iterator[Case]:
    for name in (*_EXTERNAL_SCORES, "adjusted_mutual_info_score"):
        yield _make_case("n = 1,000", name, *_make_labelings(1000, 10))
    yield from _generate_internal_cases("n = 1,000", load("fashion50", 1000))


def check_silhouettes(choice: fc.KChoice, expected: list[float], *_: object) -> CheckResult:
    """Compare only the means, because fits from different seeds reach different local optima."""
    difference = np.mean(choice.table["silhouette"] - expected)
    return CheckResult(abs(difference) < 0.03, f"mean silhouette {difference:+z.3f}")


def generate_choose_k_cases() -> Iterator[Case]:
    X, k_values = load("fashion50", 6000), range(2, 11)

    def run_sklearn() -> list[float]:
        labelings = (KMeans(k, random_state=0).fit_predict(X) for k in k_values)
        return [sklearn_metrics.silhouette_score(X, labels) for labels in labelings]

    call = partial(fc.choose_k, X, k_values, rng=0)
    yield Case("k = 2 to 10, 6,000 fashion50", call, {SKLEARN: run_sklearn}, check_silhouettes)


BENCHMARKS = {
    "metrics-labels": Benchmark(generate_label_cases, "Scores that compare two labelings."),
    "metrics-scores": Benchmark(generate_score_cases, "Internal validity scores of 10 clusters."),
    "metrics-small": Benchmark(
        generate_small_cases, "External and internal scores on small input."
    ),
    "choose-k": Benchmark(
        generate_choose_k_cases,
        "`choose_k` against a loop of fits and silhouettes. It does more than the loop: three "
        "restarts for each k, three more criteria, the gap statistic and stability.",
    ),
}
