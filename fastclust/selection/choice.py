"""The result of `choose_k`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.docstrings import fill_docstring
from .._core.report import Report
from .._core.serializable import public_in
from .._input import FittedResult, InputSpec
from ..mixture import COVARIANCE_TYPES
from .prediction import ChoiceModel, ModelState, holds_rows

_PRINTED_COLUMNS = ("k", "score", "silhouette", "icl", "elbow", "peaks", "gap", "stability")


def format_range_advice(ks: list[int], k: int, votes: dict[str, int], max_k: int) -> str:
    """Name the untried values next to `k`, or to an end of `ks` that has half the `votes`."""
    ends = (end for end in (ks[0], ks[-1]) if 2 * list(votes.values()).count(end) >= len(votes))
    bounds, untried = [1, *ks, min(2 * ks[-1], max_k) + 1], set[int]()
    for value in {k, *ends}:
        index = ks.index(value)
        untried |= set(range(bounds[index] + 1, bounds[index + 2])) - {value}
    if not untried:
        return ""
    return (
        " The criteria favor a k next to values that were not tried. "
        f"Try ks=range({max(2, min(untried) - 1)}, {max(*untried, k) + 1})."
    )


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class KChoice(Report, FittedResult):
    """The result of `choose_k`: scores for each number of clusters, and a recommendation.

    Attributes
    ----------
    k : int
        The recommended number, which is 1 if there is no evidence for any that was tried.
    reason : str
        An explanation of the recommendation.
    labels : ndarray of shape (n,)
        The partition into `k` clusters.
    table : dict of ndarray
        The columns "k", "within_scatter", "pairwise_scatter", "log_generalized_variance",
        "unexplained_share", "calinski_harabasz", "davies_bouldin", "silhouette", "icl", "elbow",
        "peaks", "gap", "gap_error", "stability" and "score". The main ones are printed, and
        `to_frame` gives them all. For "gaussian_mixture" they are "k", "bic_full", "icl_full" and
        so on for each covariance type, and their minima "bic" and "icl". There lower is better,
        and NaN marks a degenerate fit.
    votes : dict of int
        The k that each of "silhouette", "icl", "elbow" and "peaks" would choose alone, or each of
        "bic" and "icl" for "gaussian_mixture". Latent classes have the one vote "score".
    runner_up : int or None
        The k with the next best score or, if `k` is 1, with the best. None if there is no other.
    sample : ndarray or None
        The indices of the rows that `table` describes, if they are a sample.

    Examples
    --------
    >>> import fastclust as fc
    >>> X = np.random.default_rng(0).random((60, 2))
    >>> fc.choose_k(X, 4, rng=0).table["k"].tolist()
    [2, 3, 4]
    """

    k: int
    reason: str
    labels: NDArray[np.int32]
    table: dict[str, NDArray[Any]]
    votes: dict[str, int] = field(default_factory=dict)
    runner_up: int | None = None
    _model: ModelState = field(default_factory=dict)
    _method_name: str | None = None  # None for a user's function
    _spec: InputSpec = InputSpec()  # noqa: RUF009
    sample: NDArray[np.intp] | None = None

    @property
    def model(self) -> Any:
        """The fitted result for `k`, which has the same labels and takes raw rows.

        It is a `KMeansResult`, `KMedoidsResult`, `Agglomeration` or `GaussianMixtureResult`, or the
        result of a user's function. Where the method has none that takes raw rows, it has only
        `labels` and `predict`.
        """
        return ChoiceModel(self.labels, self._model, self._spec)._unwrap()

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Assign new rows to the recommended clusters.

        The method's own result predicts. Where it has none, as for "divisive" or a function that
        returns labels, a row joins the cluster of the nearest row that was clustered.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows with the columns that were clustered, before any scaling.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            Each row's cluster, numbered as in `labels`.

        Raises
        ------
        ValueError
            If the clusters came from distances.

        Examples
        --------
        >>> import fastclust as fc
        >>> X = np.random.default_rng(0).normal(size=(60, 1)) + np.repeat([[0], [20]], 30, axis=0)
        >>> fc.choose_k(X, 4, rng=0).predict([[1], [19]]).tolist()
        [0, 1]
        """
        return ChoiceModel(self.labels, self._model, self._spec).predict(X, n_threads=n_threads)

    def to_frame(self) -> Any:
        """Convert `table` to a DataFrame. This needs pandas.

        Returns
        -------
        pandas.DataFrame
            One row for each k, with every score, including those that are not printed.

        Examples
        --------
        >>> import fastclust as fc
        >>> X = np.random.default_rng(0).random((60, 2))
        >>> fc.choose_k(X, 4, rng=0).to_frame()["k"].tolist()
        [2, 3, 4]
        """
        import pandas as pd

        return pd.DataFrame(self.table)

    def _get_columns(self) -> dict[str, Any]:
        if "bic" in self.table:
            names = [*(f"bic_{name}" for name in COVARIANCE_TYPES), "icl"]
            scores = {name: [f"{value:.1f}" for value in self.table[name]] for name in names}
            return {"k": self.table["k"]} | scores
        return {name: self.table[name] for name in _PRINTED_COLUMNS} if self.votes else self.table

    def _format_summary(self) -> list[str]:
        lines = [f"Recommended k = {self.k}. {self.reason}"]
        if self.runner_up:
            votes = ", ".join(f"{name} {k}" for name, k in self.votes.items())
            lines.append(f"Votes: {votes}. Runner-up: k = {self.runner_up}.")
        if self.sample is not None:
            lines.append(
                f"The scores are from a sample of {len(self.sample):,} rows. "
                f"All {len(self.labels):,} rows of X are labeled."
            )
        if holds_rows(self._model):
            lines.append(
                "It holds the clustered rows for predict, and so do its pickles and files."
            )
        return lines
