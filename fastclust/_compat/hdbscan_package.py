"""The two calls that compute a fit of the hdbscan package.

The patch replaces only these, so the package's estimator, pickles and prediction functions stay.
"""

import inspect
import math
import traceback
from typing import Any

import numpy as np
from hdbscan import prediction
from hdbscan.hdbscan_ import BALLTREE_VALID_METRICS
from hdbscan.hdbscan_ import hdbscan as original_hdbscan

from .._kernels.jit import Array
from ..knn_graph import build_knn_graph
from .density import export_condensed_tree, export_linkage, fit_like_peers, translate_metric

_SIGNATURE = inspect.signature(original_hdbscan)
_TREE_ALGORITHMS = "prims_kdtree prims_balltree boruvka_kdtree boruvka_balltree"
_REQUIRED_VALUES = {
    "alpha": 1.0,
    "cluster_selection_persistence": 0.0,
    "cluster_selection_epsilon_max": math.inf,
    "gen_min_span_tree": False,
    "match_reference_implementation": False,
    "kwargs": {},  # the parameters of the metric
}
_SELECTION_OPTIONS = "cluster_selection_method cluster_selection_epsilon allow_single_cluster"


def _is_valid_algorithm(algorithm: str, metric: str) -> bool:
    if algorithm in _TREE_ALGORITHMS.split():
        return metric in BALLTREE_VALID_METRICS
    return algorithm in ("best", "generic")


def _is_called_by_flat_module() -> bool:
    """`HDBSCAN_flat` condenses the linkage again, and needs the same cluster ids as the fit's.

    Replacing that function instead would miss the programs that imported it before the patch.
    """
    frames = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_globals.get("__name__") == "hdbscan.flat" for frame, _ in frames)


def hdbscan(*args: Any, **kwargs: Any) -> tuple[Array, Array, Array, Array, Array, None]:
    """Return the labels, strengths, persistences, condensed tree, linkage and no spanning tree."""
    bound = _SIGNATURE.bind(*args, **kwargs)
    bound.apply_defaults()
    given = bound.arguments
    X, min_size, metric = given["X"], given["min_cluster_size"], given["metric"]
    min_samples = min_size if given["min_samples"] is None else given["min_samples"]
    if not (
        (metric := translate_metric(metric, given["p"]))
        and _is_valid_algorithm(given["algorithm"], metric)
        and given["leaf_size"] >= 1
        and len(np.shape(X)) == 2
        and not _is_called_by_flat_module()
        and all(given.get(name, value) == value for name, value in _REQUIRED_VALUES.items())
        and all(
            isinstance(count, int | np.integer) and count > 0 for count in (min_size, min_samples)
        )
    ):
        raise NotImplementedError("These arguments need the hdbscan package's own algorithms.")
    # The package's `min_samples` does not count the row itself.
    min_samples = max(2, min(min_samples + 1, np.shape(X)[0]))
    options = {name: given[name] for name in _SELECTION_OPTIONS.split()}
    options |= {"metric": metric, "max_cluster_size": given["max_cluster_size"] or None}
    result = fit_like_peers(X, min_size, min_samples, **options)

    tree, persistences = export_condensed_tree(result), np.ones(result.n_clusters)
    if (max_lambda := tree["lambda_val"].max()) < math.inf:
        persistences = result.stabilities / (result.sizes * max_lambda)
    labels = result.labels.astype(np.intp)
    return labels, result.probabilities, persistences, tree, export_linkage(result), None


def PredictionData(
    data: Array,
    condensed_tree: Any,
    min_samples: int,
    tree_type: str = "kdtree",
    metric: str = "euclidean",
) -> Any:
    """Return the package's object, with core distances from fastclust's search."""
    if not (native_metric := translate_metric(metric, None)):
        raise NotImplementedError(f"metric {metric!r} needs the hdbscan package's own search.")
    n_others = min_samples - 1  # unlike the fit, this counts the row itself
    distances = build_knn_graph(data, n_others, native_metric).data
    # With one neighbor, the constructor's own search ends at each row's leaf.
    result = prediction.PredictionData(data, condensed_tree, 1, tree_type, metric)
    result.core_distances = distances[n_others - 1 :: n_others].copy()
    return result
