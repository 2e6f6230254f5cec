"""Time fastclust and its peers, check their results, and print each benchmark's table."""

import argparse
import sys
import time

from .. import blas  # noqa: F401
from . import report
from .registry import BENCHMARKS
from .runner import run_benchmark


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(BENCHMARKS)} (default: all)")
    exclusive = parser.add_mutually_exclusive_group()
    exclusive.add_argument("--write", action="store_true", help="write docs/benchmarks/NAME.md")
    exclusive.add_argument("--only", default="", help="regular expression for case titles")
    parser.add_argument(
        "--time-factor", type=float, default=1, help="multiplier of each case's time budget"
    )
    parser.add_argument("--keep-blas-settings", action="store_true", help="keep OPENBLAS_CORETYPE")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark: {', '.join(sorted(unknown))}")
    return arguments


def main() -> int:
    arguments, n_failures = _parse_arguments(), 0
    for name in arguments.names or BENCHMARKS:
        benchmark = BENCHMARKS[name]
        benchmark = benchmark._replace(time_budget=benchmark.time_budget * arguments.time_factor)
        start, lines = time.perf_counter(), [report.format_page_header(name, benchmark)]
        print(lines[0], flush=True)
        for row in run_benchmark(benchmark, arguments.only):
            print(row, flush=True)
            lines.append(row)
            n_failures += report.is_failure(row)
        lines.append(report.format_page_footer(time.perf_counter() - start))
        print(lines[-1], end="\n\n", flush=True)
        if arguments.write:
            report.get_page_path(name).write_text("\n".join(lines) + "\n", "utf-8")
    print(f"Cases that crashed or failed a check: {n_failures}")
    return 1 if n_failures else 0


if __name__ == "__main__":
    sys.exit(main())
