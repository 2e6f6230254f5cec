"""The warnings that fastclust issues."""

from .serializable import public_in


@public_in("fastclust")
class ConvergenceWarning(UserWarning):
    """A fit ended with fewer non-empty clusters than `n_clusters`.

    The usual cause is that the data has too few distinct rows. The estimators issue scikit-learn's
    warning of this name instead.

    Examples
    --------
    >>> import warnings
    >>> import fastclust as fc
    >>> with warnings.catch_warnings(action="ignore", category=fc.ConvergenceWarning):
    ...     fc.kmeans([[0], [0], [0]], 2, rng=0).sizes.tolist()
    [3, 0]
    """
