"""Drawing a dendrogram. Matplotlib is imported on first use."""

from importlib import import_module
from typing import Any

import numpy as np

from ..._kernels.jit import Array

LEAF_WIDTH = 10.0
_HEIGHT_MARGIN = 1.05
_LINE_HEIGHT, _CHAR_WIDTH = 1.3, 0.75  # in font sizes


def get_leaf_position(index: Any) -> Any:
    return (index + 0.5) * LEAF_WIDTH


def _import_matplotlib(module: str) -> Any:
    try:
        return import_module(f"matplotlib.{module}")
    except ImportError as error:
        raise ImportError(
            "Drawing a dendrogram needs Matplotlib. Install it, or pass no_plot=True."
        ) from error


def draw_dendrogram(
    ax: Any,
    layout: dict[str, Any],
    max_height: float,
    markers: Array | None,
    orientation: str,
    no_labels: bool,
    font_size: float | None,
    rotation: float | None,
) -> None:
    """Draw the links of a layout, its labels, and `markers` at (position, height)."""
    if ax is None:
        ax = _import_matplotlib("pyplot").gca()
    is_vertical, n_leaves = orientation in ("top", "bottom"), len(layout["ivl"])
    axes_order = slice(None, None, 1 if is_vertical else -1)
    links = np.stack([layout["icoord"], layout["dcoord"]][axes_order], axis=-1)
    collection = _import_matplotlib("collections").LineCollection
    ax.add_collection(collection(links, colors=layout["color_list"]))
    if markers is not None:
        ax.scatter(*markers.T[axes_order], s=12, color="black", alpha=0.5)

    heights = (0, _HEIGHT_MARGIN * max_height or 1)
    limits = (0, n_leaves * LEAF_WIDTH), heights[:: 1 if orientation in ("top", "right") else -1]
    ax.set(**dict(zip(("xlim", "ylim"), limits[axes_order], strict=True)))

    axis = ax.xaxis if is_vertical else ax.yaxis
    opposite = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}
    axis.set_ticks_position(opposite[orientation])
    axis.set_tick_params(length=0)
    if no_labels:
        axis.set_ticks([])
        return
    # As in SciPy every leaf keeps its label, so crowded labels can only rotate and shrink.
    spacing = ax.bbox.size[0 if is_vertical else 1] * 72 / ax.figure.dpi / n_leaves  # in points
    if font_size is None:
        font_size = float(np.clip(spacing / _LINE_HEIGHT, 1, 10))
    if rotation is None:
        n_characters = max(len(str(label)) for label in layout["ivl"])
        rotation = 90 if is_vertical and n_characters * font_size * _CHAR_WIDTH > spacing else 0
    positions = get_leaf_position(np.arange(n_leaves))
    axis.set_ticks(
        positions, layout["ivl"], fontsize=font_size, rotation=rotation, parse_math=False
    )
