"""Conversion of a model's attributes to and from JSON nodes and arrays.

None, booleans, numbers, strings and dictionaries map to themselves. Any other value becomes a list
that starts with its kind, such as `["tuple", 1, 2]` or `["array", "model.centers", "<f8", [8, 2]]`.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.archives import Arrays
from .._data.containers import is_instance, is_sparse

_COLLECTIONS = {"list": list, "tuple": tuple, "frozenset": frozenset}
# The classes that `save` accepts. A file can name only these and the private classes below.
MODEL_CLASSES = (
    "fastclust.Agglomeration",
    "fastclust.AgglomerativeClustering",
    "fastclust.BisectingKMeans",
    "fastclust.DBSCAN",
    "fastclust.DBSCANResult",
    "fastclust.HDBSCAN",
    "fastclust.GaussianMixture",
    "fastclust.GaussianMixtureResult",
    "fastclust.HDBSCANResult",
    "fastclust.KChoice",
    "fastclust.KMeans",
    "fastclust.KMeansResult",
    "fastclust.KMeansStream",
    "fastclust.KMedians",
    "fastclust.KMedoids",
    "fastclust.KMedoidsResult",
    "fastclust.KNeighborsTransformer",
    "fastclust.Leiden",
    "fastclust.LeidenResult",
    "fastclust.MiniBatchKMeans",
    "fastclust.NeighborIndex",
    "fastclust.Scaling",
    "fastclust.TableEncoder",
    "fastclust.hierarchy.MergeSchedule",
    "fastclust.metrics.Criteria",
    "fastclust.metrics.Profile",
    "fastclust.metrics.TermProfile",
    "fastclust.selection.ChoiceModel",
    "fastclust.MeansTest",
    "fastclust.Stability",
)
_STORED_CLASSES = (*MODEL_CLASSES, "fastclust._scaling.Encoder")
_CURVE_CLASS = "fastclust.selection.Curve"
_COLUMN_NAME_KEYS = ("columns", "_columns", "features", "sources")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
# Common types of column labels, each with its constructor and a function that returns the
# constructor's arguments. A subclass precedes its base class.
_CONSTRUCTORS: dict[str, tuple[str, Callable[[Any], tuple[Any, ...]]]] = {
    "builtins.bytes": ("builtins.bytes.fromhex", lambda value: (value.hex(),)),
    "builtins.complex": ("builtins.complex", lambda value: (value.real, value.imag)),
    "builtins.range": ("builtins.range", lambda value: (value.start, value.stop, value.step)),
    "decimal.Decimal": ("decimal.Decimal", lambda value: (str(value),)),
    "pandas.Interval": ("pandas.Interval", lambda value: (value.left, value.right, value.closed)),
    "pandas.Period": ("pandas.Period", lambda value: (str(value), value.freqstr)),
    "pandas.Timedelta": ("pandas.Timedelta", lambda value: (value.to_timedelta64(),)),
    "pandas.Timestamp": ("pandas.Timestamp", lambda value: (value.isoformat(),)),
    "datetime.datetime": ("datetime.datetime.fromisoformat", lambda value: (value.isoformat(),)),
    "datetime.date": ("datetime.date.fromisoformat", lambda value: (value.isoformat(),)),
    "datetime.time": ("datetime.time.fromisoformat", lambda value: (value.isoformat(),)),
    "datetime.timedelta": (
        "datetime.timedelta",
        lambda value: (value.days, value.seconds, value.microseconds),
    ),
}


class JsonEncoder:
    """Encodes values as JSON nodes, and collects their arrays. `path` names the attribute."""

    def __init__(self) -> None:
        self.arrays: Arrays = {}
        self._generators: dict[int, list[Any]] = {}

    def encode_attributes(self, values: dict[str, Any], path: str) -> dict[str, Any]:
        nodes: dict[str, Any] = {}
        for key, value in values.items():
            if key in _COLUMN_NAME_KEYS and isinstance(value, tuple):
                nodes[key] = self._encode_names(value, f"{path}.{key}")
            elif key == "levels" and isinstance(value, tuple):
                nodes[key] = ["tuple"]
                for i, names in enumerate(value):
                    nodes[key].append(self._encode_names(names, f"{path}.{key}.{i}"))
            elif key == "feature_weights" and hasattr(value, "items"):  # names match by string
                weights = {str(name): weight for name, weight in value.items()}
                nodes[key] = self._encode(weights, f"{path}.{key}")
            elif key == "_metadata_request":
                nodes[key] = _get_explicit_requests(value)
            else:
                nodes[key] = self._encode(value, f"{path}.{key}")
        return nodes

    def _encode_names(self, names: tuple[Any, ...], path: str) -> list[Any]:
        return ["tuple", *(self._encode_name(name, f"{path}.{i}") for i, name in enumerate(names))]

    def _encode_name(self, name: Any, path: str) -> Any:
        """Fall back to `str(name)`, which suffices because columns and levels match by string."""
        try:
            node = self._encode(name, path)
            return node if str(JsonDecoder(self.arrays).decode(node)) == str(name) else str(name)
        except TypeError, ValueError:
            return str(name)

    def _encode_items(self, items: Any, path: str) -> list[Any]:
        return [self._encode(item, f"{path}.{i}") for i, item in enumerate(items)]

    def _encode(self, value: Any, path: str) -> Any:
        if isinstance(value, np.generic):
            return ["scalar", self._encode_array(np.asarray(value), path)]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return self.encode_attributes(value, path)
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return self._encode_generator(value, path)
        if (kind := get_class_name(value)) in _STORED_CLASSES:
            return [kind, self.encode_attributes(value.__getstate__(), path)]
        if kind == _CURVE_CLASS:
            return [kind, *self._encode_items(value, path)]
        if is_sparse(value):
            csr = value.tocsr()
            return [
                "sparse",
                *self._encode_items((csr.data, csr.indices, csr.indptr, csr.shape), path),
            ]
        if hasattr(value, "__array__"):
            return self._encode_array(np.asarray(value), path)
        for kind, collection in _COLLECTIONS.items():
            if isinstance(value, collection):
                return [kind, *self._encode_items(value, path)]
        for kind, (_, get_arguments) in _CONSTRUCTORS.items():
            if is_instance(value, kind):
                return [kind, *self._encode_items(get_arguments(value), path)]
        description = "a function" if callable(value) else f"a {type(value).__name__}"
        raise TypeError(
            f"{path} is {description} ({value!r}), which cannot be saved without pickle. "
            "Use a name or an array instead, or pickle the model."
        )

    def _encode_array(self, array: Any, path: str) -> list[Any]:
        if array.dtype.hasobject:
            return ["objects", array.shape, *self._encode_items(array.ravel().tolist(), path)]
        self.arrays[path] = array
        return ["array", path, array.dtype.str, array.shape]

    def _encode_generator(self, rng: Any, path: str) -> list[Any]:
        """Attributes may share a generator, so the node records the first one's path."""
        if id(rng) not in self._generators:
            is_legacy = isinstance(rng, np.random.RandomState)
            state = rng.get_state(legacy=False) if is_legacy else rng.bit_generator.state
            if state["bit_generator"] not in _BIT_GENERATORS:
                raise TypeError(
                    f"{path} uses a {state['bit_generator']}, which cannot be saved without "
                    "pickle. Use one of NumPy's bit generators, or pickle the model."
                )
            kind = "RandomState" if is_legacy else "Generator"
            self._generators[id(rng)] = [kind, path, self._encode(state, path)]
        return self._generators[id(rng)]


class JsonDecoder:
    """Decodes JSON nodes. It calls only the constructors that this module lists."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._generators: dict[str, Any] = {}

    def decode(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case ["array", name, dtype, shape]:
                array = self._arrays[name]
                if (array.dtype.str, array.shape) != (dtype, tuple(shape)):
                    raise ValueError(f"{name} has the wrong dtype or shape")
                return array
            case ["scalar", array]:
                return self.decode(array)[()]
            case ["objects", shape, *items]:
                return np.fromiter(map(self.decode, items), object).reshape(shape)
            case {**nodes}:
                return {key: self.decode(item) for key, item in nodes.items()}
            case ["sparse", *parts]:
                from scipy.sparse import csr_array

                data, indices, indptr, shape = map(self.decode, parts)
                matrix = csr_array((data, indices, indptr), shape)
                matrix.check_format()
                return matrix
            case ["Generator" | "RandomState" as kind, path, state]:
                return self._generators.setdefault(
                    path, _restore_generator(kind, self.decode(state))
                )
            case [kind, state] if kind in _STORED_CLASSES:
                return restore_object(kind, self.decode(state))
            case [kind, delta, epsilon] if kind == _CURVE_CLASS:
                return pkgutil.resolve_name(kind)(self.decode(delta), self.decode(epsilon))
            case [kind, *items] if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](map(self.decode, items))
            case [kind, *arguments] if kind in _CONSTRUCTORS:
                return pkgutil.resolve_name(_CONSTRUCTORS[kind][0])(*map(self.decode, arguments))
        raise ValueError(f"unknown node {node!r:.60}")


def get_class_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"


def _get_explicit_requests(routing: Any) -> dict[str, dict[str, bool | str | None]]:
    """Return the arguments of an estimator's `set_*_request` calls, by method.

    The defaults are omitted: once set explicitly, they would disable scikit-learn's auto-requests.
    """
    return {
        method: {name: request.requests[name] for name in sorted(request._explicit_requests)}
        for method, request in vars(routing).items()
        if getattr(request, "_explicit_requests", None)
    }


def restore_object(class_name: str, state: dict[str, Any]) -> Any:
    instance = object.__new__(pkgutil.resolve_name(class_name))
    requests = state.pop("_metadata_request", {})
    instance.__setstate__(state)
    for method, aliases in requests.items():
        # `set_*_request` would raise while metadata routing is disabled.
        instance._metadata_request = instance.get_metadata_routing()
        for name, alias in aliases.items():
            getattr(instance._metadata_request, method).add_request(param=name, alias=alias)
    return instance


def _restore_generator(kind: str, state: dict[str, Any]) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"unknown bit generator {state['bit_generator']!r}")
    bit_generator = getattr(np.random, state["bit_generator"])()
    if kind == "Generator":
        bit_generator.state = state
        return np.random.Generator(bit_generator)
    rng = np.random.RandomState(bit_generator)
    rng.set_state(state)
    return rng
