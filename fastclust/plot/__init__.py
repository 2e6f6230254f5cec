"""Plots of results. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("fastclust.plot needs Matplotlib. Install it, or the extra fastclust[plot].")

from ._choose_k import choose_k
from ._clusters import clusters, silhouette
from ._heatmap import heatmap
from ._stability import stability
from .density import condensed_tree, k_distances
from .tables import contingency, profile
from .tree import dendrogram

__all__ = [
    "choose_k",
    "clusters",
    "condensed_tree",
    "contingency",
    "dendrogram",
    "heatmap",
    "k_distances",
    "profile",
    "silhouette",
    "stability",
]
