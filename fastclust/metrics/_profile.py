"""Per-cluster summaries of the features of a table."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_count, check_choice
from .._core.docstrings import fill_docstring
from .._core.report import MAX_DISPLAY_ROWS, Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.chunked import is_chunked
from .._data.containers import is_sparse
from .._data.times import convert_to_objects, format_times
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from .descriptions import describe_clusters
from .labeled import compute_chunked_scatter, list_label_names
from .summaries import summarize_numbers, summarize_table
from .terms import TermProfile, profile_terms

_MAX_DESCRIPTIONS = 20  # in the printed summary


@public_in("fastclust.metrics")
@dataclass(frozen=True, eq=False, repr=False)
class Profile(Report):
    """The result of `profile`: each cluster's features against those of all the rows.

    It prints as a table, in descending order of `explained_shares`, and a line of description for
    each cluster. A column of categories gives a feature for each, such as "island=Dream", whose
    mean is its frequency. Dates and durations are seconds in the arrays, and are shown in their own
    types by `to_frame`, the descriptions and the printed table.

    Attributes
    ----------
    clusters : ndarray of shape (k,)
        The labels, sorted. `sizes` and the rows of `means` follow them.
    sizes : ndarray of shape (k,)
        The number of rows in each cluster.
    features : tuple
        The column names of a DataFrame, or else the column indices, and the categories.
    means : ndarray of shape (k, d)
        Each cluster's mean of the non-missing values, or NaN if it has none.
    overall_means : ndarray of shape (d,)
        The mean of all non-missing values, or NaN if there is none.
    f_statistics : ndarray of shape (d,)
        Each feature's variance between clusters over that within, or NaN if it is constant.
    explained_shares : ndarray of shape (d,)
        The between-cluster fraction of each feature's scatter, or 0 if it has no scatter.
    medians : ndarray of shape (k, d)
        Each cluster's median. It is NaN for categories, booleans, files and Dask collections.
    overall_medians : ndarray of shape (d,)
        The median of all rows.
    missing_shares : ndarray of shape (k, d)
        The fraction of each cluster's rows in which the feature is missing.
    sources : tuple
        The column that each feature comes from.
    is_share : ndarray of shape (d,)
        Whether each feature is a category or a boolean.

    Examples
    --------
    >>> profile([[0], [2], [10], [12]], list("aabb")).differences.tolist()
    [[-5.0], [5.0]]
    """

    clusters: NDArray[Any]
    sizes: NDArray[np.intp]
    features: tuple[Any, ...]
    means: NDArray[np.float64]
    overall_means: NDArray[np.float64]
    f_statistics: NDArray[np.float64]
    explained_shares: NDArray[np.float64]
    medians: NDArray[np.float64]
    overall_medians: NDArray[np.float64]
    missing_shares: NDArray[np.float64]
    sources: tuple[Any, ...]
    is_share: NDArray[np.bool_]
    _time_types: tuple[str | None, ...] | None = None  # of each feature, if any has one

    @property
    def differences(self) -> NDArray[np.float64]:
        """Each cluster's means minus the overall means."""
        return self.means - self.overall_means

    @property
    def standardized_differences(self) -> NDArray[np.float64]:
        """The differences, in standard deviations of each feature over all the rows."""
        differences = np.nan_to_num(self.differences)
        scales = np.abs(differences).max(axis=0)  # so that no square overflows
        relative = np.divide(differences, scales, out=np.zeros_like(differences), where=scales > 0)
        counts = self.sizes[:, None] * (1 - self.missing_shares)
        between = (counts * relative**2).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        scores = relative * np.sqrt(self.explained_shares / np.where(scales > 0, between, 1))
        return np.where(np.isnan(self.means), np.nan, scores)

    @property
    def overall_missing_shares(self) -> NDArray[np.float64]:
        """The fraction of all rows in which each feature is missing."""
        return self.sizes @ self.missing_shares / self.sizes.sum()

    @property
    def descriptions(self) -> dict[Any, str]:
        """A sentence for each cluster on its most distinctive columns, up to three."""
        lines = describe_clusters(self, range(len(self.sizes)))
        return dict(zip(list_label_names(self.clusters), lines, strict=True))

    def _format_titles(self) -> list[str]:
        pairs = zip(list_label_names(self.clusters), self.sizes, strict=True)
        return [f"{name!r} (n={size})" for name, size in pairs]

    def _convert_times(self, values: Array, convert: Callable[[Array, str], list[Any]]) -> Array:
        """Apply `convert` to each feature of `values` that is a date or a duration."""
        if self._time_types is None:
            return values
        cells = values.astype(object)
        for f, time_type in enumerate(self._time_types):
            if time_type:
                cells[:, f] = convert(values[:, f], time_type)
        return cells

    def _stack_statistics(self) -> dict[str, Array]:
        """Return each statistic with an overall row, followed by one row per cluster."""
        return {
            "mean": np.vstack([self.overall_means, self.means]),
            "median": np.vstack([self.overall_medians, self.medians]),
            "missing": np.vstack([self.overall_missing_shares, self.missing_shares]),
        }

    def to_frame(self, statistic: str = "mean") -> Any:
        """Convert one statistic to a DataFrame. This needs pandas.

        Parameters
        ----------
        statistic : {"mean", "median", "missing"}, default "mean"
            The statistic. The means, which for categories are fractions, come with each
            feature's F statistic and explained share.

        Returns
        -------
        pandas.DataFrame
            A row for each feature, and a column for each cluster.

        Examples
        --------
        >>> profile([[0], [1], [5], [None], [9]], list("aaabb")).to_frame("median")
           feature  overall  'a' (n=3)  'b' (n=2)
        0        0      3.0        1.0        9.0
        """
        import pandas as pd

        statistics = self._stack_statistics()
        check_choice(statistic, "statistic", tuple(statistics))
        values = statistics[statistic]
        if statistic != "missing":
            values = self._convert_times(values, convert_to_objects)
        cells = zip(["overall", *self._format_titles()], values, strict=True)
        separation = {"F": self.f_statistics, "explained": self.explained_shares}
        columns = {"feature": self.features, **dict(cells)}
        return pd.DataFrame(columns | separation if statistic == "mean" else columns)

    def _rank_features(self, max_cost: int, costs: Array | int = 1) -> Array:
        """Order the features so that those within a total of `max_cost` come first.

        Both parts are sorted by explained share. For inclusion in the first, the share of the j-th
        best level of a column is divided by j, so that many levels cannot displace other columns.
        """
        order = np.argsort(-self.explained_shares.round(9), kind="stable")
        counters = defaultdict[Any, Iterator[int]](lambda: itertools.count(1))
        level_ranks = [next(counters[self.sources[f]]) for f in order]
        priorities = self.explained_shares[order].round(9) / level_ranks
        by_priority = np.argsort(-priorities, kind="stable")
        is_omitted = np.empty(len(order), bool)
        ordered_costs = np.broadcast_to(costs, order.shape)[order[by_priority]]
        is_omitted[by_priority] = ordered_costs.cumsum() > max_cost
        return order[is_omitted.argsort(kind="stable")]

    def _get_columns(self) -> dict[str, Any]:
        means, medians, missing = (values.T for values in self._stack_statistics().values())
        means, medians = (self._convert_times(v.T, format_times).T for v in (means, medians))
        # A column's missing fraction is printed once, after its best feature.
        by_share = self._rank_features(len(self.features))
        best_features = {self.sources[f]: f for f in by_share[::-1]}
        blocks = []
        for f, (feature, source) in enumerate(zip(self.features, self.sources, strict=True)):
            separation = self.f_statistics[f], self.explained_shares[f]
            block = [[feature, "share" if self.is_share[f] else "mean", *means[f], *separation]]
            if not np.isnan(self.overall_medians[f]):
                block.append([feature, "median", *medians[f], "-", "-"])
            if missing[f, 0] and best_features[source] == f:
                block.append([source, "missing", *missing[f], "-", "-"])
            blocks.append(block)
        order = self._rank_features(MAX_DISPLAY_ROWS, np.array(list(map(len, blocks))))
        rows = [row for f in order for row in blocks[f]]
        titles = "feature", "statistic", "overall", *self._format_titles(), "F", "explained"
        return dict(zip(titles, zip(*rows, strict=True), strict=True))

    def _format_summary(self) -> list[str]:
        shown = range(min(len(self.sizes), _MAX_DESCRIPTIONS))
        titles = self._format_titles()[:_MAX_DESCRIPTIONS]
        lines = list(map("{}: {}".format, titles, describe_clusters(self, shown), strict=True))
        n_hidden = len(self.sizes) - len(shown)
        return lines + [f"... and {n_hidden:,} more descriptions"] * (n_hidden > 0)


@overload
def profile(
    X: ArrayLike, labels: ArrayLike, *, noise_label: Any = None, n_threads: int | None = None
) -> Profile: ...
@overload
def profile(
    X: Any,
    labels: ArrayLike,
    *,
    feature_names: Sequence[str] | NDArray[Any],
    n_terms: int = 10,
    noise_label: Any = None,
    n_threads: int | None = None,
) -> TermProfile: ...
@fill_docstring
def profile(
    X: Any,
    labels: ArrayLike,
    *,
    feature_names: Sequence[str] | NDArray[Any] | None = None,
    n_terms: int = 10,
    noise_label: Any = None,
    n_threads: int | None = None,
) -> Profile | TermProfile:
    """Summarize the features of each cluster, and how well each feature separates the clusters.

    Parameters
    ----------
    X : array-like of shape (n, d)
        A table of numbers, dates, categories, text and booleans, which may have missing values. It
        need not have the columns or the units that were clustered. With `feature_names`, a sparse
        matrix of term counts or TF-IDF weights.
    {labels}
    feature_names : sequence of str, optional
        The term of each column of a sparse `X`. The result is then a `TermProfile`.
    n_terms : int, default 10
        The maximum number of terms for each cluster, with `feature_names`.
    {noise_label}
    {n_threads}

    Returns
    -------
    Profile or TermProfile
        The means, medians, missing fractions and category frequencies, each feature's F statistic
        and explained share, and a description of each cluster. With `feature_names`, each
        cluster's distinctive terms and a short name.

    See Also
    --------
    fastclust.plot.profile : Draw a profile.

    Notes
    -----
    The F statistics describe the features that produced the labels, but do not test them: labels
    fitted to pure noise give large ones. `fastclust.means_test` is the test.

    Each column is described by itself, in its own units. The F statistics and explained shares do
    not depend on those units, so they are the same under the `scale` of a fitted result.

    Files and Dask collections are read in blocks. They must hold numbers without missing values,
    and get no medians.

    A term that is nonzero in a of a cluster's m rows, and in b of all n rows, has the z-score
    ``log((a / m) / (b / n)) / sqrt(1 / a + 1 / b)``. This is the statistic of [1]_ with a ratio of
    document frequencies for the odds ratio, which needs no prior. Counts and TF-IDF weights thus
    give the same terms. Memory is linear in the number of nonzero values.

    References
    ----------
    .. [1] Monroe, Colaresi and Quinn (2008). Fightin' words: lexical feature selection and
       evaluation for identifying the content of political conflict. Political Analysis 16(4).

    Examples
    --------
    >>> rows = [[0, "tea"], [1, "tea"], [5, None], [10, "milk"], [11, "milk"], [12, "tea"]]
    >>> profile(rows, list("aaabbb")).descriptions["b"]
    'high feature 0 (11 vs 6.5), feature 1=milk (67% vs 40%)'
    """
    workers = ThreadExecutor(n_threads)
    n_terms = as_count(n_terms, "n_terms")
    if feature_names is not None:
        if not is_sparse(X):
            raise ValueError(
                f"feature_names needs a sparse term matrix, but X is a {type(X).__name__}. Give "
                "scipy.sparse.csr_array(X) for terms, or a DataFrame to name a table's columns."
            )
        return profile_terms(X, labels, feature_names, n_terms, noise_label, workers)
    if is_sparse(X):
        raise ValueError(
            "X is a sparse matrix, but must be dense without feature_names. Use X.toarray(), or "
            "give feature_names for each cluster's distinctive terms."
        )
    if is_chunked(X):
        validated = validate_input(X, InputSpec(), workers, in_blocks=True)
        scatter = compute_chunked_scatter(validated, labels, noise_label)
        partition, names = scatter.partition, validated.spec.columns
        summary = summarize_numbers(scatter, names or range(scatter.means.shape[1]))
    else:
        partition, summary = summarize_table(X, labels, noise_label, workers)
    counts, between, within = summary.counts, summary.between, summary.within
    n, k = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        f_statistics = between * (n - k) / (within * (k - 1))
    return Profile(
        partition.names,
        partition.sizes,
        tuple(summary.features),
        summary.means[1:],
        summary.means[0],
        f_statistics,
        np.divide(between, between + within, out=np.zeros_like(between), where=between > 0),
        summary.medians[1:],
        summary.medians[0],
        1 - counts / partition.sizes[:, None],
        tuple(summary.sources),
        summary.is_share,
        tuple(summary.time_types) if summary.time_types.any() else None,
    )
