"""The margins of a heat map: dendrograms, annotation bars, legends and color bars."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory

from .._core.threads import ThreadExecutor
from .._data.containers import get_frame_columns, is_frame, is_instance, is_missing
from .._data.labels import as_label_vector, as_labels, get_labels
from .._data.matrix import as_numbers
from .._kernels.jit import Array
from .cell_image import CellImage
from .style import (
    are_integer_labels,
    find_largest,
    format_clusters,
    format_label,
    format_number,
    get_colors,
    get_label_colors,
)
from .text_layout import FONT_SIZE, measure_width, set_tick_labels

BAR_WIDTH, TREE_DEPTH, PADDING = 0.14, 0.9, 0.03  # inches
_MAX_CATEGORIES = 20  # in a legend
_COLORMAPS = ("Purples", "Greens", "Oranges", "Blues")


class Annotation(NamedTuple):
    name: str
    values: Array  # floats with NaN for missing, or indices into `categories` with -1
    categories: Array | None
    source: Any = None  # the argument that `categories` came from


def _read_annotation(name: Any, data: Any, argument: str, count: int, index: Any) -> Annotation:
    name, values = format_label(name), as_label_vector(data, argument)
    if len(values) != count:
        raise ValueError(f"{argument} has {len(values):,} entries, but needs {count:,}.")
    is_indexed = index is not None and is_instance(data, "pandas.Series")
    if is_indexed and not data.index.equals(index) and set(data.index) == set(index):
        raise ValueError(f"{argument} has X's names in another order. Reorder it with .loc.")
    is_null = np.zeros(count, bool)
    if values.dtype.kind in "OfMm":
        is_null = np.array([is_missing(item) or item != item for item in values])
    codes, names, _ = as_labels(values[~is_null], argument, ThreadExecutor()).compact()
    kinds = {np.dtype(kind).kind for kind in set(map(type, names.tolist()))}
    dtype = str(getattr(data, "dtype", getattr(data, "type", ""))).lower()
    is_categorical = get_labels(data) is not data or "categor" in dtype or "dictionary" in dtype
    is_continuous = kinds <= set("iuf") and ("f" in kinds or len(names) > _MAX_CATEGORIES)
    if is_continuous and not is_categorical and values.dtype.kind not in "Mm":
        return Annotation(name, as_numbers(values, argument).astype(float), None)
    all_codes = np.full(count, -1)
    all_codes[~is_null] = codes
    return Annotation(name, all_codes, names, data)


def read_annotations(data: Any, argument: str, count: int, index: Any) -> list[Annotation]:
    """Read a table, a mapping of names to vectors, or a vector. `index` is the pandas index."""
    if data is None:
        return []
    if is_frame(data):
        pairs = list(zip(*get_frame_columns(data), strict=True))
    elif isinstance(data, Mapping):
        pairs = list(data.items())
    else:
        name = "cluster" if get_labels(data) is not data else getattr(data, "name", None)
        return [_read_annotation(name or "", data, argument, count, index)]
    return [_read_annotation(name, v, f"{argument}[{name!r}]", count, index) for name, v in pairs]


class MarginLayout:
    """Inset axes around `ax`, sized in inches so that a layout engine can reserve space."""

    def __init__(self, ax: Axes, annotations: list[Annotation]) -> None:
        self.ax = ax
        self.left = self.top = 0.0
        self._legends: list[tuple[str, ScalarMappable | Legend, str]] = []
        # String categories take colors that integer labels and earlier bars do not use.
        categories = (bar.categories for bar in annotations if bar.categories is not None)
        integer_labels = (names for names in categories if len(names) and are_integer_labels(names))
        self._n_colors = max([0, *(int(names.max()) + 1 for names in integer_labels)])
        self._colormaps = itertools.cycle(_COLORMAPS)

    def _get_inch_transform(self, x: float, y: float) -> Transform:
        axes_transform: Any = self.ax.transAxes
        return self.ax.figure.dpi_scale_trans + ScaledTranslation(x, y, axes_transform)

    def add_strip(self, is_for_rows: bool, depth: float) -> Axes:
        """Add an Axes to the left of the existing strips, or above them."""
        corner, axes_transform = self._get_inch_transform(0, 1), self.ax.transAxes
        if is_for_rows:
            self.left += PADDING + depth
            bounds = -self.left, 0.0, depth, 1.0
            transform = blended_transform_factory(corner, axes_transform)
        else:
            bounds = 0, self.top + PADDING, 1, depth
            transform = blended_transform_factory(axes_transform, corner)
            self.top += PADDING + depth
        strip = self.ax.inset_axes(bounds, transform=transform, xticks=[], yticks=[])
        strip.spines[:].set_visible(False)
        return strip

    def add_colorbar(self, name: str, image: ScalarMappable, extend: str = "neither") -> None:
        self._legends.append((name, image, extend))

    def add_bar(self, is_for_rows: bool, annotation: Annotation, order: Array) -> None:
        name, values, categories, _ = annotation
        strip = self.add_strip(is_for_rows, BAR_WIDTH)
        values = values[order].reshape((-1, 1) if is_for_rows else (1, -1))
        if categories is None:
            norm = Normalize(np.nanmin(values), np.nanmax(values))
            cmap = next(self._colormaps)
            strip.set_facecolor("0.75")
            self.add_colorbar(name, CellImage(strip, values, cmap=cmap, norm=norm))
        else:
            colors = get_label_colors(categories)
            if not are_integer_labels(categories):
                colors = get_colors(self._n_colors + np.arange(len(categories)))
                self._n_colors += len(categories)
            colors = np.r_[colors, [[1, 1, 1]]]
            # A pixel shows one of its rows, since a mean of colors would be in no legend.
            extent = (0, values.shape[1], len(values), 0)
            pixels = (255 * colors).round().astype(np.uint8)[values]
            strip.imshow(pixels, aspect="auto", interpolation="none", extent=extent, origin="upper")
            self._legends.append((name, self._build_legend(annotation, colors), ""))
        if is_for_rows:
            strip.set_xticks([0.5], [name], rotation=90, fontsize=FONT_SIZE)
            strip.tick_params(length=0)
        else:
            strip.yaxis.tick_right()
            set_tick_labels(strip.yaxis, [0.5], [name])

    def _build_legend(self, annotation: Annotation, colors: Array) -> Legend:
        name, values, categories, source = annotation
        assert categories is not None
        shown = find_largest(np.bincount(values[values >= 0]), _MAX_CATEGORIES)
        texts = format_clusters(categories[shown], source)
        entries = [(Patch(color=colors[i]), text) for i, text in zip(shown, texts, strict=True)]
        if n_hidden := len(categories) - len(shown):
            entries.append((Patch(visible=False), f"{n_hidden:,} more"))
        if (values < 0).any():
            entries.append((Patch(facecolor="white", edgecolor="0.6"), "missing"))
        return Legend(
            self.ax,
            [patch for patch, _ in entries],
            [label for _, label in entries],
            title=name,
            loc="upper left",
            alignment="left",
            frameon=False,
            fontsize=FONT_SIZE,
            title_fontsize=FONT_SIZE,
            borderpad=0,
            borderaxespad=0,
            handlelength=1,
            handletextpad=0.5,
            labelspacing=0.25,
        )

    def draw_legends(self, start: float, height: float) -> float:
        """Stack legends and color bars from `start` inches right of `ax`. Return the right edge."""
        corner, x, y, end = self._get_inch_transform(1, 1), start, 0.0, start
        for name, legend, extend in self._legends:
            if isinstance(legend, Legend):
                self.ax.add_artist(legend).set_clip_on(False)
                width, depth = np.divide(legend.get_window_extent().size, self.ax.figure.dpi)
            else:
                width, depth = measure_width([name]), 1.15
            if y and y + depth > height:
                x, y = end + 0.15, 0
            if isinstance(legend, Legend):
                legend.set_bbox_to_anchor((x, -y), corner)
            else:
                bar = self.ax.inset_axes((x, -y - depth, BAR_WIDTH, depth - 0.22), transform=corner)
                formatter = FuncFormatter(lambda value, _: format_number(value))
                colorbar = self.ax.figure.colorbar(legend, bar, extend=extend, format=formatter)
                colorbar.ax.tick_params(labelsize=FONT_SIZE, length=2)
                colorbar.ax.spines[:].set_linewidth(0.4)
                tick_labels = (label.get_text() for label in bar.get_yticklabels())
                width = max(width, BAR_WIDTH + 0.1 + measure_width(tick_labels))
                title_style = {"va": "top", "fontsize": FONT_SIZE, "transform": corner}
                self.ax.text(x, -y, name, None, **title_style)
            y, end = y + depth + 0.2, max(end, x + width)
        return end
