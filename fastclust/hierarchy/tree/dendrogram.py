"""The layout of a dendrogram."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arguments import check_choice
from ..._core.docstrings import fill_docstring
from ..._kernels.jit import Array
from .drawing import LEAF_WIDTH, draw_dendrogram, get_leaf_position
from .structure import Tree, as_leaf_labels, as_merge_table, as_tree

_DEFAULT_PALETTE = tuple(f"C{i}" for i in range(1, 10))
_palette = list(_DEFAULT_PALETTE)
_LEAF, _OPEN, _BETWEEN, _CLOSE = range(4)


def set_link_color_palette(palette: Sequence[str] | None) -> None:
    """Set the colors that `dendrogram` gives to clusters in turn.

    Parameters
    ----------
    palette : list or tuple of str, or None
        Matplotlib colors. None restores the default.

    Notes
    -----
    The setting holds for the whole process.

    Examples
    --------
    >>> set_link_color_palette(["red", "blue"])
    >>> dendrogram([[0, 2, 1.0, 2], [1, 3, 5.0, 3]], no_plot=True)["color_list"]
    ['red', 'C0']
    >>> set_link_color_palette(None)
    """
    colors = _DEFAULT_PALETTE if palette is None else palette
    if not isinstance(colors, list | tuple) or not all(isinstance(c, str) for c in colors):
        raise TypeError(f"palette is {palette!r}. Pass a list or tuple of color strings.")
    if not colors:
        raise ValueError("palette is empty. Pass at least one color, or None for the default.")
    _palette[:] = colors


def get_link_color_palette() -> list[str]:
    return list(_palette)


def _sort_children(tree: Tree, count_sort: bool | str, distance_sort: bool | str) -> Tree:
    node_heights = np.concatenate([np.zeros(tree.n_leaves), tree.heights])
    for direction, keys in ((count_sort, tree.sizes), (distance_sort, node_heights)):
        if direction is True or direction in ("ascending", "descending"):
            left, right = keys[tree.children].T
            return tree.flip_children(left <= right if direction == "descending" else left > right)
    return tree


def _resolve_truncation(n: int, mode: str | None, p: float) -> tuple[int, float]:
    """Return the minimum node index and the maximum level at which merges are drawn."""
    if mode is not None:
        check_choice(mode, "truncate_mode", ("lastp", "level", "mtica", "none"))
    if not isinstance(p, numbers.Real):
        raise TypeError(f"p is {p!r}. Pass a number.")
    count = int(p)
    min_node = 2 * n - count if mode == "lastp" and count else n
    return max(min_node, n), count if mode in ("level", "mtica") and count > 0 else math.inf


def _traverse_tree(tree: Tree, min_node: int, max_level: float) -> Iterator[tuple[int, int]]:
    """Yield (event, node) for each displayed leaf, and between and after a merge's children."""
    n = tree.n_leaves
    lefts, rights = tree.children.T.tolist()
    stack = [(_OPEN, 2 * n - 2, 0)]
    while stack:
        event, node, level = stack.pop()
        if event != _OPEN:
            yield event, node
        elif node < min_node or (level > max_level and node != n):  # SciPy always opens node n
            yield _LEAF, node
        else:
            stack += (
                (_CLOSE, node, level),
                (_OPEN, rights[node - n], level + 1),
                (_BETWEEN, node, level),
                (_OPEN, lefts[node - n], level + 1),
            )


def _compute_layout(
    tree: Tree, events: Iterable[tuple[int, int]], threshold: float, color_above: str
) -> tuple[dict[str, Any], list[int]]:
    """Return the coordinates, colors and leaves, and the node index of each link."""
    layout: dict[str, Any] = {"icoord": [], "dcoord": [], "ivl": [], "leaves": [], "color_list": []}
    heights = [0.0] * tree.n_leaves + tree.heights.tolist()
    links, apexes, open_colors = [], [], []
    n_colored, in_cluster = 0, False
    for event, node in events:
        height = heights[node]
        if event == _LEAF:
            apexes.append((get_leaf_position(len(layout["leaves"])), 0.0))
            layout["leaves"].append(node)
        elif event == _BETWEEN:
            below = height < threshold
            n_colored += in_cluster and not below
            in_cluster = below
            open_colors.append(_palette[n_colored % len(_palette)] if below else color_above)
        else:
            (right_x, right_y), (left_x, left_y) = apexes.pop(), apexes.pop()
            apexes.append(((left_x + right_x) / 2, height))
            links.append(node)
            layout["icoord"].append([left_x, left_x, right_x, right_x])
            layout["dcoord"].append([left_y, height, height, right_y])
            layout["color_list"].append(open_colors.pop())
    return layout, links


def _compute_leaf_colors(layout: dict[str, Any]) -> list[str | None]:
    """Return the color of the last link that touches the baseline at each leaf."""
    colors: list[str | None] = [None] * len(layout["leaves"])
    for xs, ys, color in zip(layout["icoord"], layout["dcoord"], layout["color_list"], strict=True):
        for x, y in zip(xs, ys, strict=True):
            if y == 0 and x % LEAF_WIDTH == LEAF_WIDTH / 2:
                colors[int(x // LEAF_WIDTH)] = color
    return colors


def _locate_hidden_merges(tree: Tree, leaves: list[int]) -> Array:
    """Return the position and height of each merge strictly below the displayed `leaves`."""
    n = tree.n_leaves
    leaf_indices = np.searchsorted(tree.starts[leaves], tree.starts[n:], side="right") - 1
    hidden = tree.sizes[n:] < tree.sizes[leaves][leaf_indices]
    return np.column_stack([get_leaf_position(leaf_indices[hidden]), tree.heights[hidden]])


@fill_docstring
def dendrogram(
    Z: ArrayLike,
    p: int = 30,
    truncate_mode: str | None = None,
    color_threshold: float | str | None = None,
    get_leaves: bool = True,
    orientation: str = "top",
    labels: Iterable[Any] | None = None,
    count_sort: bool | str = False,
    distance_sort: bool | str = False,
    show_leaf_counts: bool = True,
    no_plot: bool = False,
    no_labels: bool = False,
    leaf_font_size: float | None = None,
    leaf_rotation: float | None = None,
    leaf_label_func: Callable[[int], str] | None = None,
    show_contracted: bool = False,
    link_color_func: Callable[[int], str] | None = None,
    ax: Any = None,
    above_threshold_color: str = "C0",
) -> dict[str, Any]:
    """Lay out and draw a tree of any depth, with SciPy's options and result.

    Parameters
    ----------
    {Z}
    p : int, default 30
        How much `truncate_mode` keeps.
    truncate_mode : {None, "lastp", "level", "mtica", "none"}, optional
        Show only `p` leaves ("lastp"), or only `p` levels under the root ("level" or "mtica").
    color_threshold : float, optional
        Each cluster below this height has its own color. The default is 0.7 of the tree's height.
    get_leaves : bool, default True
        If false, the result's "leaves" is None.
    orientation : {"top", "bottom", "left", "right"}, default "top"
        The side on which the root lies.
    labels : iterable of length n, optional
        A name for each leaf, by default its index.
    count_sort : {False, True, "ascending", "descending"}, default False
        Order each node's children by their counts of leaves. True is "ascending".
    distance_sort : {False, True, "ascending", "descending"}, default False
        Order them by their heights, unless `count_sort` is set.
    show_leaf_counts : bool, default True
        Label a truncated branch with its count of leaves.
    no_plot : bool, default False
        Only compute the layout, which needs no Matplotlib.
    no_labels : bool, default False
        Draw no labels at the leaves.
    leaf_font_size : float, optional
        The size of the labels in points. By default it shrinks as their number grows.
    leaf_rotation : float, optional
        The angle of the labels in degrees.
    leaf_label_func : callable, optional
        A function from a leaf's node index to its label.
    show_contracted : bool, default False
        Mark the heights of the merges that truncation hides.
    link_color_func : callable, optional
        A function from a merge's node index to its color.
    ax : matplotlib.axes.Axes, optional
        Where to draw, by default the current axes.
    above_threshold_color : str, default "C0"
        The color of the links that are not below `color_threshold`.

    Returns
    -------
    dict
        Each link has an entry in "icoord" (positions), "dcoord" (heights) and "color_list". Each
        leaf has one in "leaves" (its node), "ivl" (its label) and "leaves_color_list".

    Notes
    -----
    For many thousands of leaves, `fastclust.plot.dendrogram` is faster and clearer.

    Examples
    --------
    >>> dendrogram([[0, 2, 1.0, 2], [1, 3, 5.0, 3]], labels="abc", no_plot=True)["ivl"]
    ['b', 'a', 'c']
    """
    table = as_merge_table(Z, 4)
    names = None if labels is None else as_leaf_labels(labels, len(table) + 1)
    tree = _sort_children(as_tree(table), count_sort, distance_sort)
    check_choice(orientation, "orientation", ("top", "bottom", "left", "right"))
    n, max_height = tree.n_leaves, float(tree.heights.max())
    if color_threshold is None or color_threshold == "default":
        color_threshold = 0.7 * max_height

    def format_label(node: int) -> Any:
        if leaf_label_func:
            return leaf_label_func(node)
        if node >= n:
            return f"({tree.sizes[node]})" if show_leaf_counts else ""
        return str(node) if names is None else names[node]

    events = _traverse_tree(tree, *_resolve_truncation(n, truncate_mode, p))
    layout, links = _compute_layout(tree, events, float(color_threshold), above_threshold_color)
    layout["ivl"] = [format_label(node) for node in layout["leaves"]]
    if link_color_func is not None:
        layout["color_list"] = [link_color_func(node) for node in links]
        for color in layout["color_list"]:
            if not isinstance(color, str):
                raise TypeError(f"link_color_func returned {color!r}. Return a color string.")
    layout["leaves_color_list"] = _compute_leaf_colors(layout)
    if not no_plot:
        markers = _locate_hidden_merges(tree, layout["leaves"]) if show_contracted else None
        draw_dendrogram(
            ax, layout, max_height, markers, orientation, no_labels, leaf_font_size, leaf_rotation
        )
    if not get_leaves:
        layout["leaves"] = None
    return layout
