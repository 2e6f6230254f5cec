"""Validation of `feature_weights`."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._kernels.jit import Array

type FeatureWeights = Mapping[Any, float]


def as_column_weights(feature_weights: Any, labels: Sequence[Any]) -> Array:
    """Return a weight for each column, by default 1. `labels` are compared as strings."""
    if feature_weights is None:
        return np.ones(len(labels))
    if not hasattr(feature_weights, "items"):
        raise ValueError(
            f"feature_weights is a {type(feature_weights).__name__}. Give a dict from column "
            "names, or from indices if X has no names, to weights."
        )
    names = list(map(str, labels))
    weights = dict.fromkeys(names, 1.0)
    for name, weight in feature_weights.items():
        if str(name) not in weights:
            raise ValueError(
                f"feature_weights has the key {name!r}, which is not a column of X. "
                f"Use names such as {', '.join(map(repr, labels[:12]))}."
            )
        if not (isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf):
            raise ValueError(
                f"feature_weights has {weight!r} for {name!r}. Give a finite weight of 0 or more."
            )
        weights[str(name)] = float(weight)
    column_weights = np.array([weights[name] for name in names])
    if not column_weights.any():
        raise ValueError(
            "feature_weights is 0 for every column. Give some column a positive weight."
        )
    return column_weights
