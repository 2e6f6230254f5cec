"""A dendrogram of any size."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from .._core.arguments import as_cluster_count, as_non_negative, check_choice
from .._core.docstrings import fill_docstring
from .._kernels.data.factorize import factorize_rows
from .._kernels.jit import Array
from ..hierarchy import Tree, as_leaf_labels, as_tree, resolve_cuts
from .style import DARK_GRAY, MAX_LABELS, find_largest, format_label, get_axes, get_colors
from .text_layout import (
    LINE_HEIGHT,
    MAX_TICK_LABELS,
    annotate_points,
    measure_width,
    set_tick_labels,
)

_COLLAPSE_RATIO = 100  # a branch with at most n / _COLLAPSE_RATIO leaves is drawn as a wedge
_GRID_SIZE = 1500  # shapes that agree on a grid this fine are drawn once
_MAX_DEFAULT_LABELS = 60  # leaves that are labeled when `labels` is None


class TreeCut(NamedTuple):
    is_applied: Array  # whether each merge is below the cut
    level: float | None  # the height of the cut line, or None without a cut


def compute_cut(tree: Tree, n_clusters: int | None, height: float | None) -> TreeCut:
    is_applied = np.zeros(len(tree.heights), bool)
    if n_clusters is None and height is None:
        return TreeCut(is_applied, None)
    n_clusters = None if n_clusters is None else as_cluster_count(n_clusters, tree.n_leaves)
    height = None if height is None else as_non_negative(height, "height")
    order, (n_merges,) = resolve_cuts(tree, n_clusters, height)
    is_applied[order[:n_merges]] = True
    if height is not None:
        return TreeCut(is_applied, height)
    lower = tree.heights.max(where=is_applied, initial=0)
    upper = tree.heights.min(where=~is_applied, initial=1.1 * tree.heights.max())
    return TreeCut(is_applied, (lower + upper) / 2)


def _deduplicate_shapes(
    extent: Array, is_vertical: bool, *corners: tuple[Array, Array]
) -> tuple[list[Array], Array]:
    """Return the shapes with these `corners` that differ on the grid, and their indices."""
    shapes: Array = np.array(corners).transpose(2, 0, 1)
    cells = (shapes / extent * _GRID_SIZE).round().reshape(len(shapes), -1).astype(np.int16)
    unique = factorize_rows(cells)[1]
    return list(shapes[unique, :, :: 1 if is_vertical else -1]), unique


def draw_branches(
    ax: Axes, tree: Tree, tree_cut: TreeCut, orientation: str, show_labels: bool
) -> Array:
    """Draw `tree` with leaf i in [i, i + 1], and return the root of each cluster, by label."""
    tree.check_finite_heights()
    n, sizes = tree.n_leaves, tree.sizes
    xs, ys = tree.starts + sizes / 2, np.r_[np.zeros(n), tree.heights]
    parents = np.full(len(sizes), len(sizes) - 1)
    parents[tree.children] = np.arange(n, len(sizes))[:, None]

    is_in_cluster = np.r_[np.ones(n, bool), tree_cut.is_applied]
    roots = np.flatnonzero(is_in_cluster & (~is_in_cluster[parents] | (sizes == n)))
    roots = roots[tree.starts[roots].argsort()]
    edges = tree.starts[roots]
    cluster_ids = np.minimum.reduceat(tree.leaves, edges).argsort().argsort()  # by first appearance

    def get_node_colors(nodes: Array, is_colored: Array) -> Array:
        labels = cluster_ids[edges.searchsorted(tree.starts[nodes], "right") - 1]
        default_color = to_rgb(DARK_GRAY if n <= _COLLAPSE_RATIO else "0.4")
        is_colored = is_colored & (tree_cut.level is not None)
        return np.where(is_colored[:, None], get_colors(labels), default_color)

    is_vertical = orientation in ("top", "bottom")
    extent = np.array([n, 1.05 * max(ys.max(), tree_cut.level or 0) or 1])
    is_expanded = sizes > (1 if show_labels and n <= _GRID_SIZE else n / _COLLAPSE_RATIO)
    if len(roots) <= MAX_LABELS:
        is_expanded |= ~is_in_cluster  # so that each numbered cluster has a branch of its own
    shown = np.flatnonzero(is_expanded[parents[:-1]])
    parent = parents[shown]
    corners = (xs[shown], ys[shown]), (xs[shown], ys[parent]), (xs[parent], ys[parent])
    elbows, unique = _deduplicate_shapes(extent, is_vertical, *corners)
    colors = get_node_colors(shown[unique], is_in_cluster[parent[unique]])
    linewidth = 1.3 if n <= _COLLAPSE_RATIO else 0.8
    ax.add_collection(LineCollection(elbows, colors=colors, linewidths=linewidth))
    if len(collapsed := shown[~is_expanded[shown] & (shown >= n)]):
        left, base = tree.starts[collapsed], np.zeros(len(collapsed))
        corners = (left, base), (xs[collapsed], ys[collapsed]), (left + sizes[collapsed], base)
        wedges, unique = _deduplicate_shapes(extent, is_vertical, *corners)
        fills = get_node_colors(collapsed[unique], is_in_cluster[collapsed[unique]])
        ax.add_collection(PolyCollection(wedges, color=fills, linewidths=0.3, alpha=0.6))
    heights = (0, extent[1]) if orientation in ("top", "right") else (extent[1], 0)
    ax.set(xlim=(0, n) if is_vertical else heights, ylim=heights if is_vertical else (n, 0))
    return roots[cluster_ids.argsort()]


@fill_docstring
def dendrogram(
    Z: ArrayLike,
    n_clusters: int | None = None,
    *,
    height: float | None = None,
    labels: Iterable[Any] | None = None,
    show_labels: bool | None = None,
    orientation: str = "top",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree of any size, and color and number the clusters of a cut.

    Parameters
    ----------
    {Z}
    n_clusters : int, optional
        Cut into this many clusters, as `cut_tree` does.
    height : float, optional
        Or keep the merges below this height, as `cut_tree` does.
    labels : iterable of length n, optional
        A label for each leaf. The default is its row index.
    show_labels : bool, optional
        Whether to label the leaves. By default up to 300 are labeled if `labels` is given, and
        otherwise up to 60. A new figure grows to fit 300 labels.
    orientation : {"top", "left", "right", "bottom"}, default "top"
        The side of the root. With "left" or "right" the leaves run downward, and labels are level.
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.hierarchy.linkage : The whole tree, as a linkage matrix.
    fastclust.plot.heatmap : Draw a table with its trees.

    Notes
    -----
    Branches that are too narrow to see are collapsed into wedges, so a million leaves take seconds.
    Clusters have the labels that `cut_tree` and `agglomerate` give, which determine their colors.
    The 40 largest are numbered where they meet the cut.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = dendrogram([[0, 2, 1.0, 2], [1, 3, 5.0, 3]], 2, ax=Figure().subplots())
    >>> ax.get_ylabel()
    'height'
    """
    check_choice(orientation, "orientation", ("top", "left", "right", "bottom"))
    tree = as_tree(Z)
    n, tree_cut = tree.n_leaves, compute_cut(tree, n_clusters, height)
    is_vertical = orientation in ("top", "bottom")
    names = np.arange(n) if labels is None else as_leaf_labels(labels, n)
    if show_labels is None:
        show_labels = n <= (_MAX_DEFAULT_LABELS if labels is None else MAX_TICK_LABELS)
    texts = [format_label(name) for name in names[tree.leaves]] if show_labels else []
    step = 1 if is_vertical else -1
    size = 1 + LINE_HEIGHT * min(len(texts), MAX_TICK_LABELS), 3.5 + measure_width(texts)
    is_new, ax = ax is None, get_axes(ax, *size[::step])
    clusters = draw_branches(ax, tree, tree_cut, orientation, show_labels)

    if tree_cut.level is not None:
        title = f"cut into {len(clusters):,} cluster{'s' * (len(clusters) > 1)}"
        draw_line = ax.axhline if is_vertical else ax.axvline
        line = draw_line(tree_cut.level, color=DARK_GRAY, linestyle="--", linewidth=1, label=title)
        # The legend must not overlap labels along the top.
        loc: Any = "upper right" if orientation == "bottom" else "lower right"
        anchor = 1, 0 if orientation == "bottom" else 1
        ax.legend(handles=[line], loc=loc, bbox_to_anchor=anchor, frameon=False, borderpad=0)
        cluster_ids = find_largest(tree.sizes[clusters])
        positions = (tree.starts + tree.sizes / 2)[clusters[cluster_ids]]
        points = np.c_[positions, np.full(len(positions), tree_cut.level)][:, ::step]
        annotate_points(ax, points, map(str, cluster_ids), get_colors(cluster_ids))
    leaf_axis, height_axis = (ax.xaxis, ax.yaxis)[::step]
    height_axis.set_label_text("height")
    if orientation in ("left", "bottom"):
        side: Any = "right" if orientation == "left" else "top"
        leaf_axis.set_ticks_position(side)
        leaf_axis.set_label_position(side)
        if is_new:
            ax.spines[side].set_visible(True)
            ax.spines[orientation].set_visible(False)
    if show_labels:
        set_tick_labels(leaf_axis, np.arange(n) + 0.5, texts)
    else:
        leaf_axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        leaf_axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        leaf_axis.set_label_text("leaves")
    return ax
