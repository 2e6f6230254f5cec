"""The Gaussian mixture as an estimator."""

import math
import operator
import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import _gaussian_mixture as original
from sklearn.utils._array_api import get_namespace
from sklearn.utils.validation import check_is_fitted, check_random_state

from ..._core.docstrings import fill_docstring
from ..._core.serializable import Stored, public_in
from ..._core.threads import ThreadExecutor
from ..._data.containers import is_frame, is_sparse
from ..._data.dataset import Dataset
from ..._input import InputSpec, validate_input
from ..._kernels.jit import Array
from ...mixture import EMFit, MixtureModel, MixtureParameters, estimate_from_centers, run_em
from ...mixture.parameters import check_model_size
from ...mixture.passes import LABEL, LOG_LIKELIHOOD, RESPONSIBILITIES
from ...mixture.rows import as_mixture_dataset, map_rows
from ..call_log import record_call, record_fallback
from .kmeans import KMeans, kmeans_plusplus
from .patched_meta import PatchedEstimatorMeta
from .search_input import read_search_rows, suppress_rejection

# A subclass that overrides one of these methods defines another model, which scikit-learn computes.
_EXTENSION_METHODS = (
    "_initialize _initialize_parameters _e_step _m_step _compute_lower_bound _estimate_log_prob "
    "_estimate_log_prob_resp _estimate_log_weights _estimate_weighted_log_prob"
)

_NATIVE_CONDITIONS = (
    "a dense X, array_api_dispatch=False, and a class that overrides no private method of "
    "scikit-learn's GaussianMixture"
)


@public_in("fastclust")
@fill_docstring
class GaussianMixture(Stored, original.GaussianMixture, metaclass=PatchedEstimatorMeta):
    """A mixture of Gaussians, as a subclass of `sklearn.mixture.GaussianMixture`.

    Parameters
    ----------
    n_components : int, default 1
        The number of Gaussians, from 1 to the number of rows.
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
        Each component has its own matrix, all share one, each has a variance for each feature, or
        each has a single variance.
    tol : float, default 1e-3
        Stop once the mean log-likelihood of a row changes by less than this.
    reg_covar : float, default 1e-6
        A constant that is added to every variance.
    max_iter : int, default 100
        The maximum number of iterations per run.
    n_init : int, default 1
        The number of runs, of which the one with the highest `lower_bound_` is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default "kmeans"
        Start from the clusters of `KMeans`, the rows that `kmeans_plusplus` selects, random
        responsibilities, or random rows. Only "random" allocates an (n, n_components) array.
    weights_init : array-like of shape (n_components,), optional
        Initial mixing proportions, which replace those from `init_params`.
    means_init : array-like of shape (n_components, d), optional
        Initial means, which replace those from `init_params`.
    precisions_init : array-like, optional
        Initial inverse covariances, in the shape of `covariances_`.
    {random_state}
    warm_start : bool, default False
        Continue from the previous fit, in a single run.
    verbose : int, default 0
        If positive, print each run's iterations when it ends.
    verbose_interval : int, default 10
        The number of iterations per printed line.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The mixing proportions.
    means_ : ndarray of shape (n_components, d)
        The means. All parameters are float32 for float32 rows, and otherwise float64.
    covariances_ : ndarray
        The covariances, of shape (n_components, d, d) if "full", (d, d) if "tied",
        (n_components, d) if "diag", and (n_components,) if "spherical".
    precisions_ : ndarray
        Their inverses.
    precisions_cholesky_ : ndarray
        The upper triangular factors of `precisions_`, which predictions use.
    converged_ : bool
        False if `max_iter` ended the best run.
    n_iter_ : int
        The number of iterations in the best run.
    lower_bound_ : float
        The last of `lower_bounds_`.
    lower_bounds_ : list of float
        The mean log-likelihood of a row at the start of each iteration of the best run.
    {features_in}

    See Also
    --------
    gaussian_mixture : The same model, with missing values, tables and data beyond memory.

    Notes
    -----
    On float64 data, the same `random_state` gives scikit-learn's parameters, up to rounding.

    References
    ----------
    .. [1] Dempster, Laird and Rubin (1977), "Maximum likelihood from incomplete data via the EM
       algorithm".

    Examples
    --------
    >>> model = GaussianMixture(2, random_state=0).fit([[0], [1], [2], [20], [24], [28]])
    >>> sorted(model.means_.round(1).tolist())
    [[1.0], [24.0]]
    """

    lower_bound_: float

    @property
    def _has_matrices(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _read_rows(self, X: Any, *, reset: bool) -> Array | None:
        """Return `X` as float32 or float64, or None if scikit-learn must handle or reject it."""
        is_extended = any(
            getattr(type(self), name) is not getattr(original.GaussianMixture, name)
            for name in _EXTENSION_METHODS.split()
        )
        if is_extended or is_sparse(X) or get_config()["array_api_dispatch"]:
            return None
        rows = read_search_rows(self, X, reset=reset, allow_nonfinite=True)
        # scikit-learn converts narrower types to float64, and fastclust to float32.
        dtypes = getattr(X, "dtypes", ()) if is_frame(X) else [getattr(X, "dtype", None)]
        has_float32 = any(str(dtype).lower() == "float32" for dtype in dtypes)
        return rows if has_float32 else rows.astype(float, copy=False)

    def _estimate_start(
        self, data: Dataset, rows: Array, weights: Array | None, rng: np.random.RandomState
    ) -> MixtureParameters:
        """Apply `init_params`, with scikit-learn's sequence of random numbers."""
        (n, d), k = rows.shape, self.n_components
        kind, reg_covar = self.covariance_type, self.reg_covar
        if self.init_params == "kmeans":
            kmeans = KMeans(k, n_init=1, random_state=rng).fit(rows, sample_weight=weights)
            centers = kmeans.cluster_centers_.astype(float)
            return estimate_from_centers(data, centers, np.ones(d), kind, np.full(d, reg_covar))
        shares = None if weights is None else weights / weights.sum()
        rows = rows.astype(float, copy=False)
        if self.init_params == "random":
            responsibilities = rng.uniform(size=(n, k))
            responsibilities /= responsibilities.sum(axis=1, keepdims=True)
            members = rows
            if shares is not None:
                responsibilities *= n * shares[:, None]
        elif self.init_params == "k-means++":
            members = kmeans_plusplus(rows, k, sample_weight=weights, random_state=rng)[0]
            responsibilities = np.eye(k)
        else:
            members, responsibilities = rows[rng.choice(n, k, replace=False, p=shares)], np.eye(k)
        sizes, means, covariances = original._estimate_gaussian_parameters(
            members, responsibilities, reg_covar, kind
        )
        if kind == "tied" and shares is not None:  # scikit-learn's formula assumes unit weights
            covariances = np.cov(rows.T, aweights=shares, bias=True) + reg_covar * np.eye(d)
        elif kind == "tied" and members is not rows:  # it sums over all rows, not just `members`
            covariances = original._estimate_gaussian_covariances_tied(
                None, rows, sizes, means, reg_covar
            )
        return MixtureParameters(kind, sizes / n, means, covariances)

    def _choose_start(self, is_warm: bool, *arguments: Any) -> MixtureParameters:
        """Return the fitted or given parameters, and the others from `_estimate_start`."""
        weights, means, precisions = self.weights_init, self.means_init, self.precisions_init
        if is_warm:
            weights, means = self.weights_, self.means_
            factors = np.asarray(self.precisions_cholesky_, float)
            precisions = factors @ factors.mT if self._has_matrices else factors**2
            if np.shape(means) != (self.n_components, self.n_features_in_):
                raise ValueError(f"warm_start cannot change the shape {np.shape(means)} of means_.")
        invert = np.linalg.inv if self._has_matrices else np.reciprocal
        covariances = None if precisions is None else invert(np.asarray(precisions, float))
        fields = {"weights": weights, "means": means, "covariances": covariances}
        given: dict[str, Any] = {
            name: np.array(value, float) for name, value in fields.items() if value is not None
        }
        if len(given) == len(fields):
            return MixtureParameters(self.covariance_type, **given)
        return self._estimate_start(*arguments)._replace(**given)

    def _print_history(self, fit: EMFit, previous: float) -> None:
        for iteration, bound in enumerate(fit.history, 1):
            self._print_verbose_msg_iter_end(iteration, bound - previous)
            previous = bound
        if fit.history:
            self._print_verbose_msg_init_end(previous, fit.converged)

    def _fit_natively(self, rows: Array, sample_weight: Any) -> None:
        (n, d), k, workers = rows.shape, self.n_components, ThreadExecutor()
        if n < max(k, 2):
            raise ValueError(f"n_samples={n} should be >= 2 and >= n_components={k}.")
        self._check_parameters(rows, xp=get_namespace(rows)[0])
        check_model_size(k, d, self.covariance_type, workers)
        validated = validate_input(rows, InputSpec(), workers, sample_weight=sample_weight)
        data = as_mixture_dataset(validated.matrix, workers, validated.weights)
        is_warm = self.warm_start and hasattr(self, "converged_")
        previous = float(self.lower_bound_) if is_warm else -math.inf
        rng, best_bound = check_random_state(self.random_state), -math.inf
        for run in range(1 if is_warm else self.n_init):
            self._print_verbose_msg_init_beg(run)
            start = self._choose_start(is_warm, data, rows, validated.weights, rng)
            fit = run_em(data, start, np.full(d, self.reg_covar), self.max_iter, self.tol, previous)
            self._print_history(fit, previous)
            bound = fit.history[-1] if fit.history else -math.inf
            if bound > best_bound or best_bound == -math.inf:
                best, best_bound = fit, bound
        _, *arrays = parameters = best.parameters
        inverses = parameters.factor_covariances(workers)[1]
        if self.covariance_type == "spherical":
            inverses = inverses[:, 0]
        factors = (inverses.mT if self._has_matrices else inverses).reshape(arrays[-1].shape)
        self._set_parameters(tuple(np.array(a, rows.dtype, order="C") for a in (*arrays, factors)))
        self.converged_, self.n_iter_ = bool(best.converged), len(best.history)
        self.lower_bound_, self.lower_bounds_ = best_bound, best.history
        if best.history and not best.converged:
            message = (
                "Best performing initialization did not converge. Try different init parameters, "
                "or increase max_iter, tol, or check for degenerate data."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _fit(self, X: Any, sample_weight: Any) -> None:
        self._validate_params()
        with record_call("GaussianMixture"):
            rows = self._read_rows(X, reset=True)
            if sample_weight is not None:  # which scikit-learn does not take
                if rows is None:
                    raise ValueError(f"sample_weight needs {_NATIVE_CONDITIONS}.")
                return self._fit_natively(rows, sample_weight)
            if rows is not None:
                with suppress_rejection(rows):
                    return self._fit_natively(rows, None)
            record_fallback(f"fastclust needs {_NATIVE_CONDITIONS}")
            super().fit_predict(X)
        return None

    def _predict(self, method: str, X: Any, columns: int | slice) -> Array:
        """Return `columns` of `MixtureModel.describe`, or else call scikit-learn's `method`."""
        check_is_fitted(self)
        if (rows := self._read_rows(X, reset=False)) is not None:
            with suppress_rejection(rows):
                model = self._build_model(rows.shape[1], workers := ThreadExecutor())
                dtype = np.result_type(rows, np.asarray(self.means_))
                shape = (0, len(self.means_)) if isinstance(columns, slice) else (0,)
                template = np.empty(shape, np.intp if columns == LABEL else dtype)
                matrix = validate_input(rows, InputSpec(), workers).matrix
                select = operator.itemgetter(np.s_[:, columns])
                return map_rows(model, select, template, matrix, workers)
        return getattr(super(), method)(X)

    def _build_model(self, d: int, workers: ThreadExecutor) -> MixtureModel:
        """Use the attributes that scikit-learn's predictions read, which users may assign."""
        weights, means, factors = (
            np.asarray(value, float)
            for value in (self.weights_, self.means_, self.precisions_cholesky_)
        )
        k = len(weights)
        shapes = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}
        if (means.shape, factors.shape) != ((k, d), shapes[self.covariance_type]):
            raise ValueError("means_ or precisions_cholesky_ has the wrong shape.")
        if not self._has_matrices:
            inverses = np.broadcast_to(factors.reshape(k, -1), (k, d))
        elif np.triu(inverses := factors.reshape(-1, d, d).mT, 1).any():
            raise ValueError("precisions_cholesky_ is not upper triangular.")
        parameters = MixtureParameters(self.covariance_type, weights, means, np.empty(0))
        return MixtureModel(parameters, workers, inverses=inverses)

    @fill_docstring
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the parameters by expectation-maximization.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The rows.
        {y}
        {sample_weight}

        Returns
        -------
        GaussianMixture
            This estimator, fitted.

        Examples
        --------
        >>> GaussianMixture().fit([[0], [4]], sample_weight=[3, 1]).means_.tolist()
        [[1.0]]
        """
        self._fit(X, sample_weight)
        return self

    @fill_docstring
    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and label each row with its most likely component.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The rows.
        {y}
        {sample_weight}

        Returns
        -------
        ndarray of shape (n,)
            The labels that `predict` returns.

        Examples
        --------
        >>> GaussianMixture(2, means_init=[[0], [9]]).fit_predict([[0], [1], [8], [9]]).tolist()
        [0, 0, 1, 1]
        """
        self._fit(X, sample_weight)
        return self._predict("predict", X, LABEL)

    def predict(self, X: Any) -> Array:
        """Label each row with its most likely component.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.

        Returns
        -------
        ndarray of shape (m,)
            The component of each row, the lowest on a tie.

        Examples
        --------
        >>> model = GaussianMixture(2, means_init=[[0], [9]]).fit([[0], [1], [8], [9]])
        >>> model.predict([[2], [7]]).tolist()
        [0, 1]
        """
        return self._predict("predict", X, LABEL)

    def predict_proba(self, X: Any) -> Array:
        """Give each row's probability of belonging to each component.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.

        Returns
        -------
        ndarray of shape (m, n_components)
            The responsibilities. Each row sums to 1.

        Examples
        --------
        >>> GaussianMixture(2).fit([[0], [1], [8], [9]]).predict_proba([[4.5]]).round(2).tolist()
        [[0.5, 0.5]]
        """
        return self._predict("predict_proba", X, slice(RESPONSIBILITIES, None))

    def score_samples(self, X: Any) -> Array:
        """Compute the log of the mixture's density at each row.

        Parameters
        ----------
        X : array-like of shape (m, d)
            Rows like those that were fitted.

        Returns
        -------
        ndarray of shape (m,)
            The log-likelihoods, from which `score`, `bic` and `aic` are computed.

        Examples
        --------
        >>> GaussianMixture().fit([[-1], [1]]).score_samples([[0], [3]]).round(2).tolist()
        [-0.92, -5.42]
        """
        return self._predict("score_samples", X, LOG_LIKELIHOOD)
