"""The graph of each row's nearest neighbors: exact, or approximate by k-means clusters."""

from .approximate import ApproximateSearch, as_recall, build_approximate_search
from .build import build_knn_graph

__all__ = ["ApproximateSearch", "as_recall", "build_approximate_search", "build_knn_graph"]
