"""Estimator behavior that applies only while `patch` is active."""

import contextlib
import re
from abc import ABCMeta
from typing import Any

import numpy as np
from sklearn import cluster, mixture
from sklearn.utils.validation import check_array

from ..._data.chunked import is_chunked

# Column dtypes that fastclust and scikit-learn convert alike. scikit-learn upcasts "Float32".
_PLAIN_DTYPE = re.compile(r"[uU]?[iI]nt\d+|float\d+|Float64|[bB]ool(ean)?")
_NAT_AS_FLOAT = -(2.0**63)


class PatchedEstimatorMeta(ABCMeta):
    """While a class replaces its scikit-learn base, instances of that base count as its own.

    `isinstance(model, cluster.KMeans)` must remain True for an unpickled scikit-learn model.
    """

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(instance.__class__, cls)

    def __subclasscheck__(cls, subclass: type) -> bool:
        if any(getattr(module, cls.__name__, None) is cls for module in (cluster, mixture)):
            return cls.__bases__[-1] in subclass.__mro__
        return super().__subclasscheck__(subclass)


def is_patched() -> bool:
    return isinstance(cluster.KMeans, PatchedEstimatorMeta)


def coerce_like_sklearn(frame: Any) -> Any:
    """Under `patch`, convert a frame of numeric strings or dates, which scikit-learn accepts."""
    if not is_patched() or is_chunked(frame):
        return frame
    if not all(_PLAIN_DTYPE.fullmatch(str(dtype)) for dtype in set(getattr(frame, "dtypes", ()))):
        with contextlib.suppress(TypeError, ValueError):
            values = check_array(frame, dtype=[np.float64, np.float32])
            if values.min() != _NAT_AS_FLOAT:
                return values
    return frame
