"""The linkage methods, as Lance–Williams rules.

Lance and Williams (1967), "A general theory of classificatory sorting strategies".
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.arguments import check_choice
from .._data.matrix import as_numbers
from .._kernels.hierarchy.linkage.lance_williams import (
    AVERAGE,
    CENTROID,
    CONSTANT,
    TABLE,
    WARD,
    Rule,
)

Coefficients = Callable[[float, float, Any], Sequence[Any]]
MethodLike = str | Sequence[float] | Coefficients


class LinkageMethod(NamedTuple):
    name: str
    rule: Rule
    reducible: bool  # no merge brings clusters closer, so merges may be found in any order
    coefficients: Coefficients | None = None

    @property
    def has_centers(self) -> bool:
        return self.rule.squared

    @property
    def equal_weights(self) -> bool:
        """Whether both children of a merge count equally, whatever their sizes."""
        return self.name in ("weighted", "median")


# The seven standard methods.
METHODS = {
    method.name: method
    for method in (
        LinkageMethod("single", Rule(CONSTANT, False, 0.5, 0.5, 0.0, -0.5), True),
        LinkageMethod("complete", Rule(CONSTANT, False, 0.5, 0.5, 0.0, 0.5), True),
        LinkageMethod("average", Rule(AVERAGE, False), True),
        LinkageMethod("weighted", Rule(CONSTANT, False, 0.5, 0.5), True),
        LinkageMethod("ward", Rule(WARD, True), True),
        LinkageMethod("centroid", Rule(CENTROID, True), False),
        LinkageMethod("median", Rule(CONSTANT, True, 0.5, 0.5, -0.25), False),
    )
}


def as_method(method: MethodLike, beta: float | None) -> LinkageMethod:
    is_name = isinstance(method, str)
    if is_name and method == "flexible":
        beta = -0.25 if beta is None else beta
        if not -math.inf < beta < 1:
            raise ValueError(f"beta is {beta!r}. Give a number below 1; -0.25 is usual.")
        # Its distances depend on the order of merges, so a chain would give another tree.
        alpha = (1 - beta) / 2
        return LinkageMethod("flexible", Rule(CONSTANT, False, alpha, alpha, float(beta)), False)
    if beta is not None:
        raise ValueError(f"beta is given, but method is {method!r}. Use method='flexible'.")
    if is_name:
        check_choice(method, "method", (*METHODS, "flexible"))
        return METHODS[str(method)]
    if callable(method):
        return LinkageMethod("custom", Rule(TABLE, False), False, method)
    constants = as_numbers(method, "method").astype(np.float64)
    if constants.shape != (4,) or not np.isfinite(constants).all():
        raise ValueError(
            f"method is {method!r}. Give a name, four finite numbers (αi, αj, β, γ), or a "
            "function of the cluster sizes that returns them."
        )
    return LinkageMethod("custom", Rule(CONSTANT, False, *constants.tolist()), False)
