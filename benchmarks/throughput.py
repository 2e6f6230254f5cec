"""Run asv's rows-per-second benchmarks at each size, and plot them in docs/throughput.svg."""

import subprocess
import sys

import numpy as np
from asv.results import iter_results
from matplotlib.figure import Figure

from .chart import ROOT, save_figure
from .suites.common import ROW_COUNTS
from .suites.kmeans import Fit

SUITE_LABELS = {
    "Predict": "predict",
    "Seeding": "seeding",
    "Iterations": "10 iterations",
    "Fit": "whole fit",
}


def measure_throughput() -> dict[str, np.ndarray]:
    """Return each suite's rows per second, with shape (n_sizes, n_feature_counts)."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    pattern = rf"^kmeans\.({'|'.join(SUITE_LABELS)})\.track_rows_per_second"
    options = "--python=same", "--set-commit-hash", commit, "--bench", pattern
    subprocess.run([sys.executable, "-m", "asv", "run", *options], cwd=ROOT, check=True)
    results = next(run for run in iter_results(ROOT / ".asv/results") if run.commit_hash == commit)
    keys = {suite: f"kmeans.{suite}.track_rows_per_second" for suite in SUITE_LABELS}
    return {
        suite: np.reshape(results.get_result_value(key, results.get_result_params(key)), (3, -1))
        for suite, key in keys.items()
    }


def plot_throughput(rates: dict[str, np.ndarray]) -> None:
    figure = Figure((7.5, 3.2), layout="constrained")
    axes = figure.subplots(1, len(Fit.params[1]), sharey=True)
    for column, (ax, n_features) in enumerate(zip(axes, Fit.params[1], strict=True)):
        for suite, label in SUITE_LABELS.items():
            ax.loglog(list(ROW_COUNTS.values()), rates[suite][:, column] / 1e6, "o-", label=label)
        ax.set(title=f"{n_features} features", xlabel="rows")
        ax.yaxis.set_major_formatter("{x:g}")
    axes[0].set_ylabel("million rows a second")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    save_figure(figure, "throughput.svg")


if __name__ == "__main__":
    plot_throughput(measure_throughput())
