"""Profiles and scores of tables, one cell at a time. None or NaN is a missing value."""

import math
import statistics
from itertools import combinations

import numpy as np


def drop_missing(cells):
    return [cell for cell in cells if cell is not None and cell == cell]


def encode_features(columns):
    """Each column of numbers, and a 0-or-1 column for each category."""
    for name, cells in columns.items():
        if not isinstance(drop_missing(cells)[0], str):
            yield name, cells
            continue
        for level in sorted(set(drop_missing(cells))):
            yield f"{name}={level}", [None if cell is None else cell == level for cell in cells]


def compute_profile_row(cells, labels):
    groups = [
        [c for c, own in zip(cells, labels, strict=True) if own == name]
        for name in sorted(set(labels))
    ]
    values, everything = [drop_missing(group) for group in groups], drop_missing(cells)
    filled, mean = [v for v in values if v], statistics.fmean(everything)
    within = sum((x - statistics.fmean(v)) ** 2 for v in filled for x in v)
    total = sum((x - mean) ** 2 for x in everything)
    means = [statistics.fmean(v) if v else math.nan for v in values]
    return {
        "means": means,
        "medians": [statistics.median(v) if v else math.nan for v in values],
        "missing_shares": [1 - len(v) / len(g) for v, g in zip(values, groups, strict=True)],
        "standardized_differences": [(m - mean) / statistics.pstdev(everything) for m in means],
        "overall_means": mean,
        "overall_medians": statistics.median(everything),
        "explained_shares": 1 - within / total,
        "f_statistics": (total - within)
        / (len(filled) - 1)
        / (within / (len(everything) - len(filled))),
    }


def compute_scores(X, labels):
    groups = [X[labels == name] for name in np.unique(labels)]
    (n, d), k = X.shape, len(groups)
    means = [
        np.array(
            [statistics.fmean(drop_missing(g[:, f]) or drop_missing(X[:, f])) for f in range(d)]
        )
        for g in groups
    ]
    residuals = [g - mean for g, mean in zip(groups, means, strict=True)]
    within = sum(np.nansum(r**2) for r in residuals)
    total = np.nansum((X - np.nanmean(X, axis=0)) ** 2)
    radii = [np.mean([math.sqrt(d * np.nanmean(row**2)) for row in r]) for r in residuals]
    overlaps = [
        max((radii[a] + radii[b]) / math.dist(means[a], means[b]) for b in range(k) if b != a)
        for a in range(k)
    ]
    rows = np.vstack(residuals)
    matrix = [[np.nansum(a * b) for a in rows.T] for b in rows.T]
    return {
        "calinski_harabasz": (total - within) / (k - 1) / (within / (n - k)),
        "davies_bouldin": np.mean(overlaps),
        "within_scatter": within,
        "pairwise_scatter": sum(
            np.nansum((a - b) ** 2) for g in groups for a, b in combinations(g, 2)
        ),
        "log_generalized_variance": np.linalg.slogdet(matrix)[1],
        "unexplained_share": within / total,
    }
