"""The plot of the scores of `choose_k`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._core.arguments import check_choice
from .._core.docstrings import fill_docstring
from ..mixture import COVARIANCE_TYPES
from ..selection import KChoice
from .style import DARK_GRAY, get_axes, get_colors

_SPACING = 0.15  # between panels, as a fraction of the panel height


def _create_panels(ax: Axes, count: int) -> list[Axes]:
    """Split `ax` into `count` panels from top to bottom. A single panel is `ax` itself."""
    if count == 1:
        return [ax]
    step = 1 / (count - _SPACING)
    bounds = ((0, index * step, 1, step * (1 - _SPACING)) for index in reversed(range(count)))
    panels = [ax.inset_axes(rectangle, sharex=ax) for rectangle in bounds]
    ax.yaxis.set_visible(False)
    ax.spines[:].set_visible(False)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelbottom=False)
    return panels


def _draw_score(panel: Axes, choice: KChoice, name: str) -> None:
    table, color = choice.table, get_colors(np.zeros(1, int))[0]
    values = np.where(np.isfinite(table[name]), table[name], np.nan)
    errors = table["gap_error"] if name == "gap" else None
    if f"{name}_full" in table:
        colors = get_colors(np.arange(len(COVARIANCE_TYPES)))
        for label, color in zip(COVARIANCE_TYPES, colors, strict=True):
            panel.plot(table["k"], table[f"{name}_{label}"], ".-", color=color, label=label)
        panel.legend(fontsize="small", frameon=False, ncols=2)
    else:
        panel.errorbar(table["k"], values, errors, marker="o", markersize=3, color=color)
    if name in choice.votes:
        is_best = table["k"] == choice.votes[name]
        best = table["k"][is_best], values[is_best]
        panel.plot(*best, "o", color=DARK_GRAY, markersize=9, fillstyle="none")
    if choice.k in table["k"]:
        panel.axvline(choice.k, color=DARK_GRAY, linestyle="--", linewidth=1)
    panel.set_ylabel(name.replace("_", "\n"), rotation=0, ha="right", va="center")
    panel.yaxis.set_major_locator(MaxNLocator(3, integer=name == "peaks", min_n_ticks=1))
    panel.margins(y=0.2)


@fill_docstring
def choose_k(
    choice: KChoice, scores: str | Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw scores against the number of clusters, each on its own axis.

    A dashed line marks the recommendation, and a circle the best k of each criterion. For
    Gaussian mixtures, BIC and ICL have a line for each covariance type.

    Parameters
    ----------
    choice : KChoice
        The result of `fastclust.choose_k`.
    scores : str or sequence of str, optional
        The columns of its table to draw. By default the overall score and the criteria in `votes`.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on. With several scores, its `child_axes` are their panels.

    See Also
    --------
    fastclust.choose_k : Recommend a number of clusters.

    Examples
    --------
    >>> import fastclust as fc
    >>> from matplotlib.figure import Figure
    >>> choice = fc.choose_k(np.random.default_rng(0).random((60, 2)), 4, rng=0)
    >>> choose_k(choice, "gap", ax=Figure().subplots()).get_xlabel()
    'number of clusters, k'
    """
    if scores is None:
        scores = ("score", *choice.votes) if choice.votes else ("silhouette", "gap", "stability")
        scores = [name for name in dict.fromkeys(scores) if name in choice.table]
    names = [scores] if isinstance(scores, str) else list(scores)
    for name in names:
        check_choice(name, "An entry of scores", choice.table)
    ax = get_axes(ax)
    for panel, name in zip(_create_panels(ax, len(names)), names, strict=True):
        _draw_score(panel, choice, name)
    k_values = choice.table["k"]
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="number of clusters, k", xlim=(k_values[0] - 0.5, k_values[-1] + 0.5))
    title = f"recommended: k = {choice.k}" if choice.k > 1 else "no evidence for any of these k"
    ax.set_title(title, fontsize="medium")
    return ax
