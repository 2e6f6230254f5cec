"""The parameters of a Gaussian mixture, in scikit-learn's shapes."""

from typing import NamedTuple, NoReturn

import numpy as np

from .._core import memory
from .._core.threads import ThreadExecutor
from .._input import Scaling
from .._kernels.jit import Array
from .._kernels.mixture.cholesky import factor_matrices

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")
_MATRIX_COPIES = 10  # at the peak of an iteration, besides one for each thread


def check_model_size(
    k: int, n_features: int, covariance_type: str, workers: ThreadExecutor
) -> None:
    n_matrices = {"full": k, "tied": 1}.get(covariance_type, 0)
    n_bytes = 8 * n_matrices * n_features**2 * (_MATRIX_COPIES + workers.n_threads)
    operation = f"A mixture with {covariance_type!r} covariances of {n_features:,} features"
    memory.check_available(
        n_bytes, None, operation, "Use covariance_type='diag', or fewer features."
    )


class MixtureParameters(NamedTuple):
    """The field names are a file format."""

    covariance_type: str
    weights: Array
    means: Array
    covariances: Array  # (k, d, d), (d, d), (k, d) or (k,), by `COVARIANCE_TYPES`

    @property
    def has_matrices(self) -> bool:
        return self.covariance_type in ("full", "tied")

    @property
    def n_free(self) -> int:
        """The number of free parameters."""
        (k, d), size = self.means.shape, self.covariances.size
        return k - 1 + k * d + (size // d * (d + 1) // 2 if self.has_matrices else size)

    def get_variances(self) -> Array:
        """Return the (k, d) variances."""
        values = self.covariances
        if self.has_matrices:
            values = np.diagonal(values, axis1=-2, axis2=-1)
        is_spherical = self.covariance_type == "spherical"
        return np.broadcast_to(values[:, None] if is_spherical else values, self.means.shape)

    def rescale(self, scaling: Scaling, undo: bool = False) -> MixtureParameters:
        """Convert from original units to those of `scaling`, or back.

        Spherical variances stay. So do all covariances under "quantile", which is not linear.
        """
        if scaling._knots:
            convert = scaling._decode_points if undo else scaling._encode_points
            return self._replace(means=convert(self.means))
        scales = np.where(scaling.scales > 0, scaling.scales, 1)
        means = (
            self.means * scales + scaling.means if undo else (self.means - scaling.means) / scales
        )
        factors = np.outer(scales, scales) if self.has_matrices else scales**2
        covariances = self.covariances
        if self.covariance_type != "spherical":
            covariances = covariances * factors if undo else covariances / factors
        return self._replace(means=means, covariances=covariances)

    def _raise_singular(self, component: int) -> NoReturn:
        subject = (
            "The tied covariance"
            if self.covariance_type == "tied"
            else f"The covariance of component {component}"
        )
        raise ValueError(
            f"{subject} is singular: its rows are equal, or lie in fewer dimensions than X has "
            "features. Increase reg_covar, or reduce n_components."
        )

    def factor_covariances(self, workers: ThreadExecutor) -> tuple[Array, Array]:
        """Return square roots of the covariances, and their inverses.

        They are (k or 1, d, d) lower Cholesky factors, or else (k, d) standard deviations.
        """
        if not self.has_matrices:
            if not (is_positive := (self.get_variances() > 0).all(axis=1)).all():
                self._raise_singular(int(is_positive.argmin()))
            roots = np.sqrt(self.get_variances(), dtype=float)
            return roots, 1 / roots
        matrices = np.array(self.covariances, float, order="C", ndmin=3)
        roots, inverses = np.zeros((2, *matrices.shape))
        cost = matrices.shape[1] ** 2 * (5 + 0.1 * matrices.shape[1])
        workers.parallel_for(factor_matrices, len(matrices), cost, matrices, roots, inverses)
        if (is_singular := np.isnan(roots[:, -1, -1])).any():
            self._raise_singular(int(is_singular.argmax()))
        return roots, inverses
