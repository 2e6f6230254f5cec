"""The result of `gaussian_mixture`."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_count, as_generator
from .._core.docstrings import fill_docstring
from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._input import FittedResult, Input, InputSpec
from .._kernels.jit import Array
from .em import EMFit
from .parameters import MixtureParameters
from .passes import LABEL, LOG_LIKELIHOOD, RESPONSIBILITIES, MixtureModel
from .rows import Summary, map_rows, read_mixture_input

_SELECT_LABELS = operator.itemgetter(np.s_[:, LABEL]), np.empty(0, np.int32)


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class GaussianMixtureResult(Report, FittedResult):
    """A mixture of Gaussians, as fitted by `gaussian_mixture`.

    Editing the attributes does not change the model. With `scale`, the likelihoods and spherical
    variances are those of the scaled rows, and the other parameters are in the original units.

    Attributes
    ----------
    weights : ndarray of shape (k,)
        The mixing proportions, which sum to 1.
    means : ndarray of shape (k, d)
        The components' means.
    covariances : ndarray
        Their covariances, of shape (k, d, d) if "full", (d, d) if "tied", (k, d) if "diag", and
        (k,) if "spherical". Under ``scale="quantile"`` they are in scaled units.
    covariance_type : str
        One of those four names.
    labels : ndarray of shape (n,)
        Each row's most likely component. Dask input gives a lazy Dask array.
    sizes : ndarray of shape (k,)
        The number of rows with each label.
    log_likelihood : float
        The sum of the rows' log-likelihoods, times their weights.
    bic : float
        The Bayesian information criterion. Lower is better, as in scikit-learn.
    aic : float
        Akaike's information criterion. Lower is better.
    icl : float
        The integrated completed likelihood, which adds a penalty for overlap to `bic`.
    history : ndarray of shape (n_iter,)
        The mean log-likelihood of a row at the start of each iteration.
    converged : bool
        False if `max_iter` ended the run.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.gaussian_mixture([[0], [1], [2], [10], [14], [18]], 2, init=[[0], [9]])
    component  weight  rows
            0  0.4999     3
            1  0.5001     3
    Covariances 'full'. Log-likelihood -15.6142, BIC 40.1873. Converged in 2 iterations.
    """

    weights: NDArray[np.float64]
    means: NDArray[np.float64]
    covariances: NDArray[np.float64]
    covariance_type: str
    labels: NDArray[np.int32]
    sizes: NDArray[np.intp]
    log_likelihood: float
    bic: float
    aic: float
    icl: float
    history: NDArray[np.float64]
    converged: bool
    _parameters: dict[str, Any]  # in the units of the encoded rows
    _spec: InputSpec

    @classmethod
    def _from_fit(cls, fit: EMFit, summary: Summary, rows: Input, workers: ThreadExecutor) -> Self:
        parameters, spec = fit.parameters, rows.spec
        if (labels := summary.labels) is None:
            model = MixtureModel(parameters, workers, spec.allow_missing)
            labels = map_rows(model, *_SELECT_LABELS, rows.matrix, workers)
        deviance = -2 * summary.log_likelihood
        bic = deviance + parameters.n_free * math.log(summary.weight)
        shown = parameters.rescale(spec.encoder.scaling, undo=True) if spec.encoder else parameters
        return cls(
            weights=shown.weights.copy(),
            means=shown.means.copy(),
            covariances=shown.covariances.copy(),
            covariance_type=shown.covariance_type,
            labels=labels,
            sizes=summary.sizes,
            log_likelihood=summary.log_likelihood,
            bic=bic,
            aic=deviance + 2 * parameters.n_free,
            icl=bic - 2 * summary.log_responsibility,
            history=np.array(fit.history),
            converged=fit.converged,
            _parameters=parameters._asdict(),
            _spec=spec,
        )

    @property
    def n_clusters(self) -> int:
        """The number of components."""
        return len(self.sizes)

    @property
    def n_iter(self) -> int:
        """The number of iterations of the best run."""
        return len(self.history)

    @cached_property
    def _model(self) -> MixtureModel:
        parameters = MixtureParameters(**self._parameters)
        return MixtureModel(parameters, ThreadExecutor(1), self._spec.allow_missing)

    def _map_rows(self, X: ArrayLike, n_threads: int | None, select: Any, template: Array) -> Any:
        workers = ThreadExecutor(n_threads)
        matrix = read_mixture_input(X, self._spec, workers).matrix
        return map_rows(self._model, select, template, matrix, workers)

    @fill_docstring
    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Label each row with its most likely component.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The component of each row, the lowest on a tie. Dask input gives a lazy Dask array.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.gaussian_mixture([[0], [1], [2], [10], [14], [18]], 2, init=[[0], [9]])
        >>> result.predict([[3], [5]]).tolist()
        [0, 1]
        """
        return self._map_rows(X, n_threads, *_SELECT_LABELS)

    @fill_docstring
    def predict_proba(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Give each row's probability of belonging to each component.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.
        {n_threads}

        Returns
        -------
        ndarray of shape (m, k)
            The responsibilities. Each row sums to 1.

        Examples
        --------
        >>> import fastclust as fc
        >>> result = fc.gaussian_mixture([[0], [1], [2], [10], [14], [18]], 2, init=[[0], [9]])
        >>> result.predict_proba([[4]]).round(2).tolist()
        [[0.33, 0.67]]
        """
        select = operator.itemgetter(np.s_[:, RESPONSIBILITIES:])
        return self._map_rows(X, n_threads, select, np.empty((0, self.n_clusters)))

    @fill_docstring
    def score_samples(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Compute the log of the mixture's density at each row.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The log-likelihoods. For a row with missing values it is that of the observed ones.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.gaussian_mixture([[-1], [1]], 1).score_samples([[0], [3]]).round(2).tolist()
        [-0.92, -5.42]
        """
        return self._map_rows(
            X, n_threads, operator.itemgetter(np.s_[:, LOG_LIKELIHOOD]), np.empty(0)
        )

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Score how anomalous each row is, by its negative log-likelihood.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The negative of `score_samples`, which is higher for an anomaly.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.gaussian_mixture([[-1], [1]], 1).score_outliers([[0], [3]]).round(2).tolist()
        [0.92, 5.42]
        """
        return -self.score_samples(X, n_threads=n_threads)

    @fill_docstring
    def sample(
        self, n_samples: int = 1, *, rng: Any = None
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Draw rows from the mixture.

        Parameters
        ----------
        n_samples : int, default 1
            The number of rows.
        {rng}

        Returns
        -------
        X : ndarray of shape (n_samples, d)
            The rows, in random order and in the units of `means`.
        labels : ndarray of shape (n_samples,)
            The component that each was drawn from.

        Examples
        --------
        >>> import fastclust as fc
        >>> X, labels = fc.gaussian_mixture([[-1], [1]], 1).sample(1000, rng=0)
        >>> X.shape, float(X.std().round(1))
        ((1000, 1), 1.0)
        """
        generator, parameters = as_generator(rng), self._model.parameters
        size = as_count(n_samples, "n_samples")
        labels = generator.choice(self.n_clusters, size, p=parameters.weights).astype(np.int32)
        rows = generator.standard_normal((size, parameters.means.shape[1]))
        roots = parameters.factor_covariances(ThreadExecutor(1))[0]
        for component, mean in enumerate(parameters.means):
            noise, root = rows[labels == component], roots[min(component, len(roots) - 1)]
            rows[labels == component] = mean + (noise @ root.T if root.ndim == 2 else noise * root)
        return self._spec.encoder.decode_centers(rows) if self._spec.encoder else rows, labels

    def _get_columns(self) -> dict[str, Any]:
        return {"component": range(self.n_clusters), "weight": self.weights, "rows": self.sizes}

    def _format_summary(self) -> list[str]:
        status = "Converged in" if self.converged else "max_iter stopped the run after"
        return [
            f"Covariances {self.covariance_type!r}. Log-likelihood {self.log_likelihood:.6g}, "
            f"BIC {self.bic:.6g}. {status} {self.n_iter:,} iteration{'s' * (self.n_iter != 1)}."
        ]
