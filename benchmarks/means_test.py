"""The rejection rate of `means_test` at 5%: `python -m benchmarks.means_test [n_trials]`."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

import fastclust as fc

from .markdown import format_row

Sampler = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def draw_ratings(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return correlated integer ratings from 1 to 5."""
    latent = rng.normal(3.3, 0.7, shape) + rng.normal(0, 0.7, (shape[0], 1))
    return latent.round().clip(1, 5)


def draw_two_gaussians(
    separation: float, rng: np.random.Generator, shape: tuple[int, int]
) -> np.ndarray:
    X = rng.normal(size=shape)
    X[::2, 0] += separation
    return X


DISTRIBUTIONS: dict[str, Sampler] = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "Uniform": lambda rng, shape: rng.random(shape),
    "Exponential": lambda rng, shape: rng.exponential(size=shape),
    "Lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "Student's t₃": lambda rng, shape: rng.standard_t(3, shape),
    "Ratings from 1 to 5": draw_ratings,
    "Poisson counts": lambda rng, shape: rng.poisson(2, shape),
    "Coin flips": lambda rng, shape: rng.integers(2, size=shape),
    **{
        f"Two Gaussians, {separation} deviations apart": partial(draw_two_gaussians, separation)
        for separation in (3, 4, 5)
    },
}
# (n_rows, n_features, k)
SETTINGS = [(300, 1, 2), (300, 2, 2), (300, 10, 2), (300, 50, 2), (300, 5, 4), (1000, 3, 8)]


def compute_rejection_rate(
    sampler: Sampler, n_rows: int, n_features: int, k: int, n_trials: int
) -> float:
    rng, n_rejections = np.random.default_rng(0), 0
    for _ in range(n_trials):
        X = sampler(rng, (n_rows, n_features))
        labels = fc.kmeans(X, k, n_init=3, rng=rng).labels
        n_rejections += fc.means_test(X, labels, n_simulations=1, rng=rng).p_value <= 0.05
    return n_rejections / n_trials


def main(n_trials: int = 100) -> None:
    titles = (f"{n_rows:,} × {n_features}, k = {k}" for n_rows, n_features, k in SETTINGS)
    print(format_row("Rows", *titles))
    print(format_row("---", *["---:"] * len(SETTINGS)))
    for name, sampler in DISTRIBUTIONS.items():
        rates = (
            f"{compute_rejection_rate(sampler, *setting, n_trials):.0%}" for setting in SETTINGS
        )
        print(format_row(name, *rates), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
