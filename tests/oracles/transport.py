"""The minimum-cost assignment under size or weight limits, as a linear or integer program."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def compute_min_cost(costs, size_min, size_max, weights=None, is_integer=False):
    """With `weights` the limits bound total weights. Return None if they are infeasible."""
    n, k = costs.shape
    by_row = sparse.kron(sparse.eye(n), np.ones((1, k)))
    by_cluster = sparse.kron(np.ones((1, n)) if weights is None else weights[None], sparse.eye(k))
    limits = np.r_[np.broadcast_to(size_max, k), -np.broadcast_to(size_min, k)]
    both = sparse.vstack([by_cluster, -by_cluster])
    return linprog(costs.ravel(), both, limits, by_row, np.ones(n), integrality=int(is_integer)).fun
