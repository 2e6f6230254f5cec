"""The empirical exponents of each job's time and peak memory, over a tenfold increase in size."""

import argparse
import math
import re

from .compare.public_api import SWEEPS
from .compare.timing import Call, measure_best_times
from .markdown import format_header, format_row
from .suites.common import measure_peak_memory


def _measure_costs(call: Call) -> tuple[float, int]:
    return measure_best_times([call], 0.02)[0].seconds, measure_peak_memory(call)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.complexity", description=__doc__)
    parser.add_argument("--only", default="", help="regular expression for job titles")
    pattern = parser.parse_args().only
    print(
        format_header(
            "Job", "Expected exponent", "Time exponent", "Memory exponent", "Time", "Memory"
        )
    )
    for sweep in SWEEPS.values():
        medium_costs, large_costs = (
            {
                title: _measure_costs(job.call)
                for title, job in sweep.generate_jobs(size)
                if re.search(pattern, title)
            }
            for size in sweep.sizes[1:]
        )
        for title, (seconds, peak) in large_costs.items():
            ratios = seconds / medium_costs[title][0], peak / medium_costs[title][1]
            exponents = (f"{math.log10(ratio):.2f}" for ratio in ratios)
            costs = f"{seconds * 1e3:.3g} ms", f"{peak / 1e6:.3g} MB"
            print(format_row(title, sweep.expected_exponent, *exponents, *costs), flush=True)


if __name__ == "__main__":
    main()
