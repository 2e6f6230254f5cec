"""Branch support as a loop over SciPy, with each branch as a set of leaves."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist


def list_branches(Z):
    members = [frozenset([leaf]) for leaf in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        members.append(members[a] | members[b])
    return members[len(Z) + 1 :]


def compute_branch_support(Z, X, method, metric, n_resamples, seed, **params):
    rng, targets, hits = np.random.default_rng(seed), list_branches(Z), np.zeros(len(Z))
    for _ in range(n_resamples):
        features = rng.integers(X.shape[1], size=X.shape[1])
        resampled_params = {
            name: value[features] if np.ndim(value) else value for name, value in params.items()
        }
        resampled = set(
            list_branches(linkage(pdist(X[:, features], metric, **resampled_params), method))
        )
        hits += [branch in resampled for branch in targets]
    return hits / n_resamples
