"""Axes, colors and text formatting shared by the plots."""

from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb

from .._data.labels import has_noise
from .._kernels.jit import Array

DARK_GRAY = "0.25"
MAX_LABELS = 40  # the clusters or features that a plot labels
_MAX_LABEL_LENGTH = 32
_IRRATIONAL_STEPS = np.array([(5**0.5 - 1) / 2, 2**0.5, 3**0.5])  # in hue, saturation and value


def get_axes(ax: Axes | None, width: float = 0, height: float = 0) -> Axes:
    """Return `ax`, or the Axes of a new figure of at least `width` by `height` inches."""
    if ax is None:
        from matplotlib import pyplot

        size = np.maximum(rcParams["figure.figsize"], (width, height))
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def get_colors(labels: Array) -> Array:
    """Return RGB by label: 9 saturated colors, 9 light ones, then generated hues. -1 is gray."""
    pairs = np.delete(colormaps["tab20"](np.arange(20))[:, :3].reshape(10, 2, 3), 7, axis=0)
    palette = np.concatenate([pairs[:, 0], pairs[:, 1]])
    rgb = palette.take(labels, axis=0, mode="clip")
    is_generated = (labels < 0) | (labels >= len(palette))
    fractions = labels[is_generated, None] * _IRRATIONAL_STEPS % 1
    rgb[is_generated] = hsv_to_rgb([0, 0.45, 0.6] + fractions * [1, 0.45, 0.35])
    rgb[labels == -1] = 0.6
    return rgb


def are_integer_labels(names: Array) -> bool:
    return all(isinstance(x, int | float) and abs(x) < 2**31 and x % 1 == 0 for x in names.tolist())


def get_label_colors(names: Array) -> Array:
    """Return RGB for the sorted labels `names`: by value if all are integers, else by index."""
    return get_colors(names.astype(int) if are_integer_labels(names) else np.arange(len(names)))


def find_largest(sizes: Array, count: int = MAX_LABELS) -> Array:
    """Return the indices of the `count` largest `sizes`, in ascending order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:count])


def format_label(name: Any) -> str:
    """Return `name` as one truncated line, with mathtext escaped."""
    text, half = " ".join(str(name).split()), _MAX_LABEL_LENGTH // 2
    # Truncate the middle, since long names often differ only at one end.
    truncated = text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:half]}…{text[1 - half :]}"
    return truncated.replace("$", r"\$")


def format_clusters(names: Array, labels: Any) -> list[str]:
    """Format `names`, which come from `labels`. The -1 of a fitted result is "noise"."""
    is_noisy = has_noise(labels)
    return ["noise" if is_noisy and name == -1 else format_label(name) for name in names]


def format_number(value: float) -> str:
    """Use a thousands separator only from 10,000, since a four-digit value may be a year."""
    return f"{value:,.12g}" if abs(value) >= 10_000 else f"{value:.12g}"
