"""The model of a `KChoice`, which labels new rows.

Its state is a dictionary. "result" is a result of fastclust, which takes raw rows. "user_model" is
the result of a user's function, which takes validated ones. Without either, "reference" and
"labels" serve nearest-neighbor prediction, unless distances were clustered.
"""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import centroids
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.labels import get_labels
from .._data.matrix import as_rows
from .._distances import restore_space
from .._input import FittedResult, InputSpec, validate_input
from .._kernels.jit import Array
from ..centroids import KMeansResult
from ..hierarchy import Agglomeration
from ..medoids import KMedoidsResult, kmedoids
from .clusterings.fits import Fit
from .clusterings.methods import ClusteringMethod
from .observations import Observations, find_nearest_rows
from .sampling import Sample

type ModelState = dict[str, Any]


def _store_rows(
    X: Any, data: Observations, indices: Array, labels: Array
) -> tuple[ModelState, InputSpec]:
    """Return the state that predicts by the nearest of the rows at `indices`, and its spec."""
    if data.spec.metric.is_precomputed:
        return {}, data.spec
    space = data.space
    rows = space.rows[indices]
    if not (data.gower or data.spec.encoder) and (dtype := as_rows(X, "X").dtype).kind in "biuf":
        rows = rows.astype(dtype, copy=False)
    state = {"labels": labels[indices], "reference": space.to_reference(rows=rows)}
    return state, data.spec._replace(metric=space.metric)


def _adapt_to_raw_rows(
    X: Any, data: Observations, fit: KMeansResult | KMedoidsResult
) -> KMeansResult | KMedoidsResult:
    """Convert a fit on `data.values` to a result that takes rows like those of `X`."""
    metric, encoder, columns = data.spec.metric, data.spec.encoder, data.spec.columns
    if isinstance(fit, KMeansResult):
        if encoder:
            centers = encoder.decode_centers(fit.centers)
            fit = replace(fit, centers=centers, _encoder=encoder, _scaled_centers=fit.centers)
        return replace(fit, columns=columns)
    if metric.is_mixed or metric.is_geographic:
        # These metrics depend on the columns' types or names. The medoids are already optimal.
        options: dict[str, Any] = data.table_options | {"init": fit.medoids}
        return kmedoids(X, fit.n_clusters, sample_size=data.n if data.gower else None, **options)
    return replace(fit, _spec=fit._spec._replace(columns=columns))


def _refit_population(
    X: Any, method: ClusteringMethod, study: Sample, fit: KMeansResult | KMedoidsResult
) -> KMeansResult | KMedoidsResult:
    """Fit all the rows and their weights, starting from the sample's `fit` where possible."""
    population, k, rng = study.population, len(fit.sizes), np.random.default_rng(0)
    options: dict[str, Any] = {"sample_weight": population.weights, "rng": rng}
    if isinstance(fit, KMedoidsResult):
        init = study.restrict(np.arange(population.n))[fit.medoids]
        return kmedoids(X, k, init=init, **options, **population.table_options)
    if method.name == "kmeans":
        refit = population.apply(centroids.kmeans, k, init=fit.centers, **options)
    else:
        refit = cast(KMeansResult, method.fit_refined(population, k, population.weights, rng))
    return _adapt_to_raw_rows(X, population, refit)


def build_model(
    X: Any, method: ClusteringMethod, study: Sample, k: int, fit: Fit, labels: Array
) -> tuple[Array, ModelState, InputSpec]:
    """Return the labels, the model state and its spec for the `fit` that has these `labels`.

    If `k` is 1, a model of one cluster replaces `fit`.
    """
    result: Agglomeration | KMeansResult | KMedoidsResult | None = None
    data, is_sampled = study.data, study.rows is not None
    indices = data.select_reference_rows(np.arange(data.n))
    if method.refit and not is_sampled:
        result = method.refit(X, k, **data.table_options)
    elif method.name and isinstance(fit, KMeansResult | KMedoidsResult):
        if k == 1:
            (fit,) = method.sweep(data, [1], np.random.default_rng(0), is_thorough=False)
            assert isinstance(fit, KMeansResult | KMedoidsResult)
        if is_sampled:
            result = _refit_population(X, method, study, fit)
        else:
            result = _adapt_to_raw_rows(X, data, fit)
    if k == 1:
        labels, indices = np.zeros_like(labels), indices[:1]
    # With an empty cluster, a result would predict indices that `labels` does not use.
    if result is not None and result.sizes.all() and (k > 1 or not holds_rows({"result": result})):
        return result.labels, {"result": result}, result._spec
    if data.has_rows and hasattr(fit, "predict") and np.array_equal(get_labels(fit), labels):
        if is_sampled:
            labels = np.asarray(fit.predict(study.population.values), np.int32)
        return labels, {"user_model": fit}, data.spec
    return study.extend(labels), *_store_rows(X, data, indices, labels)


def holds_rows(state: ModelState) -> bool:
    """Return True if `state` has the clustered rows, as opposed to one row for each cluster."""
    if "labels" in state:
        return len(state["labels"]) > state["labels"].max() + 1
    return getattr(state.get("result", state.get("user_model")), "_holds_rows", False)


@public_in("fastclust.selection")
@dataclass(frozen=True, eq=False, repr=False)
class ChoiceModel(FittedResult):
    """The `model` of a `KChoice` whose method has no result that takes raw rows."""

    labels: NDArray[np.int32]
    _state: ModelState
    _spec: InputSpec

    def predict(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.int32]:
        """Label new rows, as `KChoice.predict` does."""
        if self._spec.metric.is_precomputed or not self._state:
            raise ValueError(
                "predict requires a model of rows, but this choice came from distances, or from an "
                "older pickle that has no model. Call choose_k on the feature matrix X."
            )
        # With k = 1 every label is 0, even if the state is that of a larger k.
        return self._predict_rows(X, ThreadExecutor(n_threads)) * self.labels.any()

    def _predict_rows(self, X: Any, workers: ThreadExecutor) -> Array:
        state = self._state
        if "result" in state:
            return state["result"].predict(X, n_threads=workers.n_threads)
        if "reference" in state:
            space = restore_space(state["reference"], self._spec.metric)
            queries = self._validate_queries(X, space, workers)
            return state["labels"][find_nearest_rows(queries, space, workers)]
        # A user's function was given an array, so what it fitted is given one too.
        rows = validate_input(X, self._spec, workers, accept_sparse=False, keep_low_precision=False)
        return np.asarray(state["user_model"].predict(rows.matrix.values), np.int32)

    def _unwrap(self) -> Any:
        """Return the method's own result if it takes raw rows and has these labels, else self."""
        user_model = None if self._spec.encoder else self._state.get("user_model")
        result = self._state.get("result", user_model)
        is_usable = result is not None and np.array_equal(get_labels(result), self.labels)
        return result if is_usable else self

    def __repr__(self) -> str:
        counts = f"{len(self.labels):,} rows in {self.labels.max() + 1:,} clusters"
        return f"ChoiceModel({counts}{', holds the rows' * holds_rows(self._state)})"
