"""Text labels that never overlap. Their layout is computed at draw time, from the final size."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, FuncFormatter

from .._kernels.jit import Array
from .style import DARK_GRAY

FONT_SIZE = 8.0  # points
LINE_HEIGHT = 0.14  # inches per tick label in a new figure
MAX_TICK_LABELS = 300  # a new figure grows to fit up to this many
_MIN_FONT_SIZE = 5.0
_LEADING = 1.25  # the height of a line, in ems


def _measure_ems(texts: Iterable[str]) -> float:
    """Return the maximum line width in ems, plus 10% for rounding to pixels."""
    lines = sorted((line for text in texts for line in text.split("\n")), key=len)
    lines = lines[-MAX_TICK_LABELS:]
    font, measure = FontProperties(size=1), text_to_path.get_text_width_height_descent
    return 1.1 * max((measure(line, font, False)[0] for line in lines if line), default=0)


def measure_width(texts: Iterable[str]) -> float:
    """Return the maximum width of `texts` at `FONT_SIZE`, in inches."""
    return _measure_ems(texts) * FONT_SIZE / 72


def _get_points_per_unit(ax: Axes) -> Array:
    """Return the number of typographic points per data unit of each axis."""
    spans = np.abs(ax.viewLim.size)
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi / spans


def _get_tick_label(labels: dict[float, str], position: float, _: int | None) -> str:
    return labels.get(position, "")


class _LabelLocator(FixedLocator):
    """A locator that shrinks crowded labels, and omits some at the minimum font size."""

    axis: Any

    def __init__(self, positions: Array, texts: list[str]) -> None:
        super().__init__(positions.tolist())
        self.positions, self.width = positions, _measure_ems(texts) + 0.5
        self.height = _LEADING * (1 + max((text.count("\n") for text in texts), default=0))
        self.auto_size: float | None = FONT_SIZE

    def __call__(self) -> Any:
        is_horizontal, label = isinstance(self.axis, XAxis), self.axis.majorTicks[0].label1
        points = self.positions * _get_points_per_unit(self.axis.axes)[0 if is_horizontal else 1]
        ems = self.width if label.get_rotation() == (0 if is_horizontal else 90) else self.height
        size = label.get_fontsize()
        if size != self.auto_size:
            self.auto_size = None  # keep a font size that the user has set
        else:
            max_size = np.floor(4 * np.diff(points).min(initial=np.inf) / ems) / 4
            self.auto_size = float(np.clip(max_size, _MIN_FONT_SIZE, FONT_SIZE))
            if size != self.auto_size:
                size = self.auto_size
                self.axis.set_tick_params(labelsize=size)
        visible, index = [], 0
        while index < len(points):
            visible.append(index)
            index = max(index + 1, int(points.searchsorted(points[index] + size * ems)))
        return self.positions[visible]


def set_tick_labels(
    axis: Axis, positions: Any, texts: Iterable[str], length: float | None = None
) -> None:
    """Label the ascending `positions` of `axis`, whose expected `length` is in inches."""
    positions, texts = np.asarray(positions, float), list(texts)
    locator = _LabelLocator(positions, texts)
    length = length or axis.axes.bbox.width / axis.axes.figure.dpi
    # The rotation is fixed before drawing, since a layout engine needs the label extents.
    is_vertical = isinstance(axis, XAxis) and len(texts) * locator.width * FONT_SIZE > 72 * length
    axis.set_tick_params(length=0, labelsize=FONT_SIZE, labelrotation=90 * is_vertical)
    axis.set_major_locator(locator)
    labels = dict(zip(positions.tolist(), texts, strict=True))
    axis.set_major_formatter(FuncFormatter(partial(_get_tick_label, labels)))


class _CellText(Text):
    """Text that shrinks to fit a unit cell, and is hidden below the minimum font size."""

    ems: float

    def draw(self, renderer: Any) -> None:
        assert isinstance(self.axes, Axes)
        size = min(FONT_SIZE - 1, *_get_points_per_unit(self.axes) / [self.ems, _LEADING])
        if size >= _MIN_FONT_SIZE:
            self.get_fontproperties().set_size(size)
            super().draw(renderer)


def annotate_cells(ax: Axes, texts: dict[tuple[int, ...], str], is_dark: Array) -> None:
    """Draw `texts`, keyed by (row, column), in the cells of an image."""
    ems = _measure_ems(texts.values()) + 0.2
    for (row, column), text in texts.items():
        color = "white" if is_dark[row, column] else "black"
        cell = _CellText(column, row, text, color=color, ha="center", va="center", in_layout=False)
        cell.ems = ems
        ax.add_artist(cell)


class _LeaderLines(Line2D):
    """Lines to annotations, each of which is moved to the nearest unoccupied position."""

    def __init__(self, annotations: list[Any]) -> None:
        super().__init__([], [], color=DARK_GRAY, linewidth=0.6, marker="o", markersize=2.5)
        self.set(markevery=(0, 3), zorder=2.9)
        self.annotations = annotations

    def draw(self, renderer: Any) -> None:
        assert isinstance(self.axes, Axes)
        bbox, to_pixels, point = self.axes.bbox, self.axes.transData, renderer.points_to_pixels(1)
        anchors = to_pixels.transform([annotation.xy for annotation in self.annotations])
        steps = np.arange(4000)  # along a golden-angle spiral, which covers the plane evenly
        angles = steps * np.pi * (3 - 5**0.5)
        offsets = 4 * np.sqrt(steps)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        centers, half_sizes, path = anchors.copy(), np.full(anchors.shape, point), []
        for index, annotation in enumerate(self.annotations):
            annotation.set_visible(True)
            if not bbox.padded(1).contains(*anchors[index]):
                continue  # Matplotlib omits a label whose point is out of view
            size = Text.get_window_extent(annotation, renderer).size
            half_size = np.divide(size, 2) + 2.5 * point
            positions = anchors[index] + offsets * point
            is_inside = (positions - half_size >= bbox.min) & (positions + half_size <= bbox.max)
            for count in (1, 200, len(steps)):  # most labels fit near their point
                gaps = abs(positions[:count, None] - centers)
                overlaps = (gaps < half_size + half_sizes).all(axis=2)
                overlaps[0, index] = False  # a label may cover its own point, if centered there
                is_free = is_inside[:count].all(axis=1) & ~overlaps.any(axis=1)
                if is_free.any():
                    break
            annotation.set_visible(is_free.any())
            if is_free.any():
                best = is_free.argmax()
                annotation.xyann = tuple(offsets[best])
                centers = np.r_[centers, positions[[best]]]
                half_sizes = np.r_[half_sizes, [half_size]]
                if best:
                    end = to_pixels.inverted().transform(positions[best])
                    path += [annotation.xy, end, (np.nan, np.nan)]
        self.set_data(*np.array(path).reshape(-1, 2).T)
        super().draw(renderer)


def annotate_points(
    ax: Axes, points: Array, texts: Iterable[str], colors: Sequence[Any] | Array | None = None
) -> None:
    """Draw a label at each of `points`, offset where labels would overlap. `colors` adds boxes."""
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": FONT_SIZE}
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.9}
    boxes = [None] * len(points) if colors is None else [box | {"ec": color} for color in colors]
    annotations = [
        ax.annotate(text, tuple(point), (0, 0), "data", "offset points", bbox=bbox, **style)
        for point, text, bbox in zip(points, texts, boxes, strict=True)
    ]
    leaders = _LeaderLines(annotations)
    for artist in (leaders, *annotations):
        artist.set_in_layout(False)
        # Moving a label during a draw must not trigger a redraw of an interactive window.
        artist.stale_callback = None
    ax.add_artist(leaders).stale_callback = None
