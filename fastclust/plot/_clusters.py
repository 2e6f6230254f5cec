"""Scatter plots, maps and silhouette plots of clustered rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from .._core.arguments import as_count, check_choice
from .._core.docstrings import fill_docstring
from .._core.threads import ThreadExecutor
from .._data.containers import is_sparse
from .._data.labels import as_labels, check_same_length, get_labels, has_noise
from .._distances import DistanceSource, MetricLike
from .._input import FROM_RESULT, FromResult, InputSpec, resolve_spec, validate_input
from .._kernels.jit import Array
from ..metrics import SilhouetteScorer, list_label_names
from ..mixture import GaussianMixtureResult
from .cluster_map import MAX_MAP_CLUSTERS, draw_map, estimate_cluster_distances, wrap_labels
from .ellipses import draw_ellipses
from .projection import Projection, project_rows, read_coordinates
from .style import DARK_GRAY, MAX_LABELS, find_largest, format_label, get_axes, get_label_colors
from .text_layout import LINE_HEIGHT, MAX_TICK_LABELS, annotate_points, set_tick_labels

_MAX_POINTS = 20_000  # beyond this, rows are shaded by density
_BINS = (400, 300)
_NOISE_GRAY = 0.72
_MIN_MAP_CLUSTERS = 8
_MAX_SCATTER_CLUSTERS = 20
_MAX_SCATTER_FEATURES = 50

type Names = Mapping[Any, Any] | Sequence[Any]


def _format_names(labels: Array, names: Names | None) -> list[str]:
    """Return the text for each of the sorted `labels`."""
    if names is None:
        names = {}
    if hasattr(names, "get"):  # a mapping or a pandas Series
        return [format_label(names.get(label, label)) for label in list_label_names(labels)]
    if isinstance(names, str) or len(names) != len(labels):
        raise ValueError(
            f"names must have one item for each of the {len(labels):,} clusters that have rows. "
            "Give that many, or a dict from label to name."
        )
    return [format_label(name) for name in names]


class _Clusters(NamedTuple):
    """A partition and its appearance. The fields after `codes` have one item per cluster."""

    codes: Array
    labels: Array
    sizes: Array
    is_noise: Array
    texts: Array
    colors: Array

    @classmethod
    def from_labels(cls, labels: Any, names: Names | None, workers: ThreadExecutor) -> Self:
        codes, values, sizes = as_labels(labels, "labels", workers).compact()
        is_noise = (values == -1) if has_noise(labels) else np.zeros(len(values), bool)
        texts, colors = np.full(len(values), "", object), get_label_colors(values)
        texts[~is_noise], colors[is_noise] = _format_names(values[~is_noise], names), _NOISE_GRAY
        return cls(codes, values, sizes, is_noise, texts, colors)


def _add_noise_legend(ax: Axes, n_noise: int) -> None:
    label = f"noise (n = {n_noise:,})"
    marker = Line2D([], [], color=str(_NOISE_GRAY), marker="o", linestyle="", label=label)
    ax.legend(handles=[marker], loc="upper right", fontsize="small", handletextpad=0)


def _draw_density(ax: Axes, points: Array, codes: Array, colors: Array) -> Array:
    """Draw a 2-D histogram in the mean color of each bin, and return the mask of rows in view."""
    low, high = np.quantile(points[:: len(points) // _MAX_POINTS], [0.0002, 0.9998], axis=0)
    margin = np.where(high > low, 0.1 * (high - low), 1)
    low = np.maximum(low - margin, points.min(axis=0) - margin / 5)
    high = np.minimum(high + margin, points.max(axis=0) + margin / 5)
    is_inside = ((points >= low) & (points < high)).all(axis=1)
    bins = ((points[is_inside] - low) / (high - low) * _BINS).astype(int)
    columns, rows = np.minimum(bins, np.subtract(_BINS, 1)).T
    cells, size = rows * _BINS[0] + columns, _BINS[0] * _BINS[1]
    counts = np.bincount(cells, minlength=size)
    channels = [
        np.bincount(cells, channel, size) / np.maximum(counts, 1)
        for channel in colors[codes[is_inside]].T
    ]
    density = np.log1p(counts) / np.log1p(np.quantile(counts[counts > 0], 0.95))
    opacity = (counts > 0) * (0.4 + 0.6 * density)
    image = np.stack([*channels, opacity], axis=1).clip(0, 1).reshape(*_BINS[::-1], 4)
    ax.imshow(image, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto")
    ax.autoscale(False)
    if n_outside := np.count_nonzero(~is_inside):
        title = f"{n_outside:,} far rows are out of view"
        ax.set_title(title, loc="right", fontsize="small", color=DARK_GRAY)
    return is_inside


def _draw_rows(ax: Axes, points: Array, groups: _Clusters, colors: Array) -> tuple[Array, Array]:
    """Draw the rows, and return the points and codes of those in view."""
    codes, is_noise = groups.codes, groups.is_noise
    if (is_missing := np.isnan(points).any(axis=1)).any():
        points, codes = points[~is_missing], codes[~is_missing]
        title = f"rows with missing values, not drawn: {is_missing.sum():,}"
        ax.set_title(title, loc="left", fontsize="small", color=DARK_GRAY)
    if is_noise.any():
        _add_noise_legend(ax, int(is_noise[codes].sum()))
    if len(codes) > _MAX_POINTS:
        is_drawn = _draw_density(ax, points, codes, colors)
        return points[is_drawn], codes[is_drawn]
    order = np.random.default_rng(0).permutation(len(codes))  # so no cluster hides another
    order = order[np.argsort(~is_noise[codes[order]], kind="stable")]  # noise is drawn first
    area = np.clip(8000 / len(codes), 2, 25)
    x, y = points[order].T
    ax.scatter(x, y, area, colors[codes[order]], alpha=0.8, linewidths=0)
    return points, codes


def _draw_disks(ax: Axes, points: Array, codes: Array, groups: _Clusters, drawn: Array) -> None:
    """Draw a labeled disk at the median of the `points` of each cluster in `drawn`."""
    shown = drawn[find_largest(groups.sizes[drawn], MAX_MAP_CLUSTERS)]
    if len(shown) < len(drawn):
        ax.set_title(_format_omission(len(shown), len(drawn)), fontsize="small", color=DARK_GRAY)
    shown = shown[np.argsort(-groups.sizes[shown], kind="stable")]  # the largest get labels first
    # A nonlinear embedding may split a cluster, whose mean then lies between the parts.
    centers = np.array([np.median(points[codes == code], axis=0) for code in shown])
    areas, colors = 900 * groups.sizes[shown] / groups.sizes[shown[0]], groups.colors[shown]
    ax.scatter(centers[:, 0], centers[:, 1], areas, colors, alpha=0.8)
    annotate_points(ax, centers, wrap_labels(groups.texts[shown].tolist()), colors)


def _draw_scatter(
    ax: Axes | None,
    projection: Projection,
    groups: _Clusters,
    mixture: GaussianMixtureResult | None,
    as_map: bool,
) -> Axes:
    n_clusters = int(np.count_nonzero(~groups.is_noise))
    height = as_map * min(n_clusters, MAX_MAP_CLUSTERS) ** 0.5 * 0.8
    ax = get_axes(ax, 4 / 3 * height, height)
    colors = 0.55 + 0.45 * groups.colors if as_map else groups.colors
    colors = np.where(groups.is_noise[:, None], groups.colors, colors)
    points, codes = _draw_rows(ax, projection.points, groups, colors)
    ax.set(xlabel=projection.titles[0], ylabel=projection.titles[1])
    sizes = np.bincount(codes, minlength=len(colors))
    if not len(drawn := np.flatnonzero(sizes * ~groups.is_noise)):
        return ax
    centers = np.transpose([np.bincount(codes, axis)[drawn] / sizes[drawn] for axis in points.T])
    if as_map:
        _draw_disks(ax, points, codes, groups, drawn)
    elif n_clusters > MAX_LABELS:
        area = np.clip(600 / len(colors), 1, 8)
        ax.scatter(centers[:, 0], centers[:, 1], area, "black", linewidths=0)
    else:
        annotate_points(ax, centers, groups.texts[drawn], colors[drawn])
    if mixture is not None and projection.linear_map is not None:
        draw_ellipses(ax, mixture, projection.linear_map, groups.labels[drawn], centers)
    return ax


def _format_omission(n_shown: int, n_clusters: int) -> str:
    return f"the {n_shown:,} largest of {n_clusters:,} clusters"


def _draw_cluster_map(
    ax: Axes | None, source: DistanceSource, groups: _Clusters, workers: ThreadExecutor
) -> Axes:
    check_same_length(X=source.n, labels=len(groups.codes))
    if not len(codes := np.flatnonzero(~groups.is_noise)):
        raise ValueError("Every row is noise, so the map has no cluster. Use kind='scatter'.")
    shown = codes[find_largest(groups.sizes[codes], MAX_MAP_CLUSTERS)]
    distances = estimate_cluster_distances(source, groups.codes, shown, workers)
    sizes = groups.sizes[shown]
    ax = draw_map(ax, distances, sizes, groups.texts[shown].tolist(), groups.colors[shown])
    notes = [f"area: rows (at most {sizes.max():,})", "line: nearest cluster"]
    if len(shown) < len(codes):
        notes.append(_format_omission(len(shown), len(codes)))
    if groups.is_noise.any():
        notes.append(f"noise, not drawn: {groups.sizes[groups.is_noise].sum():,}")
    ax.set_title("; ".join(notes), fontsize="small", color=DARK_GRAY)
    return ax


def _is_scatter_crowded(n_clusters: int, n_features: int | None) -> bool:
    """Return True if a projection would overlay the clusters. Distances have no `n_features`."""
    if n_clusters > _MAX_SCATTER_CLUSTERS:
        return n_features is None or n_features > 2
    return n_features is not None and n_features > _MAX_SCATTER_FEATURES


@fill_docstring
def clusters(
    X: ArrayLike,
    labels: Any,
    *,
    kind: str = "auto",
    names: Names | None = None,
    features: Sequence[Any] | None = None,
    coordinates: ArrayLike | None = None,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    ax: Axes | None = None,
) -> Axes:
    """Draw a scatter plot of the rows, colored by cluster, or a map of the clusters.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows to draw. The settings of a fitted result are ignored if they do not apply to `X`,
        as for an embedding.
    {fitted_labels}
        The scatter plot of a `GaussianMixtureResult` has each component's 95% ellipse.
    kind : {"auto", "scatter", "map"}, default "auto"
        A map has a labeled disk for each cluster, whose area is proportional to its rows, and
        similar clusters are close together. "auto" draws it for over 20 clusters of over 2
        features, for 8 or more clusters of over 50 features, for sparse rows and for
        `coordinates`. With `features`, or for a mixture, it draws the scatter plot.
    names : dict or sequence, optional
        The text for each cluster, by label or in the sorted order of the labels, without noise.
    features : pair of column names or indices, optional
        The axes. With more than two columns, the default is the first two principal components,
        estimated from up to 2,000 rows. The other columns may have any type that `scale` accepts.
    coordinates : array-like of shape (n, 2), optional
        The position of each row, as from UMAP or t-SNE, which is used instead of `X`. A map draws
        each disk at the median of its rows.
    {metric}
        It may also be "gower" or "precomputed". For a metric that is not Euclidean, principal
        coordinates (classical multidimensional scaling) replace the principal components.
    {scale}
        It applies to the principal components. `features` are drawn in their own units.
    {allow_missing}
        In principal components, missing values are imputed with the column mean. A row that lacks
        one of two `features` is counted instead of drawn.
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.plot.profile : Draw a profile.
    fastclust.plot.silhouette : Draw the silhouettes.

    Notes
    -----
    Above 20,000 rows, density is shaded, and far outliers are counted instead of drawn. The
    projection does not use the labels, so it cannot exaggerate their separation. Overlapping
    labels are offset, with leader lines. The noise of a fitted result is gray, and has a legend.

    A map shows the 400 largest clusters. Its layout uses the distances among a sample of up to
    3,000 rows, and keeps neighbors close. It does not show how well clusters are separated.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> clusters([[0, 0], [0, 2], [9, 0]], list("aab"), ax=Figure().subplots()).get_xlabel()
    'feature 0'
    """
    check_choice(kind, "kind", ("auto", "scatter", "map"))
    if features is not None and (coordinates is not None or kind == "map"):
        raise ValueError("features needs a scatter plot of X. Omit coordinates and kind='map'.")
    workers = ThreadExecutor()
    groups = _Clusters.from_labels(labels, names, workers)
    resolve = partial(resolve_spec, X=X, metric=metric, scale=scale, allow_missing=allow_missing)

    def read_rows[T](read: Callable[[InputSpec], T]) -> T:
        try:
            return read(resolve(labels))
        except ValueError as error:
            try:  # X may be another representation of the clustered rows, such as an embedding
                return read(resolve(None))
            except ValueError:
                raise error from None

    if coordinates is not None:
        projection = read_coordinates(coordinates, workers)
        check_same_length(coordinates=len(projection.points), labels=len(groups.codes))
        return _draw_scatter(ax, projection, groups, None, as_map=kind != "scatter")
    mixture = labels if isinstance(labels, GaussianMixtureResult) else None
    n_clusters = int(np.count_nonzero(~groups.is_noise))
    is_automatic = kind == "auto" and features is None and mixture is None
    if kind == "map" or (is_automatic and (n_clusters >= _MIN_MAP_CLUSTERS or is_sparse(X))):
        rows = read_rows(lambda spec: validate_input(X, spec, workers, accept_sparse=True))
        if kind == "map" or is_sparse(X) or _is_scatter_crowded(n_clusters, rows.spec.n_features):
            return _draw_cluster_map(ax, rows.to_source(min_rows=1), groups, workers)
    projection = read_rows(lambda spec: project_rows(X, features, spec, workers))
    check_same_length(X=len(projection.points), labels=len(groups.codes))
    return _draw_scatter(ax, projection, groups, mixture, as_map=False)


def _sample_rows(codes: Array, sizes: Array, sample_size: int, rng: Any) -> Array:
    """Return sorted random row indices that include two from each of the largest clusters."""
    shuffled = np.random.default_rng(rng).permutation(len(codes))
    n_required = np.clip(sample_size // 20, 2, MAX_TICK_LABELS)
    top_clusters, shuffled_codes = np.argsort(-sizes, kind="stable")[:n_required], codes[shuffled]
    required = np.concatenate([np.flatnonzero(shuffled_codes == code)[:2] for code in top_clusters])
    return np.sort(np.r_[shuffled[required], np.delete(shuffled, required)][:sample_size])


def _compute_band_heights(counts: Array, n_lines: float) -> Array:
    """Return the height of each cluster in rows: its count plus padding, or one text line."""
    heights = counts + counts.sum() * min(0.015, 0.2 / len(counts))
    # With the j smallest clusters raised to one line each, the rest fill the other lines.
    remaining = np.sort(heights)[::-1].cumsum()[::-1]
    return np.maximum(heights, (remaining / (n_lines - np.arange(len(heights)))).max())


@fill_docstring
def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: MetricLike | FromResult = FROM_RESULT,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    sample_size: int = 20_000,
    rng: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's silhouettes, in descending order, beside its label, size and mean.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows or, if `metric` is "precomputed", their square matrix of distances.
    {fitted_labels}
    {metric}
        It may also be "gower" for a table of mixed columns, or "precomputed".
    {scale}
    {allow_missing}
    sample_size : int, default 20000
        With more rows than this, the silhouettes are those within a random sample, which includes
        rows of small clusters. The sizes shown are still those of the whole clusters.
    rng : int or numpy.random.Generator, default 0
        The seed or generator for the sample.
    {ax}

    {returns_axes}

    See Also
    --------
    fastclust.metrics.silhouette_samples : The silhouette of each row.

    {cite_rousseeuw}

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> silhouette([[0], [1], [9], [10]], list("aabb"), ax=Figure().subplots()).get_xlabel()
    'silhouette'
    """
    spec = resolve_spec(labels, X, metric=metric, scale=scale, allow_missing=allow_missing)
    scorer = SilhouetteScorer(X, labels, spec, None, ThreadExecutor())
    (codes, names, sizes), rows, title = scorer.partition, None, ""
    if len(codes) > as_count(sample_size, "sample_size", minimum=3):
        rows = _sample_rows(codes, sizes, sample_size, rng)
        codes = codes[rows]
        title = f" in a sample of {sample_size:,}"
    scores = scorer.compute_scores(rows)
    counts = np.bincount(codes, minlength=len(sizes))
    ranked = np.split(scores[np.lexsort((-scores, codes))], counts.cumsum()[:-1])
    n_lines = max(24, 1.3 * len(sizes))
    bands = _compute_band_heights(counts, n_lines)
    midpoints = bands.cumsum() - bands / 2

    ax = get_axes(ax, height=1 + LINE_HEIGHT * min(n_lines, 1.3 * MAX_TICK_LABELS))
    tops = midpoints - counts / 2
    for top, values, color in zip(tops, ranked, get_label_colors(names), strict=True):
        if len(values):
            edges = top + np.arange(len(values) + 1)
            # The outline shows a cluster that is thinner than a pixel.
            style = {"facecolor": color, "edgecolor": color, "linewidth": 0.5}
            ax.stairs(values, edges, orientation="horizontal", fill=True, **style)
    if not isinstance(scorer.clustered, slice):
        title += f", without noise (n = {len(get_labels(labels)) - sizes.sum():,})"
    label = f"mean {scores.mean():.2f}{title}"
    mean = ax.axvline(scores.mean(), color=DARK_GRAY, linestyle="--", label=label)
    ax.legend(handles=[mean], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    means = (f"mean {values.mean():z.2f}" if len(values) else "not sampled" for values in ranked)
    texts = map("{} (n = {:,}, {})".format, map(format_label, names), sizes, means, strict=True)
    set_tick_labels(ax.yaxis, midpoints, texts)
    xlim = scores.min(initial=0) - 0.05, min(1, scores.max(initial=0) + 0.1)
    ax.set(xlim=xlim, ylim=(bands.sum(), 0), xlabel="silhouette", ylabel="cluster")
    return ax
