"""A significance test for clusters that is valid although the labels were fitted to X."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import as_count, as_generator, check_choice
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.columns import read_table
from .._data.dense import DenseDataset
from .._data.labels import Partition, as_partition
from .._distances import CITYBLOCK, EUCLIDEAN, SQEUCLIDEAN, Metric, list_metrics
from .._input import FROM_RESULT, FromResult, InputSpec, validate_input
from .._kernels.jit import Array
from ..centroids import MEANS, assign_labels
from ..metrics import (
    Scatter,
    as_float64_dataset,
    check_cluster_count,
    read_float64_dataset,
    read_labels,
)
from .clusterings.fits import Fit, FitFunction
from .clusterings.methods import find_method, get_default_metric, resolve_study_spec
from .criteria.dip import run_dip_tests
from .null_models import compute_principal_scales, sample_gaussian
from .observations import Observations

_DEFAULT_SIMULATIONS = {"unimodal": 3, "gaussian": 199}  # the first serve only for `noise_share`
_SIGNIFICANCE_LEVEL = 0.05
_MAX_PRINTED_PAIRS = 6


def _format_pairs(pairs: list[tuple[Any, Any]]) -> str:
    suffix = f", and {len(pairs) - _MAX_PRINTED_PAIRS:,} more" * (len(pairs) > _MAX_PRINTED_PAIRS)
    return ", ".join(f"{a!r} and {b!r}" for a, b in pairs[:_MAX_PRINTED_PAIRS]) + suffix


@public_in("fastclust")
@dataclass(frozen=True, repr=False)
class MeansTest(Report):
    """The result of `means_test`: whether the rows are multimodal, or not Gaussian.

    Attributes
    ----------
    explained_share : float
        The fraction of the scatter that lies between the clusters.
    noise_share : float
        The mean of that fraction when Gaussian samples are clustered in the same way.
    p_value : float
        For the null "unimodal", the minimum of `pair_p_values`. For "gaussian", the fraction of
        those samples with as much explained scatter, which is at least 1 / (n_simulations + 1).
    null : str
        The hypothesis that was tested.
    pairs : tuple of pairs of labels
        The neighboring clusters that were tested. There are none for "gaussian".
    pair_p_values : tuple of float
        For each pair, the p-value of unimodality, corrected for the number of pairs.

    Examples
    --------
    >>> test = means_test([[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1], rng=0)
    >>> test.pairs
    ((0, 1),)
    """

    explained_share: float
    noise_share: float
    p_value: float
    null: str = "gaussian"
    pairs: tuple[tuple[Any, Any], ...] = ()
    pair_p_values: tuple[float, ...] = ()

    @property
    def apart(self) -> list[tuple[Any, Any]]:
        """The `pairs` with a dip in density between them, at the 5% level."""
        tests = zip(self.pairs, self.pair_p_values, strict=True)
        return [pair for pair, p_value in tests if p_value <= _SIGNIFICANCE_LEVEL]

    def to_frame(self) -> Any:
        """Convert the statistics to a DataFrame. This needs pandas.

        Returns
        -------
        pandas.DataFrame
            One row, with `explained_share`, `noise_share` and `p_value`.

        Examples
        --------
        >>> means_test([[0], [1], [10], [11]], [0, 0, 1, 1], rng=0).to_frame().columns.tolist()
        ['explained_share', 'noise_share', 'p_value']
        """
        return super().to_frame()

    def _get_columns(self) -> dict[str, Any]:
        names = "explained_share", "noise_share", "p_value"
        return {name: [getattr(self, name)] for name in names}

    def _format_summary(self) -> list[str]:
        p = "(p < 0.001)" if self.p_value < 0.001 else f"(p = {self.p_value:.2g})"
        if self.null == "gaussian" and self.p_value <= _SIGNIFICANCE_LEVEL:
            return [f"The rows are not from one Gaussian {p}, but may still have one peak."]
        if self.null == "gaussian":
            return [f"A single Gaussian could give such clusters {p}."]
        if not (apart := self.apart):
            return [f"No evidence that the clusters are apart {p}: they may be slices of one peak."]
        unseparated = sorted(set(self.pairs) - set(apart), key=self.pairs.index)
        return [
            f"The rows have more than one peak {p}.",
            f"Neighbors that are apart: {_format_pairs(apart)}.",
            *[f"Not shown to be apart: {_format_pairs(unseparated)}."] * bool(unseparated),
        ]


def _choose_procedure(cluster: Any, null: str, metric: Metric) -> tuple[str | None, Metric]:
    """Return the method name and the metric for the refits."""
    if not metric.degree or metric.params.keys() - {"p"}:
        raise ValueError(
            f"The metric of the call or of labels is {metric!r}, but means_test projects rows on "
            f"straight lines, so it requires one of {list_metrics(lambda m: m.degree)}, "
            "unweighted. To test the clusters in Euclidean space, give numeric rows and "
            "metric='euclidean'."
        )
    if cluster is None and metric == CITYBLOCK and null == "unimodal":
        return "kmedians", metric
    if cluster is None or callable(cluster):
        return None, EUCLIDEAN
    if null == "gaussian" and metric not in (SQEUCLIDEAN, get_default_metric(cluster)):
        raise ValueError(
            f"null='gaussian' simulates rotated rows, which changes clusters under the metric "
            f"{metric!r}. Leave out cluster, or use null='unimodal'."
        )
    return cluster, metric


def _read_numeric(X: Any, spec: InputSpec, workers: ThreadExecutor) -> DenseDataset:
    if spec.is_scaled:
        for column in read_table(X).columns:
            if column.kind in ("category", "ordered"):
                raise ValueError(
                    f"Column {column.name!r} of X holds categories, each of which is a density "
                    "mode, so the test would reject any table. Give the other columns, "
                    "and scale."
                )
            if column.is_missing.any():
                raise ValueError(
                    f"Column {column.name!r} of X has missing values, and imputation could create "
                    "or remove a dip. Give the complete rows, their labels and scale."
                )
    validated = validate_input(X, spec, workers, accept_sparse=False, keep_low_precision=False)
    return as_float64_dataset(validated.matrix, workers)


def _read_partition(labels: Any, data: DenseDataset, workers: ThreadExecutor) -> Partition:
    """Give each noise row the cluster of its nearest clustered row.

    Dropping noise would empty the space between clusters, and so create the dip that is tested.
    """
    partition, clustered = read_labels(labels, data.n, None, workers)
    if isinstance(clustered, slice):
        return partition
    codes = partition.codes[assign_labels(data, MEANS, data.get_rows(clustered))]
    codes[clustered] = partition.codes
    return Partition(codes, partition.names, np.bincount(codes))


@fill_docstring
def means_test(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    null: str = "unimodal",
    cluster: str | Callable[[Array, int], Fit] | None = None,
    metric: str | None = None,
    scale: str | FromResult | None = FROM_RESULT,
    n_simulations: int | None = None,
    rng: Any = None,
    n_threads: int | None = None,
) -> MeansTest:
    """Test whether clusters are separate modes, by default with a dip test of unimodality.

    The classical F test finds clusters in pure noise when the labels were fitted to the same
    features. This test refits half of the rows, projects the other half on the line between each
    pair of neighboring centers, and tests for a dip in their density [1]_.

    Parameters
    ----------
    {X}
    {labels}
    null : {"unimodal", "gaussian"}, default "unimodal"
        The null hypothesis. The "gaussian" test clusters simulated samples with exactly the
        covariance of `X` [2]_. It also rejects unimodal distributions that are flat or skewed.
    cluster : str or callable, optional
        The procedure that made the labels: a method's name such as "ward", or a function
        ``(X, k) -> labels``. The default is k-means, or k-medians for "unimodal" under "cityblock".
        For "gaussian", rotating or shifting the rows must not affect it.
    metric : {"euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski"}, optional
        The metric of the method that `cluster` names. By default that of a fitted result given as
        `labels`, or else "euclidean", or "cityblock" for "kmedians".
    scale : {"zscore", "range", "robust"}, optional
        The scaling under which the rows were clustered, by default that of a fitted result given as
        `labels`. The columns must be numbers or booleans, since each category is a density mode.
    n_simulations : int, optional
        The number of Gaussian samples. The default is 199 for "gaussian", and 3 for "unimodal",
        where they give only `noise_share`.
    {rng}
    {n_threads}

    Returns
    -------
    MeansTest
        The p-value, and which neighboring clusters are separated.

    Raises
    ------
    ValueError
        Unless there are from 2 to n - 1 clusters, if all rows are equal, or if the result's metric
        is not among those of `metric`.

    See Also
    --------
    stability : Whether other samples give the same clusters.
    choose_k : Recommend a number of clusters.

    Notes
    -----
    Tied values of a feature are jittered within their spacing, so a rating scale is unimodal. Two
    clusters can be significant only if `cluster` finds them again in half of the rows.

    A result's noise rows stay in the test, each in the cluster of its nearest clustered row, since
    dropping them would create dips.

    For "gaussian" without `cluster`, the statistic is capped at that of one k-means run on `X`, so
    that better optimized labels cannot inflate it.

    References
    ----------
    .. [1] Hartigan and Hartigan (1985), "The dip test of unimodality".
    .. [2] Liu, Hayes, Nobel and Marron (2008), "Statistical significance of clustering for
       high-dimension, low-sample size data".

    Examples
    --------
    >>> labels = np.repeat([0, 1], 20)
    >>> X = np.random.default_rng(0).normal(size=(40, 2)) + 10 * labels[:, None]
    >>> means_test(X, labels, rng=0).apart
    [(0, 1)]
    """
    workers, generator = ThreadExecutor(n_threads), as_generator(rng)
    check_choice(null, "null", tuple(_DEFAULT_SIMULATIONS))
    n_null = _DEFAULT_SIMULATIONS[null] if n_simulations is None else n_simulations
    n_null = as_count(n_null, "n_simulations")
    spec = resolve_study_spec(labels, X, cluster, metric=metric, scale=scale, allow_missing=False)
    name, refit_metric = _choose_procedure(cluster, null, spec.metric)
    method, data = find_method(name, refit_metric, "cluster"), _read_numeric(X, spec, workers)
    n, partition = data.n, _read_partition(labels, data, workers)
    check_cluster_count(partition)
    scales, k = compute_principal_scales(data.X), len(partition.sizes)

    def fit_labels(rows: Array, fit: FitFunction) -> Fit:
        if callable(cluster):
            return cluster(data.units.to_original_centers(rows), k)
        observations = Observations(rows, InputSpec(refit_metric), None, workers)
        return fit(observations, k, None, generator)

    def compute_explained(rows: Array) -> float:
        fitted = as_partition(fit_labels(rows, method.run_once or method.fit_refined), n, workers)
        return 1 - Scatter(read_float64_dataset(rows, workers), fitted).unexplained_share

    explained = statistic = 1 - Scatter(data, partition).unexplained_share
    if null == "gaussian" and cluster is None:
        statistic = min(explained, compute_explained(data.X))
    null_explained = np.empty(n_null)
    with Progress("means test", n_null, "simulations") as progress:
        for i in range(n_null):
            null_explained[i] = compute_explained(sample_gaussian(scales, n, generator))
            progress.advance()
    fractions = explained, float(null_explained.mean())
    if null == "gaussian":
        n_extreme = int((null_explained >= statistic - 1e-12).sum())
        return MeansTest(*fractions, (1 + n_extreme) / (1 + n_null))
    fit_half = partial(fit_labels, fit=method.fit_refined)
    pairs, p_values = run_dip_tests(data.X, partition.codes, fit_half, generator, workers)
    label_pairs = tuple(map(tuple, partition.names[pairs].tolist()))
    return MeansTest(*fractions, float(p_values.min()), null, label_pairs, tuple(p_values.tolist()))
