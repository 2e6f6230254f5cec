"""Algorithms that label each row with its nearest center. They differ only in time and memory."""

from ..._data.dataset import LocalDataset
from ..._data.dense import DenseDataset
from ...neighbors.brute import estimate_row_cost
from ...neighbors.index import choose_labeler, should_quantize_dataset
from ...neighbors.tile_quantizer import label_by_tiles
from .base import Assigner
from .elkan import ElkanAssigner
from .hamerly import HamerlyAssigner
from .quantized import QuantizedAssigner
from .stateless import ManhattanAssigner, StatelessAssigner

__all__ = [
    "NO_BOUNDS",
    "Assigner",
    "ElkanAssigner",
    "ManhattanAssigner",
    "create_euclidean_assigner",
]

NO_BOUNDS = "no_bounds"  # the algorithm of a run that is too short to amortize bounds


def create_euclidean_assigner(data: LocalDataset, n_clusters: int, algorithm: str) -> Assigner:
    """Return the assigner for "lloyd" or "elkan", or the fastest one for "auto" or `NO_BOUNDS`."""
    if not isinstance(data, DenseDataset):
        return StatelessAssigner(data, choose_labeler(data, n_clusters))
    if algorithm == "lloyd":
        return StatelessAssigner(data, label_by_tiles)
    if algorithm == "elkan":
        return ElkanAssigner(data, n_clusters)
    if should_quantize_dataset(data, n_clusters):
        return QuantizedAssigner(data, is_short_run=algorithm == NO_BOUNDS)
    if algorithm == NO_BOUNDS:
        return StatelessAssigner(data, choose_labeler(data, n_clusters))
    # Exact distances beat encoding the rows if there are very few centers. On small input they
    # also avoid Elkan's setup, which would add up to half to the time of a fit.
    has_few_centers = n_clusters <= (2 if data.n_features > 16 else 1)
    is_small = data.n * estimate_row_cost(data, n_clusters) < 30e3 + 200 * data.n_features
    return HamerlyAssigner(data) if has_few_centers or is_small else ElkanAssigner(data, n_clusters)
