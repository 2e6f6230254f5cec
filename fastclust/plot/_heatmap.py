"""A clustered heat map with dendrograms."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from .._core.arguments import check_choice
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.containers import is_frame, is_pandas_frame
from .._data.matrix import Matrix, check_finite_matrix, format_location
from .._distances import MetricLike, as_metric
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from ..hierarchy import Tree, as_tree, cut_tree, linkage
from .cell_image import CellImage
from .margins import BAR_WIDTH, PADDING, TREE_DEPTH, Annotation, MarginLayout, read_annotations
from .style import format_label, get_axes
from .text_layout import FONT_SIZE, LINE_HEIGHT, MAX_TICK_LABELS, measure_width, set_tick_labels
from .tree import compute_cut, draw_branches

_MAX_DEFAULT_LABELS = 100  # shown when row_labels or column_labels is None
_MAX_MAGNITUDE = 1e300  # Matplotlib's color bars and ticks overflow near the limit of float64


class _HeatmapAxis(NamedTuple):
    """The ordering, labels and annotations of the rows or of the columns."""

    tree: Tree | None
    order: Array
    names: list[str]  # in `order`, or empty if hidden
    annotations: list[Annotation]

    @property
    def depth(self) -> float:
        tree_depth = 0 if self.tree is None else TREE_DEPTH + PADDING
        return len(self.annotations) * (BAR_WIDTH + PADDING) + tree_depth

    def compute_length(self, min_length: float) -> float:
        return max(min_length, LINE_HEIGHT * min(len(self.names), MAX_TICK_LABELS))

    def set_labels(self, axis: Axis, axis_name: str, length: float | None = None) -> None:
        set_tick_labels(axis, np.arange(len(self.names)) + 0.5, self.names, length)
        if not self.names:
            axis.set_label_text(f"{len(self.order):,} {axis_name}", fontsize=FONT_SIZE)


def _is_computed(tree: Any) -> bool:
    return isinstance(tree, bool | np.bool_) and bool(tree)


def _check_values(matrix: Matrix, requires_complete: bool) -> None:
    is_missing = np.isnan(matrix.values)
    if np.isinf(matrix.values).any() or is_missing.all():
        check_finite_matrix(matrix, "X", ThreadExecutor())
    if requires_complete and is_missing.any():
        raise ValueError(
            f"X has NaN {format_location(matrix, is_missing)}. Give allow_missing=True to "
            "standardize and to compute trees from the observed values."
        )


def _standardize(values: Array) -> Array:
    """Return the z-scores of each column, computed from its non-missing values."""
    spec = InputSpec(scale="zscore", allow_missing=True)
    return validate_input(values, spec, ThreadExecutor()).matrix.values


def _resolve_tree(
    tree: Any, axis_name: str, values: Any, method: str, metric: MetricLike, allow_missing: bool
) -> Tree | None:
    if _is_computed(tree) and len(values) > 1:
        try:
            tree = linkage(values, method, metric, allow_missing=allow_missing)
        except ValueError as error:
            if axis_name == "row":
                raise
            raise ValueError(
                f"In the tree of the columns, which clusters X.T: {error} "
                "Give column_tree=False to omit this tree."
            ) from error
    elif tree is None or isinstance(tree, bool | np.bool_):
        return None
    result, count = as_tree(tree), len(values)
    if result.n_leaves != count:
        raise ValueError(
            f"{axis_name}_tree has {result.n_leaves:,} leaves, but X has {count:,} {axis_name}s."
        )
    return result


def _resolve_labels(
    labels: Iterable[Any] | None, defaults: Any, axis_name: str, count: int
) -> list[Any]:
    if labels is None:
        defaults = range(count) if defaults is None else defaults
        return list(defaults) if count <= _MAX_DEFAULT_LABELS else []
    names = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    if names and len(names) != count:
        raise ValueError(
            f"{axis_name}_labels has {len(names):,} entries, but X has {count:,} {axis_name}s."
        )
    return names


def _build_axis(
    tree: Tree | None, count: int, names: list[Any], annotations: list[Annotation]
) -> _HeatmapAxis:
    order = np.arange(count) if tree is None else tree.leaves
    labels = [format_label(names[i]) for i in order] if names else []
    return _HeatmapAxis(tree, order, labels, annotations)


def _choose_color_scale(
    values: Array, vmin: float | None, vmax: float | None
) -> tuple[Normalize, str, str]:
    """Return the color normalization, the color bar's `extend`, and the default colormap."""
    observed = values[~np.isnan(values)]
    minimum, maximum = observed.min(), observed.max()
    if len(observed) > 10**6:
        observed = np.random.default_rng(0).choice(observed, 10**6)
    low = np.quantile(observed, 0.01, method="lower")
    high = np.quantile(observed, 0.99, method="higher")
    low, high = map(float, (low, high) if low < high else (minimum, maximum))
    if is_signed := low < 0 < high:
        high = max(-low, high)
        low = -high
    low, high = low if vmin is None else vmin, high if vmax is None else vmax
    if low > high:
        raise ValueError(f"The colors would run from {low:g} down to {high:g}. Set vmin < vmax.")
    extend = ("neither", "min", "max", "both")[int(minimum < low) + 2 * int(maximum > high)]
    return Normalize(low, high), extend, "RdBu_r" if is_signed and low == -high else "viridis"


@fill_docstring
def heatmap(
    X: ArrayLike,
    n_clusters: int | None = None,
    *,
    row_tree: ArrayLike | bool | None = True,
    column_tree: ArrayLike | bool | None = True,
    method: str | None = None,
    metric: MetricLike = "euclidean",
    standardize: str | None = None,
    allow_missing: bool = False,
    row_annotations: Any = None,
    column_annotations: Any = None,
    row_labels: Iterable[Any] | None = None,
    column_labels: Iterable[Any] | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a heat map with its rows and columns in the leaf order of their dendrograms.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The table. The cell of a missing value is blank, and shows the gray background.
    n_clusters : int, optional
        Cut the row tree as `cut_tree` does, and show the clusters in the tree and in a bar.
    row_tree, column_tree : bool or linkage matrix, default True
        True computes the tree. False or None draws none, and keeps the table's order.
    method : str, optional
        The linkage of computed trees: by default "ward" for Euclidean distance, else "average".
    {metric}
    standardize : {"columns", "rows"}, optional
        Turn each column, or each row, into z-scores before clustering and drawing.
    {allow_missing}
        Missing values require it only if `X` is standardized or a tree is computed.
    row_annotations, column_annotations : table, dict of vectors, vector or fitted result, optional
        A bar for each vector, aligned by position. Floats, and integers with more than 20
        values, get a color scale. Anything else, and any categorical type, gets a legend.
    row_labels, column_labels : iterable, optional
        Labels to show, or an empty list for none. By default the table's own are shown, up to 100.
    cmap : str or matplotlib.colors.Colormap, optional
        By default blue to red if the range is centered on zero, and otherwise viridis.
    vmin, vmax : float, optional
        The range of the colors. By default it runs from the 1st to the 99th percentile, and is
        centered on zero if these differ in sign.
    colorbar_label : str, optional
        The label of the color bar.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the cells. The trees and bars are its `child_axes`.

    See Also
    --------
    fastclust.plot.dendrogram : Draw a tree.

    Notes
    -----
    Rows or columns that share a pixel are averaged, and narrow branches are collapsed into wedges.
    The rows run downward in the order of `leaves_list`.

    References
    ----------
    .. [1] Eisen, Spellman, Brown and Botstein (1998), "Cluster analysis and display of genome-wide
       expression patterns".

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = heatmap([[0, 1], [9, 8], [1, 1]], row_labels="abc", ax=Figure().subplots())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b', 'a', 'c']
    """
    workers = ThreadExecutor()
    matrix = validate_input(
        X, InputSpec(), workers, accept_sparse=False, keep_low_precision=False
    ).matrix
    values, (n, d) = matrix.values, matrix.values.shape
    is_processed = _is_computed(row_tree) or _is_computed(column_tree) or bool(standardize)
    _check_values(matrix, is_processed and not allow_missing)
    allow_missing = allow_missing and bool(np.isnan(values).any())  # not all metrics accept it
    table: Any = X
    index, header = (table.index, table.columns) if is_pandas_frame(X) else (None, None)
    row_bars = read_annotations(row_annotations, "row_annotations", n, index)
    column_bars = read_annotations(column_annotations, "column_annotations", d, header)
    row_names = _resolve_labels(row_labels, index, "row", n)
    column_names = _resolve_labels(column_labels, matrix.columns, "column", d)
    if standardize is not None:
        check_choice(standardize, "standardize", ("columns", "rows"))
        values = _standardize(values) if standardize == "columns" else _standardize(values.T).T
    if np.nanmax(np.abs(values)) > np.float64(_MAX_MAGNITUDE):
        raise ValueError(f"X has values beyond {_MAX_MAGNITUDE:g}, too large to draw. Rescale it.")
    norm, extend, default_cmap = _choose_color_scale(values, vmin, vmax)
    method = method or ("ward" if metric == "euclidean" else "average")
    # Gower's distance depends on the type of each column, which `values` has lost.
    tree_input = X if as_metric(metric).is_mixed and is_frame(X) and not standardize else values
    options = method, metric, allow_missing
    rows = _build_axis(_resolve_tree(row_tree, "row", tree_input, *options), n, row_names, row_bars)
    transposed_tree = _resolve_tree(column_tree, "column", values.T, *options)
    columns = _build_axis(transposed_tree, d, column_names, column_bars)
    if n_clusters is not None:
        if rows.tree is None:
            raise ValueError("n_clusters cuts the row tree, but there is none.")
        labels = cut_tree(rows.tree.to_linkage_matrix(), n_clusters)[:, 0]
        row_bars.append(Annotation("cluster", labels, np.arange(labels.max() + 1)))

    legend_offset = 0.3 + measure_width([*rows.names, *(bar.name for bar in column_bars)])
    bottom_margin = 0.3 + measure_width([*columns.names, *(bar.name for bar in row_bars)])
    width, height = columns.compute_length(4), rows.compute_length(4.5)
    is_new, ax = ax is None, get_axes(ax, height=columns.depth + height + bottom_margin)
    ax.set_facecolor("0.75")
    ax.spines[:].set_visible(False)
    ordered = values[np.ix_(rows.order, columns.order)]
    image = CellImage(ax, ordered, cmap=cmap or default_cmap, norm=norm)
    ax.yaxis.tick_right()
    ax.yaxis.set_label_position("right")
    rows.set_labels(ax.yaxis, "rows")

    margins = MarginLayout(ax, row_bars + column_bars)
    title = colorbar_label or ("z-score" if standardize else "value")
    margins.add_colorbar(format_label(title), image, extend)
    for dimension, orientation, count in ((rows, "left", n_clusters), (columns, "top", None)):
        for annotation in dimension.annotations:
            margins.add_bar(dimension is rows, annotation, dimension.order)
        if dimension.tree is not None:
            strip = margins.add_strip(dimension is rows, TREE_DEPTH)
            tree_cut = compute_cut(dimension.tree, count, None)
            draw_branches(strip, dimension.tree, tree_cut, orientation, bool(dimension.names))
            strip.collections[0].set_linewidth(0.7)
    figure: Any = ax.figure
    if not is_new:
        height = ax.bbox.height / figure.dpi - margins.top - bottom_margin
    right = margins.draw_legends(legend_offset, height)
    if is_new:
        figure.set_figwidth(margins.left + width + right + 0.1)
    else:
        width = max(ax.bbox.width / figure.dpi - margins.left - right, 0.1)
        if figure.figure.get_layout_engine() is None:
            _shrink_axes(ax, np.array([[margins.left, bottom_margin], [-right, -margins.top]]))
    columns.set_labels(ax.xaxis, "columns", width)
    return ax


def _shrink_axes(ax: Axes, shifts: Array) -> None:
    """Move the corners of `ax` by `shifts` inches, keeping at least a quarter of its size."""
    box, shifts = ax.get_position(), shifts * ax.figure.dpi / ax.figure.bbox.size
    max_shift = np.multiply(box.size, 0.75)
    low, high = box.get_points() + shifts * max_shift / np.maximum(shifts[0] - shifts[1], max_shift)
    ax.set_position((*low, *(high - low)))
    ax.set_in_layout(True)
