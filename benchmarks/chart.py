"""Summarize the pages in docs/benchmarks: write their index, the headline tables and speed.svg."""

import re
import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .compare.registry import BENCHMARKS
from .compare.report import PageSummary, format_ratio, get_page_path, summarize_page
from .markdown import format_header, format_row

ROOT = Path(__file__).parents[1]
HEADLINES = {  # workload: (page name, regular expression for the case titles to include)
    "k-means, 30 iterations": ("kmeans-iterations", ""),
    "k-means, whole fit": ("kmeans-fit", ""),
    "k-means, `predict`": ("kmeans-predict", ""),
    "Embeddings, default fit": ("e-means", "auto,"),
    "Embeddings, 10 iterations": ("embeddings", "fit,"),
    "Embeddings, `predict`": ("embeddings-predict", "predict,"),
    "Embeddings, `predict` of one row": ("embeddings-predict", "one row"),
    "Embeddings, many centers": ("embeddings", "approximate"),
    "Embeddings, many centers, equal inertia": ("many-centers", ""),
    "k-means with size limits": ("limits", ""),
    "Many k-means problems at once": ("many", ""),
    "Optimal clusters of one feature": ("optimal", ""),
    "k-medoids": ("kmedoids", ""),
    "Whole trees of embeddings": ("linkage-embeddings", "cosine|euclidean"),
    "Complete, average and weighted linkage": ("linkage-rows", ""),
    "Ward, centroid and median linkage": ("linkage-centers", ""),
    "Single linkage": ("linkage-single", ""),
    "Linkage from distances": ("linkage-condensed", ""),
    "Exact nearest neighbors": ("neighbors", ""),
    "Approximate nearest neighbors": ("approximate-neighbors", ""),
    "DBSCAN": ("dbscan", ""),
    "HDBSCAN": ("hdbscan", ""),
    "Leiden on a graph": ("leiden", ""),
    "Embeddings to topics": ("topics", ""),
    "Gaussian mixtures, full covariances": ("mixtures", "^full"),
    "Gaussian mixtures, diagonal covariances": ("mixtures", "^diag"),
    "Gower distances": ("gower", ""),
    "Choosing k": ("choose-k", ""),
    "Scores of two labelings": ("metrics-labels", "2,000,000"),
}
_README_WORKLOADS = (
    "k-means, whole fit",
    "Embeddings, default fit",
    "Ward, centroid and median linkage",
    "Exact nearest neighbors",
    "DBSCAN",
    "HDBSCAN",
    "Embeddings to topics",
    "Gaussian mixtures, full covariances",
)
_SUMMARY_TITLES = "Fastest peer", "Speed-up", "On one thread"


def _format_range(ratios: list[float]) -> str:
    extremes = (min(ratios), max(ratios)) if ratios else ()
    return " to ".join(dict.fromkeys(map(format_ratio, extremes)))


def _format_summary_cells(summary: PageSummary) -> list[str]:
    speedup = _format_range(summary.ratios)
    if summary.n_failures:
        speedup += f" ({summary.n_failures} of {summary.n_cases} cases failed)"
    return [", ".join(summary.fastest_peers), speedup, _format_range(summary.serial_ratios)]


def write_index() -> None:
    lines = [format_header("Benchmark", *_SUMMARY_TITLES, "Mean", "Duration")]
    for name, benchmark in BENCHMARKS.items():
        summary = summarize_page(name)
        link = f"[{name}]({name}.md){', as a slowdown' if benchmark.is_slowdown else ''}"
        mean = format_ratio(statistics.geometric_mean(summary.ratios)) if summary.ratios else ""
        duration = re.search(r"Run in (\d+ s)", get_page_path(name).read_text("utf-8"))[1]
        lines.append(format_row(link, *_format_summary_cells(summary), mean, duration))
    introduction = (
        "# Benchmarks\n\nEach page lists every case of its benchmark. This table has the minimum "
        "and maximum ratio of each, and\nthe geometric mean. † marks a peer that uses one thread. "
        "A case fails if it crashes or its result\ndoes not pass the check. "
        "[Performance](../performance.md#method) gives the method.\n"
    )
    get_page_path("README").write_text("\n".join([introduction, *lines, ""]), "utf-8")


def write_headlines(summaries: dict[str, PageSummary], path: Path) -> None:
    lines = [format_header("Workload", *_SUMMARY_TITLES)]
    for workload, summary in summaries.items():
        target = get_page_path(HEADLINES[workload][0]).relative_to(path.parent).as_posix()
        lines.append(format_row(f"[{workload}]({target})", *_format_summary_cells(summary)))
    lines.append("\n† uses one thread, so the last column limits fastclust to one as well.\n")
    before, _, after = re.split(
        r"(?s)(?<=<!-- speeds -->\n)(.*)(?=<!-- end -->)", path.read_text("utf-8")
    )
    path.write_text(before + "\n".join(lines) + after, "utf-8")


def plot_speedups(summaries: dict[str, PageSummary]) -> None:
    ax = Figure((7.5, 6.8), layout="constrained").subplots()
    for workload, summary in summaries.items():
        if ratios := summary.ratios:
            labels = [workload.replace("`", "")] * len(ratios)
            ax.plot(ratios, labels, "o", color="#1f77b4", alpha=0.5)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="times as fast as the fastest peer: one dot for each case")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.invert_yaxis()
    save_figure(ax.figure, "speed.svg")


def save_figure(figure: Figure, filename: str) -> None:
    """Apply the shared axes style, and write a reproducible SVG to docs/`filename`."""
    for ax in figure.axes:
        ax.grid(color="#e5e5e5")
        ax.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastclust"}):
        figure.savefig(ROOT / "docs" / filename, metadata={"Date": None})


if __name__ == "__main__":
    summaries = {workload: summarize_page(*source) for workload, source in HEADLINES.items()}
    write_headlines({name: summaries[name] for name in _README_WORKLOADS}, ROOT / "README.md")
    write_headlines(summaries, ROOT / "docs/performance.md")
    plot_speedups(summaries)
    write_index()
