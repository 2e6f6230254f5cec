"""The base class of results that store their `InputSpec`."""

from typing import Any

from .._core.serializable import Stored
from .._core.threads import ThreadExecutor
from .._data.labels import Clustering
from .._distances import MetricSpace
from .spec import InputSpec
from .validation import validate_input


class FittedResult(Stored, Clustering):
    """`predict`, the scores and the plots read the metric and the encoder from `_spec`."""

    _spec: InputSpec

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_spec": self._spec.to_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["_spec"] = InputSpec.from_dict(vars(self)["_spec"])

    def _validate_queries(self, X: Any, space: MetricSpace, workers: ThreadExecutor) -> MetricSpace:
        """Return the rows of `X` under the metric and in the units of the fitted `space`."""
        queries = validate_input(
            X,
            self._spec,
            workers,
            accept_sparse=space.is_sparse,
            keep_low_precision=not space.is_sparse,
        )
        return space.with_rows(queries.matrix, workers)
