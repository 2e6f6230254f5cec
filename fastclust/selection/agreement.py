"""Agreement among runs. Row i of `results` is a labeling that `counts[i]` runs gave."""

import numpy as np

from .._data.blocks import BLOCK_SIZE
from .._kernels.jit import Array
from ..metrics import compute_contingency, match_labels


def compute_best_jaccard(reference: Array, k: int, results: Array) -> Array:
    """Return, per result, the maximum Jaccard index of each of `reference`'s `k` clusters.

    The noise of a result, which is labeled -1, matches no cluster. A cluster with no rows gets 0.
    """
    clusters, codes = np.unique(reference, return_inverse=True)  # a sample may lack some clusters
    best = np.zeros((len(results), k))
    for overlaps, result in zip(best, results, strict=True):
        has_noise = result.min() < 0
        table = compute_contingency(codes, result + has_noise)
        unions = table.row_sums[table.rows] + table.column_sums[table.columns] - table.counts
        jaccards = table.counts / unions * (table.columns >= has_noise)
        np.maximum.at(overlaps, clusters[table.rows], jaccards)
    return best


def compute_mean_ari(results: Array, counts: Array, distances: Array) -> float:
    """Return the mean over pairs of runs of 1 - distance / its expectation under permutation."""
    n = results.shape[1]
    same_pairs = np.array([(np.bincount(result + 1) ** 2.0).sum() - n for result in results])
    different_pairs = n * (n - 1.0) - same_pairs
    expected = (
        np.outer(same_pairs, different_pairs) + np.outer(different_pairs, same_pairs)
    ) / max(1, n * (n - 1))
    ratios = np.divide(distances, expected, out=np.zeros(distances.shape), where=distances > 0)
    return 1 - float(counts @ ratios @ counts) / float(counts.sum() * (counts.sum() - 1))


def compute_consensus(medoid: Array, results: Array, counts: Array) -> Array:
    """Match each result's clusters to those of `medoid`, and return each row's majority label.

    Dudoit and Fridlyand (2003), "Bagging to improve the accuracy of a clustering procedure".
    """
    medoid = medoid - medoid.min()  # noise is voted on like a cluster
    matched = np.empty_like(results)
    for renamed, result in zip(matched, results, strict=True):
        renamed[:] = match_labels(medoid, result)
    k, consensus = int(matched.max()) + 1, np.empty_like(medoid)
    step = max(1, BLOCK_SIZE // k)
    for start in range(0, len(medoid), step):
        block = slice(start, start + step)
        rows = np.arange(len(medoid[block]))
        votes = np.zeros((len(rows), k))
        votes[rows, medoid[block]] = 0.5  # the medoid breaks ties
        for labels, count in zip(matched[:, block], counts, strict=True):
            votes[rows, labels] += count
        consensus[block] = votes.argmax(axis=1)
    return consensus
