"""Every migration of stored states to the current format.

A pickle names a function by its defining module, and one of format 0, which has no format number,
also names private classes. An import hook provides the old modules that no longer exist. There, a
public name resolves to the current object, and a private class to a placeholder, which is then
replaced with plain attributes.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

import numpy as np

type State = dict[str, Any]

# By package, every module that a pickle of an earlier release can name. Those that still exist are
# listed too, so that they can move without a change here.
_OLD_MODULES = {
    "fastclust": "_compat _distances _fastcluster _patch _saving _scaling _threads _warnings "
    "centroids estimators medoids",
    "fastclust._compat": "fastcluster patch scipy_vq sklearn",
    "fastclust._compat.sklearn": "kmeans",
    "fastclust._distances": "_space",
    "fastclust._kernels": "pairwise",
    "fastclust._scaling": "numeric",
    "fastclust.centroids": "_bisecting _kmeans _minibatch _result _sculley bisecting kmeans many "
    "minibatch",
    "fastclust.estimators": "_agglomerative _bisecting _kmeans _minibatch",
    "fastclust.hierarchy": "_agglomerate _cuts _dendrogram _diana _forms _linkage _ordering "
    "_schedule _statistics _tree agglomeration agglomerative algorithms support tree",
    "fastclust.hierarchy.algorithms": "diana",
    "fastclust.hierarchy.tree": "conversion correlation cuts dendrogram newick ordering schedule "
    "statistics",
    "fastclust.medoids": "fit",
    "fastclust.metrics": "_cross_sum _information _matching _pairs _profile _scatter _silhouette "
    "_table cross_sum distances information matching pairs scores silhouette table",
    "fastclust.plot": "_choose_k _clusters _heatmap _stability _studies _tables _tree tables tree",
    "fastclust.selection": "_choose_k _means_test _stability",
}
# By a component of an old module's name, the public module that exports its names, if not the root.
_PUBLIC_MODULES = {
    "hierarchy": "fastclust.hierarchy",
    "metrics": "fastclust.metrics",
    "plot": "fastclust.plot",
    "scipy_vq": "fastclust.vq",
    "selection": "fastclust.selection",
}


class _Placeholder:
    """Receives the attributes of an instance of an old private class."""


class _KernelPlaceholder(tuple[Any, ...]):
    """Replaces an old metric kernel, a named tuple that is now derived from the metric's name."""

    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls, fields)


def _convert_workers(workers: Any) -> State:
    return {"_n_threads": workers._asked}


def _convert_sculley(method: Any) -> State:
    return {
        "_counts": method.masses,
        "_batch_size": method.batch_size,
        "_n_since_last_reassign": method.unchecked_rows,
    }


def _convert_tree(tree: Any) -> State:
    merges = slice(len(tree.heights) + 1, None)
    return {"_heights": tree.heights, "_starts": tree.starts[merges], "_sizes": tree.sizes[merges]}


def _convert_placer(placer: Any) -> State:
    names = ("X", "metric", "params", "row_exponent", "columns")
    space = {name: getattr(placer.space, name) for name in names}
    groups = {"starts": placer.starts, "factors": placer.factors}
    return {"_reference": space | groups | {"reduction": placer.combine.__name__}}


_OLD_CLASSES = ("Sculley", "Space", "Tree", "Workers", "_Placer")
# For each attribute that held one of them, the attributes that replace it.
_CONVERSIONS = {
    "_method": _convert_sculley,
    "_placer": _convert_placer,
    "_tree": _convert_tree,
    "_workers": _convert_workers,
}


def _migrate_format_0(old: State) -> State:
    new: State = {}
    for name, value in old.items():
        if isinstance(value, _Placeholder):
            new |= _CONVERSIONS[name](value)
        else:
            new["_reference" if name == "_placer" else name] = value
    return new


def _infer_constant_features(encoder: Any, points: Any, are_means: bool) -> None:
    """Set `scaling.is_constant`, which format 1 lacks, from a model's scaled `points`.

    A constant feature has a scale of 1 and is 0 in every point. Under robust scaling, so can the
    medians or medoids of a varying integer feature be, unless the points `are_means`.
    """
    if encoder is None or len(points) < 2 or (encoder.scaling.is_robust and not are_means):
        return
    scales = encoder.scaling.scales
    is_zero = ~np.nan_to_num(points[:, : len(scales)]).any(axis=0)
    vars(encoder.scaling)["is_constant"] = encoder._is_numeric & (scales == 1) & is_zero


def _split_reference(old: State | None, encoder: Any, are_means: bool = True) -> State:
    """Move the metric and the columns out of a reference, into the "_spec"."""
    if old is None:
        return {"_reference": None, "_spec": {"metric": "precomputed"}}
    reference, X = dict(old), old["X"]
    metric, params = reference.pop("metric"), dict(reference.pop("params"))
    fitted_keys = params.keys() & {"typical", "shares", "kinds", "levels", "limits", "order"}
    fitted = {key: params.pop(key) for key in fitted_keys}
    has_extra_column = metric in ("cosine", "correlation", "spearman", "haversine") and not params
    _infer_constant_features(encoder, X, are_means)
    spec = {
        "metric": metric,
        "metric_params": params,
        "metric_state": fitted,
        "allow_missing": "shares" in fitted,
        "encoder": encoder,
        "columns": reference.pop("columns"),
        "n_features": X.shape[1] - (has_extra_column and isinstance(X, np.ndarray)),
    }
    return {"_reference": reference, "_spec": spec}


def _migrate_agglomeration(state: State) -> State:
    state |= _split_reference(state.get("_reference"), state.pop("_encoder", None))
    if reference := state["_reference"]:  # "X" holds all the rows, or else the cluster means
        point_count, sizes = reference["X"].shape[0], state["sizes"]
        holds_all = point_count == sizes.sum()
        reference["row_count"] = point_count if holds_all else int(np.count_nonzero(sizes == 1))
    # The reduction identifies only these two linkages. Average linkage stands for the others.
    linkages = {"minimum": "single", "maximum": "complete"}
    reduction = (reference or {}).get("reduction", "add")
    return state | {"_method_name": linkages.get(reduction, "average")}


def _migrate_kmedoids_result(state: State) -> State:
    encoder = state.pop("_encoder", None)
    return state | _split_reference(state.get("_reference"), encoder, are_means=False)


def _migrate_kmeans_result(state: State) -> State:
    are_means = state.get("metric", "euclidean") == "euclidean"
    _infer_constant_features(state.get("_encoder"), state.get("_scaled_centers"), are_means)
    return state | {"centers": np.array(state["centers"])}  # which may have been read-only


def _migrate_encoder(state: State) -> State:
    table = {key: state[key] for key in ("columns", "kinds", "levels", "allow_missing")}
    object.__setattr__(state["scaling"], "_table", table)
    return state


def _migrate_choice(state: State) -> State:
    old = state.get("_model") or {}
    encoder = old.get("encoder")
    model: State = {}
    spec: State = {"metric": "precomputed"}
    if "ours" in old:
        result = model["result"] = old["ours"]
        if encoder:  # a `KMeansResult` of the encoded rows
            centers = result.centers
            _infer_constant_features(encoder, centers, result.metric == "euclidean")
            decoded = encoder.decode_centers(centers)
            vars(result).update(centers=decoded, _encoder=encoder, _scaled_centers=centers)
        spec = result._spec.to_dict()
    elif "theirs" in old:
        model["user_model"] = old["theirs"]
        is_fastclust_result = hasattr(old["theirs"], "_reference")  # as k-medoids results have
        spec = old["theirs"]._spec.to_dict() if is_fastclust_result else {"metric": "euclidean"}
        spec |= {"encoder": encoder, "columns": old["columns"], "n_features": old["n_features"]}
    elif "space" in old:
        reference, spec = _split_reference(old["space"], encoder).values()
        model = {"reference": reference, "labels": old["labels"]}
    elif "rows" in old:
        model = {"reference": {"rows": old["rows"], "row_exponent": 0}, "labels": old["labels"]}
        n_features = old["rows"].shape[1]
        spec = {"metric": old["metric"], "columns": old["columns"], "n_features": n_features}
        spec["encoder"] = encoder
    elif "_model" not in state:
        spec = {"metric": "euclidean"}
    defaults: State = {"votes": {}, "runner_up": None, "_method_name": None}
    return defaults | state | {"_model": model, "_spec": spec}


def _migrate_profile(state: State) -> State:
    k, d = state["means"].shape
    return {
        "medians": np.full((k, d), np.nan),
        "overall_medians": np.full(d, np.nan),
        "missing_shares": np.zeros((k, d)),
        "sources": state["features"],
        "is_share": np.zeros(d, bool),
    } | state


# From format 1 to format 2, by the public name of the class.
_FORMAT_1_MIGRATIONS: dict[str, Callable[[State], State]] = {
    "fastclust.Agglomeration": _migrate_agglomeration,
    "fastclust.KChoice": _migrate_choice,
    "fastclust.KMeansResult": _migrate_kmeans_result,
    "fastclust.KMedoids": lambda state: {"method": "fasterpam"} | state,
    "fastclust.KMedoidsResult": _migrate_kmedoids_result,
    "fastclust.Stability": lambda state: state | {"_spec": {"metric": "euclidean"}},
    "fastclust._scaling.Encoder": _migrate_encoder,
    "fastclust.metrics.Profile": _migrate_profile,
}


def migrate_state(cls: type, state: State, version: int) -> State:
    """Convert the `state` of an instance of `cls` from the format `version` to the current one."""
    if version < 1:
        state = _migrate_format_0(state)
    if version < 2:
        for base in cls.__mro__:
            if migrate := _FORMAT_1_MIGRATIONS.get(f"{base.__module__}.{base.__name__}"):
                state = migrate(state)
    return state


def resolve_old_name(module_name: str, name: str) -> Any:
    if name in _OLD_CLASSES:
        return _Placeholder
    if name.startswith("_"):
        raise AttributeError(name)
    if module_name == "fastclust._kernels.pairwise":
        return _KernelPlaceholder
    exporters = filter(None, map(_PUBLIC_MODULES.get, module_name.split(".")))
    return getattr(import_module(next(exporters, "fastclust")), name)


class _OldModuleImporter:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if module not in _OLD_MODULES.get(package, "").split():
            return None
        return ModuleSpec(name, self, is_package=name in _OLD_MODULES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Use the default module creation."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(resolve_old_name, module.__name__)


def serve_old_modules() -> None:
    """Append the import hook, so that it only handles modules that no other finder locates."""
    sys.meta_path.append(_OldModuleImporter())
