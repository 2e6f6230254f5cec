"""Neighbors, DBSCAN and HDBSCAN from a full distance matrix, by their definitions."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import connected_components


def find_neighbors(D, n_neighbors, exclude_self=False):
    D = D + np.diag(np.full(len(D), np.inf)) if exclude_self else D
    indices = D.argsort(axis=1, kind="stable")[:, :n_neighbors]
    return indices, np.take_along_axis(D, indices, axis=1)


def run_dbscan(D, eps, min_samples, weights=None):
    """Return the labels and the core rows, expanding one cluster after another."""
    is_near = eps >= D
    is_core = is_near @ (np.ones(len(D)) if weights is None else weights) >= min_samples
    labels, n_clusters = np.full(len(D), -1), 0
    for seed in np.flatnonzero(is_core):
        if labels[seed] >= 0:
            continue
        pending, labels[seed] = [seed], n_clusters
        while pending:
            reached = np.flatnonzero(is_near[pending.pop()] & (labels < 0))
            labels[reached] = n_clusters
            pending += list(reached[is_core[reached]])
        n_clusters += 1
    return labels, np.flatnonzero(is_core)


@dataclass
class Cluster:
    rows: np.ndarray
    birth: float  # a distance
    split: float = 0.0
    stability: float = 0.0
    children: list = field(default_factory=list)


def _invert(distance):
    return 1 / distance if distance else np.inf


def _grow_cluster(cluster, reachability, min_size, exits):
    """Lower the distance until `cluster` splits or ends. All edges of one length go at once."""
    rows = cluster.rows
    for level in np.unique(reachability[np.ix_(rows, rows)])[::-1]:
        if level >= cluster.birth:
            continue
        count, codes = connected_components(reachability[np.ix_(rows, rows)] < level)
        if count == 1:
            continue
        parts = [rows[codes == code] for code in range(count)]
        large = [part for part in parts if len(part) >= min_size]
        remaining = large[0] if len(large) == 1 else rows[:0]
        leaving = np.setdiff1d(rows, remaining)
        exits[leaving] = level
        cluster.stability += len(leaving) * (_invert(level) - _invert(cluster.birth))
        if len(large) != 1:
            cluster.split, cluster.children = level, [Cluster(part, level) for part in large]
            for child in cluster.children:
                _grow_cluster(child, reachability, min_size, exits)
            return
        rows = remaining


def _select_stable(cluster, max_size, is_allowed=True):
    below = [c for child in cluster.children for c in _select_stable(child, max_size)]
    is_better = cluster.stability >= sum(c.stability for c in below)
    return [cluster] if is_allowed and is_better and len(cluster.rows) <= max_size else below


def _select_leaves(cluster):
    return [leaf for child in cluster.children for leaf in _select_leaves(child) or [child]]


def _apply_epsilon(cluster, selected, epsilon, is_root):
    """Replace selected clusters that are born below `epsilon` by an ancestor born above it."""

    def has_young_selection(c):
        if any(c is s for s in selected):
            return c.birth < epsilon
        return any(child.birth <= epsilon and has_young_selection(child) for child in c.children)

    if not is_root and (any(cluster is s for s in selected) or has_young_selection(cluster)):
        return [cluster]
    return [
        c for child in cluster.children for c in _apply_epsilon(child, selected, epsilon, False)
    ]


def run_hdbscan(D, min_size, min_samples, method="eom", epsilon=0.0, max_size=np.inf):
    """Return the labels, numbered by first row, and the membership strengths."""
    cores = np.sort(D, axis=1)[:, min_samples - 1]
    reachability = np.maximum(D, np.maximum.outer(cores, cores))
    root, exits = Cluster(np.arange(len(D)), np.inf), np.zeros(len(D))
    _grow_cluster(root, reachability, min_size, exits)
    selected = _select_stable(root, max_size, False) if method == "eom" else _select_leaves(root)
    labels, strengths = np.full(len(D), -1), np.zeros(len(D))
    selected = _apply_epsilon(root, selected, epsilon, True)
    for label, cluster in enumerate(sorted(selected, key=lambda c: c.rows[0])):
        labels[cluster.rows] = label
        for row in cluster.rows:
            strengths[row] = 1 if exits[row] <= cluster.split else cluster.split / exits[row]
    return labels, strengths
