"""The distinctive terms of each cluster of a sparse term matrix.

Monroe, Colaresi and Quinn (2008), "Fightin' words: lexical feature selection and evaluation for
identifying the content of political conflict", Political Analysis 16(4).
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.containers import CsrArray
from .._data.labels import Partition
from .._data.sparse import as_sparse_matrix, check_finite_sparse, replace_entries
from .._kernels.jit import Array
from .labeled import RowIndexer, list_label_names, read_labels

_NAME_TERM_COUNT = 3


@public_in("fastclust.metrics")
@dataclass(frozen=True, eq=False, repr=False)
class TermProfile(Report):
    """The result of `profile` for a term matrix: each cluster's distinctive terms.

    It prints as a table with a line for each cluster. A cluster has fewer than `n_terms` terms if
    fewer are more frequent in it than in all the rows.

    Attributes
    ----------
    clusters : ndarray of shape (k,)
        The labels, sorted. `sizes` follows them.
    sizes : ndarray of shape (k,)
        The number of rows in each cluster.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from fastclust.metrics import profile
    >>> counts = csr_array([[1, 2, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1], [0, 0, 3, 1]])
    >>> profile(counts, [0, 0, 1, 1], feature_names=["tea", "green", "milk", "the"]).names
    {0: 'tea, green', 1: 'milk'}
    """

    clusters: NDArray[Any]
    sizes: NDArray[np.intp]
    _terms: list[list[str]]  # not by label, since `save` needs string keys
    _scores: list[list[float]]

    @property
    def terms(self) -> dict[Any, list[str]]:
        """The list of terms for each label, in descending order of score."""
        return dict(zip(list_label_names(self.clusters), map(list, self._terms), strict=True))

    @property
    def scores(self) -> dict[Any, list[float]]:
        """The z-scores of `terms`, for each label."""
        return dict(zip(list_label_names(self.clusters), map(list, self._scores), strict=True))

    @property
    def names(self) -> dict[Any, str]:
        """A short name for each label: its first three terms, or the label if it has none."""
        return {
            label: ", ".join(terms[:_NAME_TERM_COUNT]) or str(label)
            for label, terms in self.terms.items()
        }

    def _get_columns(self) -> dict[str, Any]:
        terms = [", ".join(terms) for terms in self._terms]
        return {"cluster": self.clusters, "size": self.sizes, "terms": terms}


def _as_term_names(feature_names: Any, n_columns: int) -> Array:
    names = np.asarray(feature_names, object)
    if names.shape != (n_columns,):
        raise ValueError(
            f"feature_names is a {type(feature_names).__name__} of shape {names.shape}, but X has "
            f"{n_columns:,} columns. Give a sequence with one name for each column, such as a "
            "vectorizer's get_feature_names_out()."
        )
    return names


def _count_occurrences(X: CsrArray, partition: Partition, clustered: RowIndexer) -> CsrArray:
    """Return the sparse (k, d) numbers of each cluster's rows in which each term is nonzero."""
    rows = np.arange(X.shape[0])[clustered]
    shape = len(partition.sizes), X.shape[0]
    membership = type(X)((np.ones(len(rows)), (partition.codes, rows)), shape)
    counts = membership @ replace_entries(X, np.sign(X.data))
    counts.eliminate_zeros()
    return counts


def _compute_z_scores(counts: CsrArray, sizes: Array) -> Array:
    """Return the log ratio of cluster to overall frequency over its standard error, by entry."""
    totals = counts.sum(axis=0)[counts.indices]
    ratios = counts.data * sizes.sum() / (totals * sizes.repeat(np.diff(counts.indptr)))
    return np.log(ratios) / np.sqrt(1 / counts.data + 1 / totals)


def profile_terms(
    X: Any, labels: Any, feature_names: Any, n_terms: int, noise_label: Any, workers: ThreadExecutor
) -> TermProfile:
    X = as_sparse_matrix(X).values
    check_finite_sparse(X, workers)
    if (minimum := X.data.min(initial=0)) < 0:
        raise ValueError(
            f"X has negative values (minimum {minimum:g}), so it is not a term matrix. "
            "Give term counts or TF-IDF weights."
        )
    names = _as_term_names(feature_names, X.shape[1])
    partition, clustered = read_labels(labels, X.shape[0], noise_label, workers)
    counts = _count_occurrences(X, partition, clustered)
    z_scores = _compute_z_scores(counts, partition.sizes)
    terms, scores = [], []
    for start, stop in pairwise(counts.indptr):
        entries = start + np.flatnonzero(z_scores[start:stop] > 0)
        best = entries[np.lexsort((counts.indices[entries], -z_scores[entries]))[:n_terms]]
        terms.append(list(map(str, names[counts.indices[best]])))
        scores.append(z_scores[best].tolist())
    return TermProfile(partition.names, partition.sizes, terms, scores)
