"""Format a benchmark's Markdown page, and parse it for the summary tables."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

import psutil
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

from ..markdown import format_header, format_row
from .timing import Benchmark, CaseResult
from .worker import get_worker_versions

PAGE_DIRECTORY = Path(__file__).parents[2] / "docs/benchmarks"
_FAILED, _CRASHED = "**failed**", "**crashed**"
_PACKAGES = (
    "fastclust numpy numba scipy scikit-learn fastcluster faiss-cpu rabitqlib quitefastmst "
    "kmedoids onebatch dbscan fast_hdbscan pynndescent igraph networkit evoc umap-learn"
)


def get_page_path(name: str) -> Path:
    return PAGE_DIRECTORY / f"{name}.md"


def format_ratio(ratio: float) -> str:
    """Format `ratio` with two significant digits, or as an integer from 10 upward."""
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:#.2g}×"


def _format_duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds > 0.999 else ("ms", 1e3) if seconds > 999e-6 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def format_page_header(name: str, benchmark: Benchmark) -> str:
    ratio_title = "Slowdown" if benchmark.is_slowdown else "Speed-up"
    titles = "Case", "fastclust", "Peers, fastest first", ratio_title, "On one thread", "Check"
    return f"# {name}\n\n{benchmark.description}\n\n{format_header(*titles)}"


def format_result_row(title: str, result: CaseResult, benchmark: Benchmark) -> str:
    peer_seconds = result.peer_seconds
    peers = sorted(peer_seconds, key=peer_seconds.get)
    speedup = peer_seconds[peers[0]] / result.seconds
    serial_times = [peer_seconds[peer] for peer in peers if peer.is_serial]
    check_results = (result.check_results[peer] for peer in peers)
    return format_row(
        title,
        _format_duration(result.seconds),
        "; ".join(
            f"{peer.name}{'†' * peer.is_serial} {_format_duration(peer_seconds[peer])}"
            for peer in peers
        ),
        format_ratio(1 / speedup if benchmark.is_slowdown else speedup),
        format_ratio(serial_times[0] / result.serial_seconds) if serial_times else "",
        "; ".join(text if passed else f"{_FAILED}: {text}" for passed, text in check_results),
    )


def format_crash_row(title: str, reason: str) -> str:
    return format_row(title, "", "", "", "", f"{_CRASHED}: {reason}")


def is_failure(row: str) -> bool:
    return _FAILED in row or _CRASHED in row


def format_page_footer(seconds: float) -> str:
    # Virtual machines hide the vendor's model name, so use LLVM's.
    processor = f"{platform.machine()} {get_host_cpu_name()}"
    kernels = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    installed = {package.name: package.version for package in distributions()}
    versions = ", ".join(
        f"{name} {installed[name]}" for name in _PACKAGES.split() if name in installed
    )
    if worker_versions := get_worker_versions():
        versions += f"; in the worker process, {worker_versions}"
    return (
        "\n† uses one thread. [Performance](../performance.md#method) explains the columns.\n\n"
        f"Run in {seconds:.0f} s on {psutil.cpu_count()} CPUs of {processor}, with BLAS kernels "
        f"for {' and '.join(kernels)}; Python {platform.python_version()}, {versions}."
    )


class PageSummary(NamedTuple):
    n_cases: int
    n_failures: int  # cases that crashed or failed a check
    fastest_peers: list[str]  # each was the fastest in at least one case
    ratios: list[float]
    serial_ratios: list[float]


def summarize_page(name: str, pattern: str = "") -> PageSummary:
    """Summarize the cases on the page `name` whose titles match `pattern`."""
    page = get_page_path(name).read_text("utf-8")
    rows = [text.split(" | ") for text in re.findall(r"(?m)^\| (.*) \|$", page)[2:]]
    rows = [row for row in rows if re.search(pattern, row[0])]
    ratios = ([float(row[i].strip("×").replace(",", "")) for row in rows if row[i]] for i in (3, 4))
    peers = {row[2].split(";")[0].rsplit(" ", 2)[0] for row in rows if row[2]}
    n_failures = sum(is_failure(row[-1]) for row in rows)
    return PageSummary(len(rows), n_failures, sorted(peers, key=str.lower), *ratios)
