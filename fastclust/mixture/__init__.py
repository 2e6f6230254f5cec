"""Gaussian mixtures, and the components of their fit that `_compat` uses."""

from .em import EMFit, estimate_from_centers, run_em
from .fit import gaussian_mixture
from .parameters import COVARIANCE_TYPES, MixtureParameters
from .passes import MixtureModel
from .result import GaussianMixtureResult

__all__ = [
    "COVARIANCE_TYPES",
    "EMFit",
    "GaussianMixtureResult",
    "MixtureModel",
    "MixtureParameters",
    "estimate_from_centers",
    "gaussian_mixture",
    "run_em",
]
