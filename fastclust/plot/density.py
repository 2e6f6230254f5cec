"""The k-distance plot for DBSCAN, and the condensed tree of HDBSCAN."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from .._core.arguments import as_non_negative
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.blocks import split_into_blocks
from .._data.feature_weights import FeatureWeights
from .._distances import MetricLike, as_metric
from .._input import InputSpec
from .._kernels.jit import Array
from ..density import HDBSCANResult, sample_k_distances
from ..neighbors.model import SearchInput
from .style import DARK_GRAY, find_largest, format_number, get_axes, get_colors
from .text_layout import annotate_points

_MAX_LINEAR_RATIO = 10  # of the maximum distance to the median
_MAX_LOG_RATIO = 1e6  # of the maximum distance to the lowest one on a logarithmic axis
_MAX_BRANCHES = 10_000
_MAX_LABELS = 25
_SPACING = 1.4  # the width of the x-axis over that of the root, so that branches do not touch
_N_STEPS = 48  # in the outline of a branch


def _set_distance_axis(ax: Axes, distances: Array, spec: InputSpec, title: str) -> None:
    """Label the y-axis, and make it logarithmic if a few `distances` would flatten the rest."""
    positive = distances[distances > 0]
    if len(positive) and positive.max() > _MAX_LINEAR_RATIO * np.median(positive):
        threshold = max(positive.min(), positive.max() / _MAX_LOG_RATIO)
        if distances.min() < threshold:  # a linear segment reaches 0
            ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(threshold)), linscale=0.3)
        else:
            ax.set_yscale("log")
    ax.set_ylabel(title + ", in radians" * spec.metric.is_geographic)


@fill_docstring
def k_distances(
    X: ArrayLike,
    min_samples: float = 5,
    *,
    eps: float | None = None,
    metric: MetricLike = "euclidean",
    metric_params: Mapping[str, Any] | None = None,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    sample_size: int = 10_000,
    rng: Any = 0,
    n_threads: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows' k-distances in ascending order, to choose the `eps` of `dbscan`.

    A row's k-distance is the smallest `eps` at which it is a core row. Rows in clusters form the
    flat part of the curve and noise forms the steep part, so try an `eps` between them [1]_.

    Parameters
    ----------
    {search_rows}
    min_samples : float, default 5
        As for `fastclust.dbscan`: a number of rows or a total weight, with the row itself.
    eps : float, optional
        A radius to mark, with the percentage of the rows that it makes core rows.
    {search_metric}
        With "precomputed", `X` is a square matrix of distances.
    {metric_params}
    {scale}
    {feature_weights}
    {allow_missing}
    {sample_weight}
        It counts toward `min_samples`. On the x-axis, each row counts once.
    sample_size : int, default 10000
        The maximum number of rows to draw. Their neighbors are found among all rows.
    rng : int or numpy.random.Generator, default 0
        The seed or generator for the sample.
    {n_threads}
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.dbscan : Dense regions at one radius.

    Notes
    -----
    The y-axis is logarithmic if the largest distance is over 10 times the median.

    References
    ----------
    .. [1] Ester, Kriegel, Sander and Xu (1996), "A density-based algorithm for discovering clusters
       in large spatial databases with noise".

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = k_distances([[0], [1], [3], [9]], 2, ax=Figure().subplots())
    >>> ax.lines[0].get_ydata().tolist()
    [1.0, 1.0, 2.0, 6.0]
    """
    eps = None if eps is None else as_non_negative(eps, "eps")
    spec = InputSpec(
        as_metric(metric, metric_params), scale, allow_missing, feature_weights=feature_weights
    )
    workers = ThreadExecutor(n_threads)
    rows = SearchInput.from_arguments(X, spec, workers, sample_weight)
    distances = sample_k_distances(rows, min_samples, sample_size, rng, workers)
    ax, count = get_axes(ax), len(distances)
    noun = "{} rows" if sample_weight is None else "a weight of {}"
    title = f"radius that holds {noun.format(format_number(min_samples))}"
    _set_distance_axis(ax, distances, spec, title)
    color, marker = get_colors(np.zeros(1, int))[0], "." if count <= 100 else ""
    ax.plot(np.arange(1, count + 1) / count, distances, color=color, marker=marker)
    if eps is not None:
        label = f"eps = {eps:.3g}: {np.mean(distances <= eps):.1%} are core rows"
        line = ax.axhline(eps, color=DARK_GRAY, linestyle="--", linewidth=1, label=label)
        ax.legend(handles=[line], loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    if ax.get_yscale() != "log":
        ax.set_ylim(bottom=0)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(color="0.92")
    suffix = f" (a sample of {count:,} of {rows.points.n:,})" * (count < rows.points.n)
    ax.set(xlim=(0, 1.01), xlabel=f"rows, sorted by that radius{suffix}")
    return ax


def _lay_out_branches(parents: Array, sizes: Array, labels: Array) -> tuple[Array, Array]:
    """Return each branch's center on the x-axis, and the label of its selected ancestor or itself.

    Children share their parent's interval in proportion to `sizes`. Parents follow their children.
    """
    totals = np.bincount(parents[:-1], sizes[:-1], len(sizes))
    starts, widths, owners = np.zeros(len(sizes)), _SPACING * sizes, labels.copy()
    cursors = starts.copy()
    for child in range(len(sizes) - 2, -1, -1):
        parent = parents[child]
        widths[child] = widths[parent] * sizes[child] / totals[parent]
        starts[child] = cursors[child] = cursors[parent]
        cursors[parent] += widths[child]
        owners[child] = max(owners[child], owners[parent])
    return starts + widths / 2, owners


def _compute_outlines(
    ax: Axes, result: HDBSCANResult, shown: Array, tops: Array, centers: Array
) -> Array:
    """Return a polygon for each cluster in `shown`, whose width is its size at each distance."""
    tree, weights, transform = result._tree, result._hierarchy.weights, ax.yaxis.get_transform()
    clusters = tree.clusters[shown]
    highs = transform.transform(tops)
    spans = highs - transform.transform(clusters["split_height"])
    indices = np.full(len(tree.clusters), -1)
    indices[shown] = np.arange(len(shown))
    losses = np.zeros(len(shown) * (_N_STEPS + 1))
    for block in split_into_blocks(len(weights), 1):
        branches = indices[tree.exit_clusters[block]]
        is_shown = branches >= 0
        branches = branches[is_shown]
        depths = highs[branches] - transform.transform(tree.exit_heights[block][is_shown])
        steps = (_N_STEPS * depths / np.where(spans > 0, spans, 1)[branches]).round()
        cells = branches * (_N_STEPS + 1) + steps.clip(0, _N_STEPS).astype(int)
        losses += np.bincount(cells, weights[block][is_shown], len(losses))
    sizes = clusters["weight"][:, None] - losses.reshape(len(shown), -1).cumsum(axis=1)[:, :-1]
    levels = highs[:, None] - spans[:, None] * np.linspace(0, 1, _N_STEPS + 1)
    y = transform.inverted().transform(levels.ravel()).reshape(levels.shape)
    x, y = sizes.repeat(2, axis=1) / 2, y.repeat(2, axis=1)[:, 1:-1]
    return np.stack([centers[:, None] + np.c_[-x, x[:, ::-1]], np.c_[y, y[:, ::-1]]], axis=2)


@fill_docstring
def condensed_tree(result: HDBSCANResult, *, ax: Axes | None = None) -> Axes:
    """Draw the hierarchy of `hdbscan`, with the selected clusters in color.

    Each branch is a cluster, and its width is its number of rows, or its weight. As the distance
    falls, a branch loses rows to noise, and then splits or ends. Long branches are well separated.

    Parameters
    ----------
    result : HDBSCANResult
        The result of `fastclust.hdbscan`.
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.hdbscan : Dense regions at any radius.

    Notes
    -----
    Branches below a selected cluster have a lighter shade of its color, and the others are gray.
    The 25 largest selected clusters are labeled, and the 10,000 largest branches are drawn.

    Examples
    --------
    >>> import fastclust as fc
    >>> from matplotlib.figure import Figure
    >>> result = fc.hdbscan([[0], [1], [2], [20], [21], [22]], 3)
    >>> condensed_tree(result, ax=Figure().subplots()).get_title()
    '2 selected clusters, in color'
    """
    if not isinstance(result, HDBSCANResult):
        raise TypeError(
            f"result is a {type(result).__name__} with no condensed tree. Give the result of "
            "fastclust.hdbscan."
        )
    tree = result.condensed_tree
    shown = find_largest(tree["size"], _MAX_BRANCHES)  # which includes their ancestors
    branches = tree[shown]
    parents, labels = shown.searchsorted(branches["parent"]), branches["label"]
    tops, bottoms = branches["birth_distance"].copy(), branches["split_distance"]
    tops[-1] = 1.1 * max(result._tree.exit_heights.max(), bottoms[-1]) or 1
    ax = get_axes(ax, width=8 if result.n_clusters > _MAX_LABELS else 0)
    _set_distance_axis(ax, np.r_[tops[-1], bottoms], result._spec, "distance")

    centers, owners = _lay_out_branches(parents, branches["size"], labels)
    colors, is_descendant = get_colors(owners), labels < 0
    colors[is_descendant] = 0.45 + 0.55 * colors[is_descendant]
    outlines = _compute_outlines(ax, result, shown, tops, centers)
    # The edge shows a branch that is thinner than a pixel.
    ax.add_collection(PolyCollection(list(outlines), color=colors, linewidths=0.5))
    links = np.stack([np.c_[centers, tops], np.c_[centers[parents], tops]], axis=1)[:-1]
    ax.add_collection(LineCollection(list(links), colors=colors[parents[:-1]], linewidths=0.6))
    ax.autoscale_view()
    if ax.get_yscale() != "log":
        ax.set_ylim(bottom=0)

    selected = np.flatnonzero(labels >= 0)
    labeled = selected[find_largest(branches["size"][selected], _MAX_LABELS)]
    if len(labeled):
        anchors = np.c_[centers[labeled], outlines[labeled, _N_STEPS, 1]]
        annotate_points(ax, anchors, map(str, labels[labeled]), colors[labeled])
    title = f"{result.n_clusters:,} selected cluster{'s' * (result.n_clusters != 1)}, in color"
    title += f" (the {len(labeled)} largest are labeled)" * (len(labeled) < result.n_clusters)
    ax.set_title(title if result.n_clusters else "no cluster is selected", fontsize="medium")
    suffix = f" (the {len(shown):,} largest of {len(tree):,} branches)" * (len(shown) < len(tree))
    ax.set_xlabel(("weight" if result._hierarchy.is_weighted else "rows") + suffix)
    return ax
