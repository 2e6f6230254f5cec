"""Plot inertia against time for fastclust and each k-means peer, in docs/inertia.svg."""

from . import blas  # noqa: F401

# isort: split
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import fastclust as fc

from .chart import save_figure
from .compare import kmeans_peers as peers
from .compare.kmeans import format_title
from .compare.timing import Call, time_call, wait_until_idle
from .markdown import format_header, format_row
from .realdata import load

DATASET, N_ROWS, N_CLUSTERS = "sentences", 60_000, 1024


class Point(NamedTuple):
    label: str  # the number of passes, or empty for a method with a single point
    seconds: float
    inertia: float


def make_calls(X: np.ndarray, k: int) -> dict[str, dict[str, Call]]:
    """Return each method's calls by their point's label. A call labels `X` and returns centers."""

    def fit(**options: object) -> np.ndarray:
        return fc.kmeans(X, k, rng=0, **options).centers

    return {
        "fastclust, approximate": {
            str(n): partial(fit, algorithm="approximate", max_iter=n) for n in (1, 2, 4, 8)
        },
        "fastclust, default": {"": fit},
        "fastclust, k-means++": {"": partial(fit, init="k-means++")},
        "e-means": {str(n): partial(peers.run_e_means, X, k, nepochs=n) for n in (1, 2, 5, 10)},
        "faiss Kmeans": {str(n): partial(peers.run_faiss, X, k, n) for n in (3, 10, 25)},
        "SuperKMeans": {str(n): partial(peers.run_superkmeans, X, k, n) for n in (3, 10, 25)},
        "SuperKMeans, hierarchical": {"": partial(peers.run_hierarchical_superkmeans, X, k)},
        "rabitqlib QGEMeans": {str(n): partial(peers.run_rabitqlib, X, k, niter=n) for n in (2, 8)},
    }


def measure_curves(X: np.ndarray, k: int) -> dict[str, list[Point]]:
    """Time each call once, and print a table row for it."""
    print(format_header("Method", "Passes", "Time", "Inertia"))
    curves: dict[str, list[Point]] = {}
    for method, calls in make_calls(X, k).items():
        for label, call in calls.items():
            if method.startswith("fastclust"):
                call()  # compiles or loads the kernels
            wait_until_idle()
            seconds, centers = time_call(call)
            inertia = peers.compute_exact_inertia(X, centers)
            curves.setdefault(method, []).append(Point(label, seconds, inertia))
            print(format_row(method, label, f"{seconds:.2f} s", f"{inertia:,.1f}"), flush=True)
    return curves


def plot_curves(curves: dict[str, list[Point]], title: str) -> Figure:
    figure = Figure((7.5, 4.2), layout="constrained")
    ax, baseline = figure.subplots(), curves["fastclust, default"][0].inertia
    for method, points in curves.items():
        coordinates = [(point.seconds, point.inertia / baseline - 1) for point in points]
        style = "o-" if method.startswith("fastclust") else "s--"
        ax.plot(*zip(*coordinates, strict=True), style, label=method, markersize=5, linewidth=1)
        for point, xy in zip(points, coordinates, strict=True):
            ax.annotate(point.label, xy, (4, 4), textcoords="offset points", fontsize=8)
    ax.set(title=title, xscale="log", ylabel="inertia relative to the default fit")
    ax.set_xlabel("seconds, with the number of passes beside each point")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.yaxis.set_major_formatter("{x:+z.1%}")
    figure.legend(loc="outside right", frameon=False, fontsize=9)
    return figure


if __name__ == "__main__":
    X = load(DATASET, N_ROWS)
    title = format_title(DATASET, X, N_CLUSTERS)
    save_figure(plot_curves(measure_curves(X, N_CLUSTERS), title), "inertia.svg")
