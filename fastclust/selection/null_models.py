"""Null models: unclustered samples with the variances of the data."""

import numpy as np

from .._kernels.jit import Array


def compute_principal_scales(X: Array) -> Array:
    """Return the nonzero singular values of the centered `X`."""
    centered = X - X[0].astype(np.float64)
    scales = np.linalg.svd(centered - centered.mean(axis=0), compute_uv=False)[: len(X) - 1]
    if not scales.any():
        raise ValueError(
            "All rows of X are equal, so there is nothing to cluster. Give rows that differ."
        )
    return scales[scales > 1e-12 * scales[0]]


def sample_gaussian(scales: Array, n_rows: int, rng: np.random.Generator) -> Array:
    """Draw a Gaussian sample whose singular values are exactly `scales`."""
    noise = rng.standard_normal((n_rows, len(scales)))
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * scales


def sample_uniform(scales: Array, n_rows: int, rng: np.random.Generator) -> Array:
    """Draw a uniform sample from a box, with the centered column norms `scales`."""
    noise = rng.random((n_rows, len(scales)))
    noise -= noise.mean(axis=0)
    return noise * (scales / np.linalg.norm(noise, axis=0))


def draw_fixed_indices(n: int, size: int) -> Array:
    """Return at most `size` sorted random indices below `n`, from a fixed seed."""
    return np.sort(np.random.default_rng(0).choice(n, min(n, size), replace=False))
