"""The distance between results, as a function of the distance between their starts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.serializable import public_in
from .._kernels.jit import Array


@public_in("fastclust.selection")
class Curve(NamedTuple):
    """A step function ε(δ): starts within δ of each other gave results within ε.

    Attributes
    ----------
    delta : ndarray
        The distances between starts that occurred, in increasing order.
    epsilon : ndarray
        The largest distance between the results of starts within each `delta`.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.stability([[0], [1], [10], [11]], 2, rng=0).curve.delta.tolist()
    [0, 6, 8]
    """

    delta: NDArray[np.int64]
    epsilon: NDArray[np.int64]

    @classmethod
    def of(cls, start_distances: Array, result_distances: Array) -> Curve:
        """Build the curve from pairs of runs.

        Parameters
        ----------
        start_distances : ndarray
            The distance between the starts of each pair.
        result_distances : ndarray
            The distance between their results, in the same shape.

        Returns
        -------
        Curve
            The running maximum of the result distances, by increasing start distance.

        Examples
        --------
        >>> Curve.of(np.array([0, 4, 6]), np.array([0, 8, 2])).epsilon.tolist()
        [0, 8, 8]
        """
        delta, indices = np.unique(start_distances, return_inverse=True)
        maxima = np.zeros(len(delta), np.int64)
        np.maximum.at(maxima, indices.ravel(), result_distances.ravel())
        return cls(delta, np.maximum.accumulate(maxima))

    def at(self, delta: float) -> int:
        """Evaluate ε(δ).

        Parameters
        ----------
        delta : float
            A cross-sum distance between starts.

        Returns
        -------
        int
            The largest distance between the results of starts that are within `delta`.

        Examples
        --------
        >>> Curve(np.array([0, 4]), np.array([0, 8])).at(5)
        8
        """
        return int(self.epsilon[self.delta <= delta].max(initial=0))
