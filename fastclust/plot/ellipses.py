"""The ellipses of a Gaussian mixture's components in a linear projection."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from .._kernels.jit import Array
from ..mixture import GaussianMixtureResult
from .projection import LinearMap
from .style import get_colors

_SQUARED_RADIUS = -2 * np.log(0.05)  # of the region that holds 95% of a bivariate Gaussian


def _project_components(
    result: GaussianMixtureResult, linear_map: LinearMap
) -> tuple[Array, Array] | None:
    """Return (k, 2) means and (k, 2, 2) covariances, or None if a feature was not fitted."""
    (k, d), spec = result.means.shape, result._spec
    columns = spec.columns or range(d)
    if not all(column in columns for column in linear_map.columns):
        return None
    weights = np.zeros((d, 2))
    np.add.at(weights, [columns.index(name) for name in linear_map.columns], linear_map.weights)
    if result.covariance_type in ("full", "tied"):
        covariances = weights.T @ result.covariances @ weights
    else:
        variances = result.covariances.reshape(k, -1, 1)
        if result.covariance_type == "spherical" and spec.encoder:  # they are in scaled units
            variances = variances * spec.encoder.scaling.scales[:, None] ** 2
        covariances = weights.T @ (variances * weights)
    return result.means @ weights + linear_map.offset, np.broadcast_to(covariances, (k, 2, 2))


def draw_ellipses(
    ax: Axes, result: GaussianMixtureResult, linear_map: LinearMap, labels: Array, centers: Array
) -> None:
    """Outline 95% of each component. `centers` are the plotted means of the rows with `labels`."""
    if (components := _project_components(result, linear_map)) is None:
        return
    means, covariances = components
    deviations = np.sqrt(_SQUARED_RADIUS * covariances[labels].diagonal(axis1=1, axis2=2))
    if (abs(centers - means[labels]) > deviations).any(axis=1).mean() >= 0.5:
        return  # X is not in the units of the fit
    variances, vectors = np.linalg.eigh(covariances)
    lengths = 2 * np.sqrt(_SQUARED_RADIUS * variances.clip(min=0))
    angles = np.degrees(np.arctan2(vectors[:, 1, 0], vectors[:, 0, 0]))
    colors = 0.8 * get_colors(np.arange(len(means)))
    for mean, (width, height), angle, color in zip(means, lengths, angles, colors, strict=True):
        ax.add_patch(Ellipse(mean, width, height, angle=angle, fill=False, color=color, zorder=2))
    ax.autoscale_view()
