"""The record of how rows are encoded and measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.columns import Schema
from .._data.feature_weights import FeatureWeights
from .._distances import EUCLIDEAN, Metric, as_metric
from .encoder import Encoder


class InputSpec(NamedTuple):
    """A call's options for its input. `validate_input` fits the encoder and the features."""

    metric: Metric = EUCLIDEAN
    scale: str | None = None  # the method by which to fit an encoder, if there is none yet
    allow_missing: bool = False
    encoder: Encoder | None = None
    columns: tuple[Any, ...] | None = None  # of the features, after any encoding
    n_features: int | None = None  # likewise
    feature_weights: FeatureWeights | None = None  # already applied by a fitted `encoder`

    @property
    def is_scaled(self) -> bool:
        return self.scale is not None or self.encoder is not None

    @property
    def schema(self) -> Schema | None:
        """The column types that `encoder` takes, with only the levels that have a feature."""
        return self.encoder.pooled_schema if self.encoder else None

    def to_options(self) -> InputSpec:
        """Drop all that was fitted except the encoder, so that any features are accepted."""
        metric = replace(self.metric, state={})
        return self._replace(metric=metric, scale=None, columns=None, n_features=None)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data. The keys are a file format."""
        return {
            "metric": self.metric.name,
            "metric_params": dict(self.metric.params),
            "metric_state": dict(self.metric.state),
            "allow_missing": self.allow_missing,
            "encoder": self.encoder,
            "columns": self.columns,
            "n_features": self.n_features,
        } | ({"feature_weights": self.feature_weights} if self.feature_weights else {})

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        fields = dict(state)
        arguments = [fields.pop(key, None) for key in ("metric", "metric_params", "metric_state")]
        return cls(as_metric(*arguments), **fields)


@dataclass(frozen=True)
class MatrixMetric:
    """The callable metric of `AgglomerativeClustering`, which maps X to all its distances."""

    compute_matrix: Callable[[Any], Any]

    def __call__(self, first: Any, second: Any) -> float:
        return float(np.asarray(self.compute_matrix(np.array([first, second])))[0, 1])
