"""The hierarchy of HDBSCAN: its dendrogram, its condensed tree, and the selection of clusters.

Campello, Moulavi and Sander (2013), "Density-based clustering based on hierarchical density
estimates".
Malzer and Baum (2020), "A hybrid approach to hierarchical density-based cluster selection".
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.arguments import as_non_negative, check_choice
from .._kernels.density import condense, selection
from .._kernels.density.condense import CLUSTER_DTYPE, Condensation, Dendrogram
from .._kernels.density.selection import CondensedTree, Selection
from .._kernels.jit import Array
from .common import as_positive

_MERGES_PER_CALL = 2**19  # Ctrl-C waits for one call


class SelectionOptions(NamedTuple):
    """The field names are those of the parameters, and a file format."""

    min_cluster_size: float
    cluster_selection_method: str
    cluster_selection_epsilon: float
    max_cluster_size: float | None
    allow_single_cluster: bool

    def validate(self, is_weighted: bool) -> Self:
        size, method, epsilon, max_size, allow_single_cluster = self
        if as_positive(size, "min_cluster_size") < 2 and not is_weighted:
            raise ValueError(f"min_cluster_size is {size!r}. Give 2 or more rows.")
        check_choice(method, "cluster_selection_method", ("eom", "leaf"))
        if max_size is not None and as_positive(max_size, "max_cluster_size") < size:
            raise ValueError(
                f"max_cluster_size is {max_size!r}, below the min_cluster_size of {size!r}. "
                "Raise it, or leave it out."
            )
        epsilon = as_non_negative(epsilon, "cluster_selection_epsilon")
        max_size = max_size and float(max_size)
        return type(self)(float(size), method, epsilon, max_size, bool(allow_single_cluster))


def _run_merges(kernel: Callable[..., int], order: Array, *args: Any) -> None:
    position = 0
    while position < len(order):
        position = kernel(position, min(position + _MERGES_PER_CALL, len(order)), order, *args)


def build_dendrogram(edges: Array, lengths: Array, cores: Array, weights: Array) -> Dendrogram:
    """Convert the `edges` of a spanning tree, which are overwritten."""
    n = len(cores)
    dendrogram = Dendrogram(np.zeros(n, np.int32), np.full(n, np.inf), cores, weights)
    forest = np.full(n, -1, np.int32)
    _run_merges(condense.link_edges, lengths.argsort(), edges, lengths, forest, dendrogram)
    return dendrogram


def condense_dendrogram(dendrogram: Dendrogram, min_weight: float) -> CondensedTree:
    """Return the tree of the components that have at least `min_weight`."""
    _, heights, cores, weights = dendrogram
    n, order = len(heights), heights[1:].argsort() + 1
    state = Condensation(
        clusters=np.empty(2 * int(min(n, float(weights.sum()) / min_weight)) + 1, CLUSTER_DTYPE),
        n_clusters=np.zeros(1, np.intp),
        exit_clusters=np.full(n, -1, np.int32),
        exit_heights=np.empty(n),
        cluster_indices=np.full(n, -1, np.int32),
        weights=weights.copy(),
        added_weights=np.empty(n),
        large_children=np.full(n, condense.NO_MERGE, np.int32),
    )
    _run_merges(condense.condense_merges, order, dendrogram, min_weight, state)
    condense.finish_condensation(dendrogram, heights[order[-1]] if n > 1 else cores[0], state)

    # Tied merges came in an arbitrary order, and the order of clusters decides that of float sums.
    clusters = state.clusters[: state.n_clusters[0]]
    order = np.lexsort([clusters[key] for key in ("point", "stability", "split_height")])
    clusters, ranks = clusters[order], order.argsort().astype(np.int32)
    clusters["parent"][:-1] = ranks[clusters["parent"][:-1]]
    tree = CondensedTree(
        clusters, ranks[state.exit_clusters], state.exit_heights, np.empty(len(order))
    )
    selection.fill_peak_heights(tree)
    return tree


def select_clusters(clusters: Array, options: SelectionOptions) -> Selection:
    min_weight, method, epsilon, max_weight, allow_root = options
    n, weights = len(clusters), clusters["weight"]
    owners = np.empty(n, np.int32)
    is_selected = (weights >= min_weight) & (weights <= (max_weight or math.inf))
    is_selected[-1] &= allow_root
    if method == "eom":
        selection.select_stable_clusters(clusters, is_selected, np.empty(n))
    else:
        is_selected[clusters["parent"][:-1]] = False
    selection.fill_owners(clusters, is_selected, owners)
    if epsilon:
        is_lifted = (owners == np.arange(n)) & (clusters["birth_height"] < epsilon)
        selection.lift_clusters(clusters, epsilon, allow_root, is_lifted, is_selected)
        selection.fill_owners(clusters, is_selected, owners)
    return Selection(owners, epsilon or float(clusters["split_height"][-1]))
