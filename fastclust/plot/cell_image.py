"""An image of a table that may have more rows or columns than there are pixels."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from .._kernels.jit import Array


def _downsample(values: Array, shape: tuple[int, ...]) -> Array:
    """Return the means of nearly equal blocks of `values`, ignoring NaN."""
    is_observed = ~np.isnan(values)
    sums, counts = np.where(is_observed, values, 0), is_observed
    for axis, n_blocks in enumerate(shape):
        starts = np.arange(n_blocks) * values.shape[axis] // n_blocks
        sums, counts = (np.add.reduceat(part, starts, axis, float) for part in (sums, counts))
    return np.divide(sums, counts, out=np.full(shape, np.nan), where=counts > 0)


class CellImage(AxesImage):
    """Cell (i, j) is the unit square at x = j, y = i. Each pixel is the mean of its cells."""

    def __init__(self, ax: Axes, values: Array, **style: Any) -> None:
        n_rows, n_columns = values.shape
        super().__init__(ax, interpolation="none", extent=(0, n_columns, n_rows, 0), **style)
        self.origin, self.values = "upper", values
        self._update_data(np.array([1000, 1000]))
        ax.add_image(self)
        self.set_clip_path(ax.patch)
        ax.set(xlim=(0, n_columns), ylim=(n_rows, 0))

    def _update_data(self, pixels: Array) -> None:
        shape = tuple(np.clip(pixels, 1, self.values.shape).astype(int))
        if shape != np.shape(self.get_array()):  # type: ignore[arg-type]
            self.set_data(_downsample(self.values, shape))

    def draw(self, renderer: Any) -> None:
        size = np.abs(self.get_window_extent().size)[::-1]
        self._update_data(size * renderer.get_image_magnification())
        super().draw(renderer)
