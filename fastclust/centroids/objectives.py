"""Objective functions: the cost of a row, and the center that minimizes a cluster's cost.

Spherical k-means is from Dhillon and Modha (2001), "Concept decompositions for large sparse text
data using clustering".
"""

import numpy as np
from numpy.typing import DTypeLike

from .._core.arguments import check_choice
from .._core.threads import ThreadExecutor
from .._data.containers import is_sparse
from .._data.dataset import Dataset, LocalDataset
from .._data.dense import DenseDataset
from .._data.labels import Partition
from .._data.matrix import Matrix, as_matrix
from .._data.rescaling import Units
from .._data.validation import as_dataset
from .._distances import CITYBLOCK, as_metric
from .._distances.sphere import to_arcs
from .._kernels.centroids import medians
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .assign import Assigner, ManhattanAssigner, create_euclidean_assigner
from .means import MeanAccumulator, compute_cluster_means
from .medians import MedianAccumulator


class Objective:
    """k-means: a row costs its squared distance, and a center is the weighted mean of its rows."""

    metric = "euclidean"
    degree = 2  # of a cost, in the units of the rows
    normalizes = False  # whether rows are L2-normalized on input
    is_geographic = False  # whether rows are converted from latitude and longitude
    accepts_low_precision = True  # whether its kernels take float16, bfloat16, int8 and uint8
    storages: tuple[str, ...] = ("dense", "sparse", "file", "dask")  # the supported ones

    def compute_costs(self, data: LocalDataset, centers: Array, labels: Array) -> Array:
        """Return each row's unweighted term of the inertia."""
        return data.compute_sq_distances(centers, labels)

    def compute_inertia(self, data: LocalDataset, centers: Array, labels: Array) -> float:
        return data.compute_inertia(centers, labels)

    def to_original_inertia(self, inertia: float, units: Units) -> float:
        return units.to_original_total(inertia, self.degree)

    def compute_distances(self, data: LocalDataset, centers: Array, dtype: DTypeLike) -> Array:
        """Return the distance from each row to each center, in original units."""
        return data.compute_distances(centers, dtype)

    def convert_squares(self, squares: Array) -> Array:
        return np.sqrt(squares)

    def compute_variance(self, data: Dataset, mean: Array) -> float:
        """Return the variance to which `tol` is relative. `mean` is the mean of the centers."""
        return data.compute_mean_variance(mean)

    def create_assigner(self, data: LocalDataset, n_clusters: int, algorithm: str) -> Assigner:
        return create_euclidean_assigner(data, n_clusters, algorithm)

    def create_accumulator(
        self, data: LocalDataset, n_clusters: int
    ) -> MeanAccumulator | MedianAccumulator:
        return MeanAccumulator(data, n_clusters)

    def project_centers(self, new: Array, old: Array, units: Units) -> Array:
        """Return the feasible centers nearest `new`, or those of `old` where that is undefined."""
        return units.round_trip(new)

    def compute_partition_centers(self, data: Dataset, partition: Partition) -> Array:
        """Return each cluster's center, or its first row if the center is undefined."""
        means, weights = compute_cluster_means(data, partition)
        if weights.all() and not self.normalizes:
            return means
        first_rows = _take_first_rows(data, partition)
        means[weights == 0] = first_rows[weights == 0]
        return self.project_centers(means, first_rows, data.units)


class SphericalObjective(Objective):
    """Rows and centers have unit norm, so that half a squared distance is 1 - cosine."""

    metric = "cosine"
    normalizes = True

    def to_original_inertia(self, inertia: float, units: Units) -> float:
        return units.to_original_total(inertia / 2, self.degree)

    def compute_distances(self, data: LocalDataset, centers: Array, dtype: DTypeLike) -> Array:
        chords = data.compute_distances(centers, dtype)
        return self.convert_squares(np.square(chords, out=chords))

    def convert_squares(self, squares: Array) -> Array:
        return np.divide(squares, 2, out=squares)

    def compute_variance(self, data: Dataset, mean: Array) -> float:
        # Centers on the sphere do not average to the rows' mean.
        return data.compute_mean_variance()

    def project_centers(self, new: Array, old: Array, units: Units) -> Array:
        norms = np.sqrt(np.einsum("cf,cf->c", new, new))
        # Rounding a unit vector again would move a center away from its duplicate rows.
        is_unit = abs(norms - 1) <= 4 * np.finfo(units.dtype).eps
        new = units.round_centers(new / np.where(is_unit | (norms == 0), 1, norms)[:, None])
        new[norms == 0] = old[norms == 0]
        return new


class HaversineObjective(SphericalObjective):
    """Rows are points on the unit sphere. A row costs its squared chord, and distances are arcs."""

    metric = "haversine"
    is_geographic = True

    def to_original_inertia(self, inertia: float, units: Units) -> float:
        return units.to_original_total(inertia, self.degree)

    def convert_squares(self, squares: Array) -> Array:
        return to_arcs(squares)


def as_local(data: Dataset) -> LocalDataset:
    assert isinstance(data, LocalDataset)
    return data


def as_dense(data: Dataset) -> DenseDataset:
    assert isinstance(data, DenseDataset)  # the option checks reject other storage
    return data


class MedianObjective(Objective):
    """k-medians: a row costs its city-block distance, and a center is each feature's median."""

    metric = "cityblock"
    degree = 1
    accepts_low_precision = False
    storages = ("dense",)

    def compute_costs(self, data: LocalDataset, centers: Array, labels: Array) -> Array:
        return as_dense(data).compute_costs(medians.fill_assigned_distances, centers, labels)

    def compute_inertia(self, data: LocalDataset, centers: Array, labels: Array) -> float:
        return as_dense(data).sum_costs(medians.fill_assigned_distances, centers, labels)

    def compute_distances(self, data: LocalDataset, centers: Array, dtype: DTypeLike) -> Array:
        return as_dense(data).compute_pairwise(pairwise.ManhattanDistance(), centers, dtype)

    def compute_variance(self, data: Dataset, mean: Array) -> float:
        data = as_dense(data)
        mean = mean if data.weights is None else data.mean()
        total = self.compute_inertia(data.with_weights(None), mean, np.zeros(data.n, np.int32))
        return (total / data.n / data.n_features) ** 2

    def create_assigner(self, data: LocalDataset, n_clusters: int, algorithm: str) -> Assigner:
        return ManhattanAssigner(as_dense(data))

    def create_accumulator(self, data: Dataset, n_clusters: int) -> MedianAccumulator:
        return MedianAccumulator(as_dense(data), n_clusters)

    def compute_partition_centers(self, data: Dataset, partition: Partition) -> Array:
        accumulator = self.create_accumulator(data, len(partition.sizes))
        accumulator.update_labels(partition.codes)
        return accumulator.compute_centers(_take_first_rows(data, partition)).centers


def _take_first_rows(data: Dataset, partition: Partition) -> Array:
    return data.get_rows(np.unique(partition.codes, return_index=True)[1])


MEANS, SPHERICAL, MEDIANS = Objective(), SphericalObjective(), MedianObjective()
HAVERSINE = HaversineObjective()
OBJECTIVES = {objective.metric: objective for objective in (MEANS, SPHERICAL, MEDIANS, HAVERSINE)}


def get_means_objective(metric: str, *other_metrics: str) -> Objective:
    """Return the objective for `metric`, which must be one that means minimize."""
    if isinstance(metric, str) and as_metric(metric) == CITYBLOCK:
        raise ValueError(
            f"metric is {metric!r}, which means do not minimize. Use fastclust.kmedians, "
            "without metric."
        )
    check_choice(metric, "metric", ("euclidean", "cosine", *other_metrics))
    return OBJECTIVES[metric]


def read_dataset(
    matrix: Matrix,
    objective: Objective,
    workers: ThreadExecutor,
    weights: Array | None = None,
    centers: Array | None = None,
    memory_budget: float | None = None,
) -> Dataset:
    """Return the `Dataset` for `objective`, in scaled units that also suit `centers`."""
    if "sparse" not in objective.storages and is_sparse(matrix.values):
        raise ValueError("X is sparse, but k-medians needs dense rows. Use kmeans, or X.toarray().")
    if not objective.accepts_low_precision and isinstance(matrix.values, np.ndarray):
        matrix = matrix._replace(values=as_matrix(matrix.values, "X", workers).values)
    return as_dataset(matrix, workers, weights, objective.normalizes, centers, memory_budget)
