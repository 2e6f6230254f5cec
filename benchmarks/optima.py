"""The time of `refine`, and its excess inertia over the minimum that a much longer search finds."""

import argparse
import statistics
import time
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_iris

import fastclust as fc

from .markdown import format_header, format_row
from .realdata import load


def make_jittered_grid(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return patches of a noisy square grid, which has many local optima of similar inertia."""
    side = int((1.5 * n_rows) ** 0.5)
    grid = np.indices((side, side)).reshape(2, -1).T
    waves = np.sin(grid @ rng.normal(0, 12 / side, (2, 6)) + rng.uniform(0, 2 * np.pi, 6))
    height = waves.sum(axis=1) + rng.normal(size=len(grid))
    return grid[height.argsort()[:n_rows]] + rng.normal(0, 0.1, (n_rows, 2))


def generate_problems() -> Iterator[tuple[str, np.ndarray, int]]:
    rng = np.random.default_rng(1)
    yield from (("Iris", load_iris().data, k) for k in (5, 10))
    for n_rows in (1000, 3000):
        for name, X in (
            ("cities", load("cities", n_rows)),
            ("grid", make_jittered_grid(n_rows, rng)),
        ):
            yield from ((f"{name}, n = {n_rows:,}", X, k) for k in (10, 25, 50, 100))


def search_min_inertia(X: np.ndarray, k: int, n_runs: int) -> float:
    """Chain `n_runs` fits with `refine="thorough"`, each initialized with the best centers."""
    result = fc.kmeans(X, k, rng=0)
    for run in range(n_runs):
        result = fc.kmeans(X, k, result.centers, refine="thorough", rng=1000 + run)
    return result.inertia


def run_fits(X: np.ndarray, k: int, refine: bool | str, n_seeds: int) -> tuple[np.ndarray, float]:
    """Return the inertia for each seed, and the median time."""
    inertias, seconds = [], []
    for seed in range(n_seeds):
        start = time.perf_counter()
        inertias.append(fc.kmeans(X, k, refine=refine, rng=seed).inertia)
        seconds.append(time.perf_counter() - start)
    return np.array(inertias), statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.optima", description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="runs of each setting")
    parser.add_argument("--reference", type=int, default=10, help="runs in the long search")
    parser.add_argument("--only", default="", help="substring of the problem titles to run")
    arguments = parser.parse_args()
    titles = "`True`, mean", '`"thorough"`, mean', "Worst", "Time, relative to `True`"
    print(format_header("Problem", "Minimum", *titles))
    for name, X, k in generate_problems():
        if arguments.only not in (title := f"{name}, k = {k}"):
            continue
        reference = search_min_inertia(X, k, arguments.reference)
        refined, refined_seconds = run_fits(X, k, True, arguments.seeds)
        thorough, thorough_seconds = run_fits(X, k, "thorough", arguments.seeds)
        minimum = min(reference, refined.min(), thorough.min())
        inertias = refined.mean(), thorough.mean(), thorough.max()
        excesses = (f"{max(inertia / minimum - 1, 0):.2%}" for inertia in inertias)
        time_ratio = f"{thorough_seconds / refined_seconds:.0f}×"
        print(format_row(title, f"{minimum:.6g}", *excesses, time_ratio), flush=True)


if __name__ == "__main__":
    main()
