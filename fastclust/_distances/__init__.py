"""Sources of distances: rows under a metric, or a precomputed matrix."""

from .build import build_space, restore_space
from .condensed import CondensedDistances, count_condensed_rows, scan_condensed
from .covariance import invert_covariance
from .registry import (
    CITYBLOCK,
    COSINE,
    EUCLIDEAN,
    GOWER,
    PRECOMPUTED,
    SQEUCLIDEAN,
    Metric,
    MetricLike,
    as_metric,
    list_metrics,
)
from .space import DistanceSource, MetricSpace
from .sphere import swap_coordinates
