"""A scorer for scikit-learn's model selection."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.containers import is_instance
from .._input import InputSpec, resolve_spec
from .silhouette import SilhouetteScorer

_MAX_ROWS = 10_000  # since the time is quadratic
_WORST_SCORE = -1.0


def silhouette_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """Score a fitted clusterer by the silhouette of `X`, as the `scoring` of a grid search.

    Parameters
    ----------
    estimator : estimator or sklearn.pipeline.Pipeline
        A fitted clusterer, or a pipeline that ends in one. Distances are measured after the other
        steps, with the clusterer's metric and scaling. The labels come from `predict` or, if there
        is none, from fitting a clone to `X`.
    X : array-like of shape (n, d)
        The rows to label and score.
    y : None
        Ignored.

    Returns
    -------
    float
        The mean silhouette, in which noise rows count as 0. It is -1 if there are fewer than two
        clusters, or if every cluster has one row.

    Notes
    -----
    Above 10,000 clustered rows, a fixed random sample of that size is scored. Scores under
    different scalings or metrics are not comparable.

    Examples
    --------
    >>> from fastclust import KMeans
    >>> from sklearn.model_selection import GridSearchCV
    >>> X = [[value] for value in (0, 10, 20, 1, 11, 21)] * 2
    >>> model, grid = KMeans(random_state=0), {"n_clusters": [2, 3]}
    >>> GridSearchCV(model, grid, scoring=silhouette_scorer, cv=2).fit(X).best_params_
    {'n_clusters': 3}
    """
    from sklearn.base import clone

    while is_instance(estimator, "sklearn.pipeline.Pipeline"):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    if hasattr(estimator, "predict"):
        labels = np.asarray(estimator.predict(X))
    else:
        estimator = clone(estimator)
        labels = np.asarray(estimator.fit_predict(X))
    clustered = labels[labels != -1]
    if not 1 < len(np.unique(clustered)) < len(clustered):
        return _WORST_SCORE
    spec = resolve_spec(estimator, X) if hasattr(estimator, "labels_") else InputSpec()
    scorer = SilhouetteScorer(X, labels, spec, -1, ThreadExecutor())
    sample = None
    if len(clustered) > _MAX_ROWS:
        sample = np.random.default_rng(0).choice(len(clustered), _MAX_ROWS, replace=False)
    return float(scorer.compute_scores(sample).mean()) * len(clustered) / len(labels)
