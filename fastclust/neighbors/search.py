"""The choice of an exact search. All give the same neighbors and distances."""

from .._core.arguments import check_choice
from .._core.threads import ThreadExecutor
from .base import Search
from .block_search import BlockSearch
from .points import Coordinates, Points
from .quantized_bounds import BoundQuantizer
from .tree_search import TreeSearch

ALGORITHMS = ("auto", "kd_tree", "brute")
_MIN_QUANTIZED_WORK = 2**22  # points² × features
_MAX_TREE_FEATURES = 64  # for points that do not quantize, which mostly lie near a few axes


def check_algorithm(algorithm: str, points: Points) -> None:
    check_choice(algorithm, "algorithm", ALGORITHMS)
    if algorithm == "kd_tree" and not isinstance(points, Coordinates):
        raise ValueError(
            "algorithm is 'kd_tree', which needs dense, complete rows under a metric such as "
            "'euclidean', 'cosine', 'haversine', 'cityblock' or 'chebyshev'. Use 'auto'."
        )


def _is_large(points: Coordinates) -> bool:
    return points.n**2 * points.n_features >= _MIN_QUANTIZED_WORK


def fit_quantizer(points: Points) -> BoundQuantizer | None:
    """Return the quantizer for a search by blocks, if it is faster than exact distances."""
    if isinstance(points, Coordinates) and points.p == 2 and _is_large(points):
        return BoundQuantizer.fit(points)
    return None


def build_search(points: Points, workers: ThreadExecutor, algorithm: str = "auto") -> Search:
    check_algorithm(algorithm, points)
    if not isinstance(points, Coordinates):
        return BlockSearch(points, None, workers)
    # A kd-tree prunes once there are more than about 2**n_features points.
    has_few_features = points.n_features <= max(10, points.n.bit_length() - 3)
    if algorithm == "kd_tree" or (algorithm == "auto" and has_few_features):
        return TreeSearch(points, workers)
    quantizer, has_tree_size = fit_quantizer(points), points.n_features <= _MAX_TREE_FEATURES
    if algorithm == "auto" and not quantizer and has_tree_size and _is_large(points):
        return TreeSearch(points, workers)
    return BlockSearch(points, quantizer, workers)
