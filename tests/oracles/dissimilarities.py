"""Distances between mixed rows and rows with missing values, a pair at a time."""

import itertools

import numpy as np
import pandas as pd
from scipy.spatial import distance


def _fill_with_mean(distances):
    return np.where(np.isnan(distances), np.nanmean(distances), distances)


def _compute_gower_terms(fitted, a, b):
    """For one column: nothing if the pair does not count in it, or else their difference."""
    if pd.isna(a) or pd.isna(b):
        return []
    if pd.api.types.is_bool_dtype(fitted):
        return [float(a != b)] if a or b else []
    if pd.api.types.is_numeric_dtype(fitted):
        values = fitted.dropna().tolist()
    elif isinstance(fitted.dtype, pd.CategoricalDtype) and fitted.dtype.ordered:
        get_index = list(fitted.dtype.categories).index
        values, a, b = [get_index(value) for value in fitted.dropna()], get_index(a), get_index(b)
    else:
        return [float(a != b)]
    return [min(abs(a - b) / (max(values) - min(values) or 1), 1)]


def compute_gower_pair(table, a, b):
    """With the ranges of a pandas `table`. NaN if the rows `a` and `b` share nothing."""
    columns = [table[name] for name in table]
    terms = [
        term for cells in zip(columns, a, b, strict=True) for term in _compute_gower_terms(*cells)
    ]
    if terms:
        return np.mean(terms)
    return np.nan if all(pd.isna(x) or pd.isna(y) for x, y in zip(a, b, strict=True)) else 0.0


def compute_gower(table):
    pairs = itertools.combinations(table.itertuples(index=False), 2)
    return _fill_with_mean([compute_gower_pair(table, a, b) for a, b in pairs])


def compute_nan_pair(a, b, metric, **params):
    """SciPy's metric over the features that both rows have. NaN if that is undefined."""
    is_shared = ~np.isnan(a + b)
    a, b = a[is_shared], b[is_shared]
    if not len(a) or (metric == "correlation" and 0 in (np.ptp(a), np.ptp(b))):
        return np.nan
    if metric == "cosine" and not (a.any() and b.any()):
        return np.nan
    if metric == "jaccard":
        a, b = a != 0, b != 0
    powers = {"euclidean": 0.5, "sqeuclidean": 1, "cityblock": 1}
    power = 1 / params["p"] if metric == "minkowski" else powers.get(metric, 0)
    return getattr(distance, metric)(a, b, **params) / is_shared.mean() ** power


def compute_nan_distances(X, metric, **params):
    pairs = itertools.combinations(X, 2)
    return _fill_with_mean([compute_nan_pair(a, b, metric, **params) for a, b in pairs])


def compute_spearman_pair(a, b):
    ranks = [[(row < v).sum() + (row == v).sum() / 2 for v in row] for row in (a, b)]
    return 1 - np.corrcoef(ranks)[0, 1]


def compute_haversine_pair(a, b):
    halves = np.sin((a - b) / 2) ** 2
    return 2 * np.arcsin(min(np.sqrt(halves[0] + np.cos(a[0]) * np.cos(b[0]) * halves[1]), 1))
