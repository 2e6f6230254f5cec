"""The metrics. A new one is an entry in `METRICS`, with a kernel in `_kernels/distances/`."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .covariance import estimate_mahalanobis_params, estimate_seuclidean_params
from .sphere import check_radians, to_radians, to_sphere

type MetricLike = str | Callable[..., float]
type KernelFactory = Callable[[Mapping[str, Any], int, bool], pairwise.MetricKernel]

_MIN_P = 0.05  # below it, Minkowski distances can overflow


@dataclass(frozen=True, eq=False)
class Metric:
    """A distance between rows. SciPy computes one that has no kernel for its `params`."""

    name: Any  # the canonical name, or the user's function
    kernel: pairwise.MetricKernel | KernelFactory | None = None
    degree: int = 0  # scaling rows by c scales distances by c**degree; 0 unless it is a norm
    aliases: tuple[str, ...] = ()
    kernel_params: tuple[str, ...] = ()  # the `params` that the kernel requires
    pair_cost: tuple[float, float] | None = None  # nanoseconds per pair, and per feature

    # The preprocessing of rows for the kernel.
    ranks: bool = False
    centers: bool = False
    normalizes: bool = False
    check_rows: Callable[[Array], None] | None = None
    transform: Callable[[Array], Array] | None = None
    inverse_transform: Callable[[Array], Array] | None = None
    estimate_params: Callable[[Array, Mapping[str, Any]], dict[str, Any]] | None = None

    # Capabilities.
    is_precomputed: bool = False
    is_mixed: bool = False  # it reads typed columns, with missing values
    is_geographic: bool = False  # rows are (latitude, longitude), and distances rise with chords
    is_additive: bool = False  # a sum over features, which is scaled up if some are missing
    supports_missing: bool = False
    supports_sparse: bool = False
    supports_scale: bool = True
    supports_params: bool = True
    supports_resampling: bool = True  # of the features, with replacement
    weight_power: float | None = None  # repeating a feature m times scales it by m**weight_power
    indicator_factor: float = 1.0  # the distance between two one-hot rows, over the Euclidean one

    params: Mapping[str, Any] = field(default_factory=dict)  # as SciPy takes them
    state: Mapping[str, Any] = field(default_factory=dict)  # other statistics of the fitted rows

    def __eq__(self, other: object) -> bool:
        """Return True for the same name, unless either metric has `params`."""
        if not isinstance(other, Metric):
            return NotImplemented
        return self is other or (self.name == other.name and not (self.params or other.params))

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        params = f" with the parameters {', '.join(self.params)}" if self.params else ""
        return f"{self.name!r}{params}"

    def __reduce__(self) -> Any:
        return as_metric, (self.name, self.params, self.state)

    @property
    def is_l2(self) -> bool:
        """Whether it is the Euclidean distance or its square."""
        return self in (EUCLIDEAN, SQEUCLIDEAN)

    @property
    def is_squared(self) -> bool:
        """Whether it is proportional to a squared Euclidean distance of the preprocessed rows."""
        return self.degree == 2 or self.normalizes

    def with_state(self, **state: Any) -> Self:
        return replace(self, state={**self.state, **state})

    def get_kernel(self, n_features: int, as_scipy: bool) -> pairwise.MetricKernel | None:
        """Return the kernel, if any. With `as_scipy` it rounds as `pdist` does, even if slower."""
        if self.params.keys() != set(self.kernel_params):
            return None
        if self.normalizes and as_scipy:
            return pairwise.CosineDistance()
        kernel = self.kernel
        return kernel(self.params, n_features, as_scipy) if callable(kernel) else kernel


def _make_minkowski_kernel(params: Mapping[str, Any], _: int, exact: bool) -> pairwise.MetricKernel:
    return pairwise.MinkowskiDistance(float(params["p"]), params["p"] in range(3, 9) and not exact)


_ADDITIVE: dict[str, Any] = {"supports_missing": True, "is_additive": True}
_L2: dict[str, Any] = _ADDITIVE | {"supports_sparse": True, "weight_power": 0.5}
_L1: dict[str, Any] = _ADDITIVE | {"weight_power": 1.0, "indicator_factor": 2**0.5}
# Half the squared distance between unit vectors is 1 - cos, and cannot round below zero.
_ANGULAR: dict[str, Any] = {"kernel": pairwise.EuclideanDistance(False, 0.5), "normalizes": True}
_FIXED_UNITS: dict[str, Any] = {"supports_scale": False, "supports_resampling": False}

METRICS = (
    EUCLIDEAN := Metric("euclidean", pairwise.EuclideanDistance(True, 1.0), 1, ("l2",), **_L2),
    SQEUCLIDEAN := Metric("sqeuclidean", pairwise.EuclideanDistance(False, 1.0), 2, **_L2),
    CITYBLOCK := Metric("cityblock", pairwise.ManhattanDistance(), 1, ("l1", "manhattan"), **_L1),
    CHEBYSHEV := Metric(
        "chebyshev", pairwise.ChebyshevDistance(), 1, ("chebychev",), supports_missing=True
    ),
    MINKOWSKI := Metric(
        "minkowski", _make_minkowski_kernel, 1, kernel_params=("p",), pair_cost=(1, 5), **_ADDITIVE
    ),
    Metric("hamming", lambda _, n_features, __: pairwise.HammingDistance(n_features), **_ADDITIVE),
    Metric(
        "jaccard", pairwise.JaccardDistance(), transform=lambda X: X != 0, supports_missing=True
    ),
    COSINE := Metric(
        "cosine", supports_missing=True, supports_sparse=True, weight_power=0.5, **_ANGULAR
    ),
    Metric("correlation", centers=True, supports_missing=True, weight_power=0.5, **_ANGULAR),
    Metric("spearman", ranks=True, centers=True, supports_params=False, **_ANGULAR),
    Metric("seuclidean", aliases=("s", "se"), estimate_params=estimate_seuclidean_params),
    Metric(
        "mahalanobis",
        aliases=("mah", "mahal"),
        estimate_params=estimate_mahalanobis_params,
        supports_resampling=False,
    ),
    Metric(
        "haversine",
        pairwise.HaversineDistance(),
        pair_cost=(4, 0),
        check_rows=check_radians,
        transform=to_sphere,
        inverse_transform=to_radians,
        is_geographic=True,
        supports_params=False,
        **_FIXED_UNITS,
    ),
    GOWER := Metric(
        "gower", pair_cost=(1, 0.2), is_mixed=True, supports_params=False, **_FIXED_UNITS
    ),
    PRECOMPUTED := Metric("precomputed", is_precomputed=True, **_FIXED_UNITS),
)
_BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases)}
_MINKOWSKI_CASES = {1: CITYBLOCK, 2: EUCLIDEAN, math.inf: CHEBYSHEV}


def as_metric(
    name: MetricLike,
    params: Mapping[str, Any] | None = None,
    state: Mapping[str, Any] | None = None,
) -> Metric:
    """Validate a user's `metric` and `metric_params`, and return their record."""
    if isinstance(name, str):
        metric = _BY_NAME.get(name.lower()) or Metric(name.lower())
    elif callable(name):
        metric = Metric(name)
    else:
        raise ValueError(f"metric is {name!r}. Give a name from SciPy, or a function of two rows.")
    if params and not isinstance(params, Mapping):
        raise ValueError(f"metric_params is {params!r}. Give a dict, such as {{'p': 3}}.")
    params = dict(params or {})
    if metric is MINKOWSKI and params.keys() <= {"p"}:
        if not (isinstance(p := params.get("p", 2), numbers.Real) and float(p) >= _MIN_P):
            raise ValueError(f"The Minkowski metric's p is {p!r}. Give {_MIN_P} or more.")
        if p in _MINKOWSKI_CASES:
            metric, params = _MINKOWSKI_CASES[float(p)], {}
    if params and not metric.supports_params:
        raise ValueError(
            f"The {metric.name} metric takes no arguments, but got {', '.join(params)}."
        )
    return replace(metric, params=params, state=state or {}) if params or state else metric


def list_metrics(predicate: Callable[[Metric], Any]) -> str:
    """Format the names of the metrics that satisfy `predicate`, for an error message."""
    return ", ".join(repr(metric.name) for metric in METRICS if predicate(metric))
