"""Plots of the result of `stability`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._core.docstrings import fill_docstring
from ..selection import THRESHOLDS, VERDICTS, Curve, Stability
from .style import DARK_GRAY, format_label, get_axes, get_label_colors
from .text_layout import LINE_HEIGHT, MAX_TICK_LABELS, set_tick_labels


def _draw_clusters(study: Stability, ax: Axes) -> None:
    table = study._get_cluster_columns()
    positions = np.arange(len(study.clusters))
    ax.barh(positions, table["stability"], 0.7, color=get_label_colors(study.clusters))
    low, high = np.quantile(study.overlaps, [0.1, 0.9], axis=0)
    ax.hlines(positions, low, high, colors=DARK_GRAY, linewidth=1)
    for threshold in THRESHOLDS:
        ax.axvline(threshold, color=DARK_GRAY, linestyle=":", linewidth=1)
    edges = np.array([0, *THRESHOLDS, 1])
    for midpoint, rating in zip((edges[1:] + edges[:-1]) / 2, VERDICTS, strict=True):
        transform = ax.get_xaxis_transform()
        ax.text(midpoint, 1.01, rating, transform=transform, ha="center", va="bottom", size="small")
    names = map("{} ({:,})".format, map(format_label, study.clusters), table["size"], strict=True)
    set_tick_labels(ax.yaxis, positions, names)
    ax.set(xlim=(0, 1), ylim=(len(positions) - 0.5, -0.5), ylabel="cluster (rows)")
    ax.set_xlabel("Jaccard overlap with the best match: mean, and middle 80% of runs")


def _draw_results(study: Stability, ax: Axes) -> None:
    n = len(study.medoid)
    medoid_index = (study.results == study.medoid).all(axis=1).argmax()
    differences = study.distances[medoid_index] / max(1, n * (n - 1))
    ax.hist(differences, 25, range=(0, differences.max() or 1), weights=study.counts, rwidth=0.9)
    ax.set(xlabel="difference K from the most central result", ylabel="restarts")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_curves(study: Stability, start_curve: Curve, uniform_curve: Curve, ax: Axes) -> None:
    n_pairs = max(1, len(study.medoid) * (len(study.medoid) - 1))
    for curve, name, style in [
        (uniform_curve, "between any two starts", "-"),
        (start_curve, "from the given start", "--"),
    ]:
        delta, epsilon = curve.delta / n_pairs, curve.epsilon / n_pairs
        ax.step(delta, epsilon, style, where="post", label=name, linewidth=2, clip_on=False)
    bound = "" if study.exhaustive else " (a lower bound)"
    ax.set(xlim=(0, None), ylim=(0, 1.1 * study.diameter / n_pairs or 1))
    ax.set(xlabel="δ: difference K between starts", ylabel=f"ε: largest K between results{bound}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")


@fill_docstring
def stability(study: Stability, *, ax: Axes | None = None) -> Axes:
    """Draw the result of a stability analysis. The type of plot depends on `study.over`.

    Over resamples, each cluster's stability is a bar. Over restarts, a histogram shows how far the
    runs end from the medoid. Over starts, the curves ε(δ) show how far apart results can be when
    starts are within δ.

    Parameters
    ----------
    study : Stability
        The result of `fastclust.stability`.
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.stability : Whether other samples give the same clusters.

    Examples
    --------
    >>> import fastclust as fc
    >>> from matplotlib.figure import Figure
    >>> study = fc.stability([[0], [1], [10], [11]], 2, over="starts", rng=0)
    >>> len(stability(study, ax=Figure().subplots()).lines)
    2
    """
    if study.over == "resamples":
        ax = get_axes(ax, height=1 + LINE_HEIGHT * min(len(study.clusters), MAX_TICK_LABELS))
        _draw_clusters(study, ax)
        return ax
    ax = get_axes(ax)
    if study.curve and study.uniform_curve:
        _draw_curves(study, study.curve, study.uniform_curve, ax)
    else:
        _draw_results(study, ax)
    return ax
