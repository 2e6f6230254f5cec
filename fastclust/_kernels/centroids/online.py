"""Competitive learning: each row moves its nearest center toward itself by a learning rate."""

from typing import Any

import numpy as np

from ..jit import Array, kernel
from ..neighbors.distance_bounds import EncodedRows, TileQuantizer, Tiles, encode_rows
from ..neighbors.tile_search import QuantizedCenters, TileWorkspace, label_rows
from ..rows import get_row, get_value


@kernel
def update_centers(
    start: int, stop: int, X: Array, labels: Array, learning_rate: float, centers: Array
) -> None:
    for i in range(start, stop):
        x, center = get_row(X, i), centers[labels[i]]
        for j in range(len(center)):
            center[j] += learning_rate * (get_value(x, j) - center[j])


@kernel
def fit_batches(
    spans: Array,
    rates: Array,
    X: Array,
    quantizer: TileQuantizer,
    centers: QuantizedCenters,
    labels: Array,
    workspace: tuple[TileWorkspace, Tiles, Array, EncodedRows],
) -> None:
    """For each row range in `spans`, assign labels and update the centers at its learning rate."""
    zero: Any = np.int64(0)  # a literal would compile a second specialization of the callee
    for batch, rate in enumerate(rates):
        start, stop = spans[batch, 0], spans[batch, 1]
        label_rows(start, stop, X, quantizer, centers, labels, labels[:0], *workspace)
        update_centers(start, stop, X, labels, rate, centers.exact)
        encode_rows(zero, len(centers.exact), centers.exact, quantizer, centers.quantized)
