"""Prediction from fitted centers, which are indexed once for all calls."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.chunked import Block, ChunkedArray
from .._data.dataset import Dataset, LocalDataset
from .._data.matrix import Matrix, as_matrix, as_read_only, check_finite_matrix
from .._data.missing import find_missing_values
from .._data.normalization import normalize_rows
from .._kernels.jit import Array
from .._kernels.neighbors.row_scan import find_nearest_centers
from ..neighbors.index import CentroidIndex, find_nearest_in_blocks
from .lloyd import assign_final_labels, assign_labels
from .objectives import Objective, as_local, read_dataset

_MIN_SCANNED_BYTES = 2**19  # smaller centers are faster to compare with their indexed copy
_MIN_UNSCALED_SQUARE = 2.0**-400  # a smaller squared distance may have lost terms to underflow


class Predictor:
    """An immutable copy of the centers, which threads can share."""

    def __init__(self, centers: Array, objective: Objective) -> None:
        matrix = as_matrix(centers, "centers", ThreadExecutor(1))
        check_finite_matrix(matrix, "centers", ThreadExecutor(1))
        values, self.objective = matrix.values, objective
        self._buffer = bytearray(values.data)
        self.centers = np.frombuffer(self._buffer, values.dtype).reshape(values.shape)

    def has_centers(self, centers: Array) -> bool:
        """Return True if `centers` equals this predictor's copy."""
        own = self.centers
        if (centers.dtype, centers.shape) == (own.dtype, own.shape) and centers.flags.c_contiguous:
            return self._buffer == centers.data  # memcmp, with no temporary array
        return np.array_equal(centers, own)

    def __reduce__(self) -> Any:
        return type(self), (self.centers, self.objective)

    @cached_property
    def _index(self) -> CentroidIndex | None:
        """The index of the centers, or None for k-medians."""
        if self.objective.degree != 2:
            return None
        return CentroidIndex(self.centers, cosine=self.objective.normalizes)

    def _validate(
        self, matrix: Matrix, workers: ThreadExecutor, sample_weight: Any = None
    ) -> tuple[Dataset, Array]:
        """Return the `Dataset` of `matrix`, and the centers in its units."""
        data = read_dataset(matrix, self.objective, workers, sample_weight, self.centers)
        return data, data.units.to_scaled(self.centers)

    def _apply_to_block(
        self, method: Any, columns: Any, allow_missing: bool, block: Block
    ) -> Array:
        matrix = block.matrix(columns, keep_low_precision=True)
        return method(self, matrix._replace(allow_missing=allow_missing), ThreadExecutor(1))

    def _map_blocks(self, method: Any, matrix: Any, template: Array) -> Any:
        function = partial(self._apply_to_block, method, matrix.columns, matrix.allow_missing)
        return matrix.values.map_blocks(function, template)

    def validate_and_label(
        self, matrix: Matrix, workers: ThreadExecutor
    ) -> tuple[LocalDataset, Array]:
        """Return the dataset of in-memory rows, and each row's nearest center."""
        if self._index:
            return self._index.label_rows(matrix, workers)
        data, centers = self._validate(matrix, workers)
        return as_local(data), assign_labels(as_local(data), self.objective, centers)

    def predict(self, matrix: Matrix, workers: ThreadExecutor) -> Array:
        if isinstance(matrix.values, ChunkedArray):
            return self._map_blocks(Predictor.predict, matrix, np.empty(0, np.int32))
        if (is_missing := find_missing_values(matrix)) is not None:
            return np.where(is_missing, -1, self.predict(_fill_missing(matrix), workers))
        return self.validate_and_label(matrix, workers)[1]

    def transform(self, matrix: Matrix, workers: ThreadExecutor) -> Array:
        dtype = np.result_type(matrix.dtype, self.centers)
        if isinstance(matrix.values, ChunkedArray):
            template = np.empty((0, len(self.centers)), dtype)
            return self._map_blocks(Predictor.transform, matrix, template)
        if (is_missing := find_missing_values(matrix)) is not None:
            distances = self.transform(_fill_missing(matrix), workers)
            return np.where(is_missing[:, None], np.nan, distances)
        data, centers = self._validate(matrix, workers)
        return self.objective.compute_distances(as_local(data), centers, dtype)

    def query(self, matrix: Matrix, workers: ThreadExecutor, count: int) -> tuple[Any, Any]:
        """Return each row's `count` nearest centers, the nearest first, and the distances."""
        dtype = np.result_type(matrix.dtype, self.centers)
        if isinstance(matrix.values, ChunkedArray):
            method = partial(_query_stacked, count=count)
            stacked = self._map_blocks(method, matrix, np.empty((0, 2 * count)))
            return stacked[:, :count].astype(np.int32), stacked[:, count:].astype(dtype)
        if (is_missing := find_missing_values(matrix)) is not None:
            labels, distances = self.query(_fill_missing(matrix), workers, count)
            labels[is_missing], distances[is_missing] = -1, np.nan
        elif self._index:
            labels, distances = self._index.query(matrix, count, workers)
            if self.objective.is_geographic:  # the index gives half the squared chord
                distances = self.objective.convert_squares(2 * distances)
        else:
            data, centers = self._validate(matrix, workers)
            measure = partial(self.objective.compute_distances, centers=centers, dtype=float)
            labels, distances = find_nearest_in_blocks(as_local(data), measure, len(centers), count)
        return labels, distances.astype(dtype, copy=False)

    def compute_inertia(self, matrix: Matrix, workers: ThreadExecutor, sample_weight: Any) -> float:
        objective = self.objective
        if sample_weight is None and not isinstance(matrix.values, ChunkedArray):
            rows, labels = self.validate_and_label(matrix, workers)
            inertia = objective.compute_inertia(rows, rows.units.to_scaled(self.centers), labels)
            return objective.to_original_inertia(inertia, rows.units)
        data, centers = self._validate(matrix, workers, sample_weight)
        inertia = assign_final_labels(data, objective, centers, 0, True).inertia
        return objective.to_original_inertia(inertia, data.units)


def _fill_missing(matrix: Matrix) -> Matrix:
    """Replace NaN by 0, for rows whose results the caller overwrites."""
    X = matrix.values
    return matrix._replace(values=as_read_only(np.where(np.isnan(X), X.dtype.type(0), X)))


def _query_stacked(
    predictor: Predictor, matrix: Matrix, workers: ThreadExecutor, count: int
) -> Array:
    return np.hstack(predictor.query(matrix, workers, count), dtype=float)


def _scan_centers(
    matrix: Matrix, centers: Array, objective: Objective, count: int
) -> tuple[Array, Array] | None:
    """Return what `Predictor.query` would, for one dense row and many centers; or else None.

    This reads `centers` once, whereas `PredictorCache` reads them and their copy before any search.
    """
    X = matrix.values
    is_one_row = isinstance(X, np.ndarray) and len(X) == 1
    if not is_one_row or objective.degree != 2 or centers.nbytes < _MIN_SCANNED_BYTES:
        return None
    if centers.dtype not in (np.float32, np.float64) or not centers.flags.c_contiguous:
        return None
    row = X.astype(matrix.dtype)
    if objective.normalizes:
        row = normalize_rows(row, "cosine", matrix.dtype, ThreadExecutor(1))
    row = row[0].astype(np.result_type(row, centers), copy=False)
    labels, squares = np.empty((1, count), np.int32), np.empty((1, count))
    is_finite = find_nearest_centers(row, as_read_only(centers), labels[0], squares[0])
    if not is_finite or squares[0, 0] < _MIN_UNSCALED_SQUARE:
        return None
    return labels, objective.convert_squares(squares).astype(row.dtype)


class PredictorCache:
    """A model's latest `Predictor`. Hold it in a cached property, which `Stored` does not save."""

    _predictor: Predictor | None = None

    def get_predictor(self, centers: Array, objective: Objective) -> Predictor:
        """Return a predictor for the current values of `centers`.

        NumPy does not report writes to an array or its views, so every call compares the values.
        """
        predictor = self._predictor
        if not (predictor and predictor.objective is objective and predictor.has_centers(centers)):
            self._predictor = predictor = Predictor(centers, objective)
        return predictor

    def predict_labels(
        self, matrix: Matrix, centers: Array, objective: Objective, workers: ThreadExecutor
    ) -> Array:
        if nearest := _scan_centers(matrix, centers, objective, 1):
            return nearest[0].reshape(-1)
        return self.get_predictor(centers, objective).predict(matrix, workers)

    def find_nearest(
        self, matrix: Matrix, centers: Array, objective: Objective, workers: ThreadExecutor, m: int
    ) -> tuple[Any, Any]:
        nearest = _scan_centers(matrix, centers, objective, m)
        return nearest or self.get_predictor(centers, objective).query(matrix, workers, m)
