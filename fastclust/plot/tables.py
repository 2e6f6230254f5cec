"""Annotated heat maps of profiles and contingency tables."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, PowerNorm

from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.labels import Labels
from .._data.times import format_times
from .._kernels.jit import Array
from ..metrics import Profile, compute_contingency, read_label_pair
from .style import MAX_LABELS, find_largest, format_clusters, format_label, format_number, get_axes
from .text_layout import LINE_HEIGHT, annotate_cells, measure_width, set_tick_labels


def _format_title(name: Any, shown: Array, count: int, adjective: str = "largest") -> str:
    name = format_label(name)
    return name if len(shown) == count else f"{name} (the {len(shown)} {adjective} of {count:,})"


def _format_cell(value: float, is_fraction: bool = False) -> str:
    if np.isnan(value):
        return "no values"
    if is_fraction:
        return f"{value:.0%}"
    if 100 <= abs(value) < 1e6:
        return format_number(round(value))
    return f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"


def _draw_table(
    ax: Axes | None,
    values: Array,
    texts: Array,
    rows: Any,
    columns: Any,
    colorbar_label: str,
    **style: Any,
) -> Axes:
    rows, columns = list(rows), list(columns)
    row_width = measure_width(rows)
    width = row_width + LINE_HEIGHT * len(columns) + 1.8
    ax = get_axes(ax, width, measure_width(columns) + LINE_HEIGHT * len(rows) + 0.8)
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **style)
    ax.figure.colorbar(image, ax=ax, label=colorbar_label)
    set_tick_labels(ax.yaxis, range(len(rows)), rows)
    length = max(ax.bbox.width / ax.figure.dpi - row_width / 2, 0.1)
    set_tick_labels(ax.xaxis, range(len(columns)), columns, length)
    ax.spines[:].set_visible(False)
    if len(columns) <= 12:
        is_dark = (image.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1] < 0.5) & ~np.isnan(values)
        cell_texts = {cell: str(text) for cell, text in np.ndenumerate(texts) if text}
        annotate_cells(ax, cell_texts, is_dark)
    return ax


@fill_docstring
def profile(report: Profile, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's means, shaded by how far they lie from the overall means.

    Parameters
    ----------
    report : Profile
        The result of `fastclust.metrics.profile`.
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.metrics.profile : What sets each cluster apart.

    Notes
    -----
    The features that separate the clusters best come first. At most 40 features are drawn, and the
    40 largest clusters. A category shows its fraction of the non-missing values.

    Examples
    --------
    >>> import fastclust as fc
    >>> from matplotlib.figure import Figure
    >>> report = fc.metrics.profile([[0, 5], [1, 3], [9, 4], [10, 6]], list("aabb"))
    >>> profile(report, ax=Figure().subplots()).get_ylabel()
    'feature'
    """
    sizes, scores = report.sizes, report.standardized_differences
    features = report._rank_features(MAX_LABELS)[:MAX_LABELS]
    clusters = find_largest(sizes)
    cells = np.ix_(clusters, features)
    separator = "\n" if len(clusters) <= 12 else " "
    columns = (f"{format_label(report.clusters[c])}{separator}({sizes[c]:,})" for c in clusters)
    missing = report.overall_missing_shares.tolist()
    suffixes = [f" ({fraction:.0%} missing)" * (fraction >= 0.01) for fraction in missing]
    rows = (format_label(report.features[f]) + suffixes[f] for f in features)
    norm = CenteredNorm(halfrange=np.clip(np.abs(np.nan_to_num(scores)).max(), 0.5, 3))
    title = "standard deviations from the overall mean"
    texts = np.vectorize(_format_cell, [object])(report.means[cells], report.is_share[features])
    for index, feature in enumerate(features):
        if report._time_types and (time_type := report._time_types[feature]):
            texts[:, index] = format_times(report.means[clusters, feature], time_type)
    ax = _draw_table(ax, scores[cells].T, texts.T, rows, columns, title, cmap="RdBu_r", norm=norm)
    ax.set_xlabel(_format_title("cluster and its rows", clusters, len(sizes)))
    ax.set_ylabel(_format_title("feature", features, len(report.features), "best"))
    return ax


@fill_docstring
def contingency(a: Any, b: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the contingency table of two labelings.

    Parameters
    ----------
    {a_b}
    {ax}

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on, with a row for each cluster of `a`.

    See Also
    --------
    fastclust.metrics.contingency_matrix : The counts that two partitions share.

    Notes
    -----
    Columns are ordered so that agreement shows as a diagonal. The 40 largest clusters of each
    partition are drawn.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = contingency([0, 0, 1], list("yyx"), ax=Figure().subplots())
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['y', 'x']
    """
    first, second = map(Labels.compact, read_label_pair(a, b, ThreadExecutor(), ("a", "b")))
    if not len(first.codes):
        raise ValueError("a and b are empty. Give the labels of at least one row.")
    rows, columns = find_largest(first.sizes), find_largest(second.sizes)
    table = compute_contingency(first.codes, second.codes)
    counts = np.zeros((len(rows), len(columns)))
    is_shown = np.isin(table.rows, rows) & np.isin(table.columns, columns)
    cells = rows.searchsorted(table.rows[is_shown]), columns.searchsorted(table.columns[is_shown])
    counts[cells] = table.counts[is_shown]
    order = counts.argmax(axis=0).argsort(kind="stable")
    counts, columns = counts[:, order], columns[order]
    names = format_clusters(first.names[rows], a), format_clusters(second.names[columns], b)
    texts = np.where(counts, np.vectorize(_format_cell)(counts), "")
    ax = _draw_table(ax, counts, texts, *names, "objects", cmap="Blues", norm=PowerNorm(0.5, 0))
    ax.set_ylabel(_format_title(getattr(a, "name", None) or "a", rows, len(first.names)))
    ax.set_xlabel(_format_title(getattr(b, "name", None) or "b", columns, len(second.names)))
    return ax
