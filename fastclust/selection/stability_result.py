"""The result of `stability`."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._core.arguments import check_choice
from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.labels import Partition, as_partition
from .._input import FittedResult, InputSpec
from ..metrics import match_labels
from .agreement import compute_best_jaccard, compute_consensus, compute_mean_ari
from .curve import Curve

VERDICTS = ("unstable", "doubtful", "stable")
# Mean Jaccard overlaps between the verdicts, from Hennig's documentation of fpc::clusterboot.
THRESHOLDS = (0.6, 0.75)
_MAX_PRINTED_CLUSTERS = 8


def raise_metric_not_pickled(*rows: Any) -> NoReturn:
    """Replace a metric function, such as a lambda, that pickle cannot write. Pickles name this."""
    raise ValueError("The metric function of this Stability could not be pickled. Give metric.")


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class Stability(Report, FittedResult):
    """The result of `stability`: the stability of each cluster, and the distances among runs.

    Attributes
    ----------
    results : ndarray of shape (m, n)
        The distinct results, the most frequent first, one labeling to a row.
    counts : ndarray of shape (m,)
        How many runs gave each.
    distances : ndarray of shape (m, m)
        The cross-sum distances among them.
    medoid : ndarray of shape (n,)
        The result with the minimum total distance to all runs.
    row_instability : ndarray of shape (n,)
        For each row, the mean fraction of the other rows on which a run and the medoid disagree
        about being in its cluster.
    exhaustive : bool
        Whether every start was tried. If not, the diameter and the curves are lower bounds.
    curve : Curve or None
        The function ε(δ) at the given start, if starts were varied. It has the arrays
        `delta` and `epsilon`, and the method ``at(delta)``.
    uniform_curve : Curve or None
        The same over all pairs of starts.
    over : str or None
        What varied between the runs. It is None in results from before this was recorded.
    reference : ndarray of shape (n,) or None
        The partition whose clusters are evaluated, unless that is the medoid. See `labels`.
    sample : ndarray or None
        The indices of the rows that were studied, if they are a sample. `results`, `medoid` and the
        distances then describe those rows, and `row_instability` is NaN for the others.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.stability([[0], [1], [2], [10], [11], [12]], 2, rng=0).medoid.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    results: NDArray[np.int32]
    counts: NDArray[np.intp]
    distances: NDArray[np.int64]
    medoid: NDArray[np.int32]
    row_instability: NDArray[np.float64]
    exhaustive: bool
    curve: Curve | None
    uniform_curve: Curve | None
    over: str | None = None
    reference: NDArray[Any] | None = None
    _spec: InputSpec = InputSpec()  # noqa: RUF009
    _has_noise: bool = False  # if so, the first of the sorted labels is -1, and is no cluster
    sample: NDArray[np.intp] | None = None

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        try:
            pickle.dumps(self._spec.metric.name)
        except pickle.PicklingError, AttributeError, TypeError:
            state["_spec"]["metric"] = raise_metric_not_pickled
        return state

    @property
    def labels(self) -> NDArray[Any]:  # type: ignore[override]
        """The evaluated labels: the given ones, the fit to all rows if resampled, or the medoid."""
        return self.medoid if self.reference is None else self.reference

    @property
    def _rows(self) -> NDArray[np.intp] | slice:
        return slice(None) if self.sample is None else self.sample

    @cached_property
    def _partition(self) -> Partition:
        return as_partition(self.labels, len(self.labels), ThreadExecutor())

    @property
    def clusters(self) -> NDArray[Any]:
        """The distinct `labels`, in the order of `cluster_stability`."""
        return self._partition.names[self._has_noise :]

    @cached_property
    def overlaps(self) -> NDArray[np.float64]:
        """Each cluster's Jaccard overlap with its best match, with a row for each run."""
        codes, k = self._partition.codes[self._rows], len(self._partition.names)
        overlaps = compute_best_jaccard(codes, k, self.results)
        return overlaps[:, self._has_noise :].repeat(self.counts, axis=0)

    @property
    def cluster_stability(self) -> NDArray[np.float64]:
        """Each cluster's mean Jaccard overlap with its best match in a run, from 0 to 1."""
        return self.overlaps.mean(axis=0)

    @property
    def verdicts(self) -> list[str]:
        """For each cluster, "stable" from 0.75, "doubtful" from 0.6, and otherwise "unstable"."""
        return [VERDICTS[i] for i in np.digitize(self.cluster_stability, THRESHOLDS)]

    @cached_property
    def adjusted_rand(self) -> float:
        """The mean adjusted Rand index of two runs: 1 if all agree, and 0 for chance."""
        return compute_mean_ari(self.results, self.counts, self.distances)

    @cached_property
    def consensus(self) -> NDArray[Any]:
        """The cluster that most runs give each row, named after its match in `labels`.

        A row outside `sample` keeps its label.
        """
        votes = compute_consensus(self.medoid, self.results, self.counts)
        matched = match_labels(self.labels[self._rows], votes)
        consensus = self.labels.astype(np.result_type(self.labels, matched))
        consensus[self._rows] = matched
        return consensus

    @property
    def n_distinct(self) -> int:
        """The number of different results."""
        return len(self.results)

    @property
    def diameter(self) -> int:
        """The largest distance between two results."""
        return int(self.distances.max())

    @property
    def mean_coefficient(self) -> float:
        """The mean coefficient of difference K between two runs."""
        n, weights = len(self.medoid), self.counts / self.counts.sum()
        return float(weights @ self.distances @ weights) / max(1, n * (n - 1))

    @property
    def absolutely_stable(self) -> bool | None:
        """Whether every start gives one result, or None if only a sample of them did."""
        return False if self.n_distinct > 1 else self.exhaustive or None

    def to_frame(self, by: str = "result") -> Any:
        """Make a DataFrame of the distinct results, or of the clusters. This needs pandas.

        Parameters
        ----------
        by : {"result", "cluster"}, default "result"
            What each row describes.

        Returns
        -------
        pandas.DataFrame
            Each result's runs and distance to the medoid, or each cluster's size, stability and
            verdict.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.stability([[0], [1], [10], [11]], 2, "ward", rng=0).to_frame("cluster").shape
        (2, 4)
        """
        import pandas as pd

        check_choice(by, "by", ("result", "cluster"))
        return pd.DataFrame(
            self._get_result_columns() if by == "result" else self._get_cluster_columns()
        )

    def _get_result_columns(self) -> dict[str, Any]:
        to_medoid = self.distances[(self.results == self.medoid).all(axis=1).argmax()]
        columns = {"result": range(self.n_distinct), "runs": self.counts}
        return columns | {"distance to medoid": to_medoid}

    def _get_cluster_columns(self) -> dict[str, Any]:
        return {
            "cluster": self.clusters,
            "size": self._partition.sizes[self._has_noise :],
            "stability": self.cluster_stability,
            "verdict": np.array(self.verdicts),
        }

    def _get_columns(self) -> dict[str, Any]:
        lowest = np.sort(self.cluster_stability.argsort(kind="stable")[:_MAX_PRINTED_CLUSTERS])
        columns = self._get_cluster_columns()
        columns["stability"] = [f"{value:.2f}" for value in self.cluster_stability]
        return {title: np.asarray(column)[lowest] for title, column in columns.items()}

    def _format_summary(self) -> list[str]:
        k, verdicts = len(self.clusters), self.verdicts
        runs = f"{self.counts.sum():,} {self.over or 'runs'}"
        totals = ", ".join(f"{verdicts.count(v):,} {v}" for v in VERDICTS[::-1] if v in verdicts)
        suffix = f" The {_MAX_PRINTED_CLUSTERS} weakest are shown." * (k > _MAX_PRINTED_CLUSTERS)
        lines = [
            f"Clusters over {runs}: {totals or 'none'}.{suffix}",
            f"Two runs agree by {self.adjusted_rand:.2f} (adjusted Rand: 1 is fully, 0 is chance).",
        ]
        if self.sample is not None:
            lines.append(
                f"The runs used a sample of {len(self.sample):,} rows. "
                f"All {len(self.labels):,} rows of X are labeled."
            )
        if self.over == "resamples":
            return lines
        if self.n_distinct > 1:
            spread = f"up to {self.diameter:,} apart (mean K {self.mean_coefficient:.3g})"
            outcome = f"{self.n_distinct:,} results, {spread}"
        elif self.exhaustive:
            outcome = "one result: absolutely stable"
        else:
            outcome = "one result. A sample cannot prove stability"
        lines.append(f"{'All' if self.exhaustive else 'A sample of'} {runs} gave {outcome}.")
        if self.over:
            lines.append("This judges the search. To judge the clusters, use over='resamples'.")
        return lines
