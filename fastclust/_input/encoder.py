"""Encoding of a raw table as scaled features, in a form that a model can store."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._core import memory
from .._core.arguments import check_choice
from .._core.serializable import Stored, public_in
from .._core.threads import ThreadExecutor
from .._data.chunked import ChunkedArray, is_chunked
from .._data.columns import MISSING, UNSEEN, Column, ColumnTable, Schema, read_table
from .._data.containers import is_dask, is_frame, is_sparse
from .._data.feature_weights import FeatureWeights, as_column_weights
from .._data.matrix import (
    Matrix,
    as_read_only,
    as_weights,
    check_same_features,
    get_column_names,
    reorder_columns,
)
from .._data.times import convert_to_series, format_times
from .._data.validation import check_values, read_dense
from .._distances import Metric
from .._kernels.jit import Array
from .pooling import find_frequent_codes, pool_column, pool_levels
from .quantiles import Knots
from .scaling import Scaling
from .statistics import (
    METHODS,
    ColumnStatistics,
    compute_indicator_scale,
    compute_locations_and_scales,
)

_CATEGORICAL = "category", "ordered"

type FrequentCodes = tuple[Array | None, ...] | None  # of each column; None where none is pooled


def _find_column_errors(columns: list[Column], allow_missing: bool) -> list[str]:
    errors = []
    for name, kind, codes, *_ in columns:
        if kind == "boolean" and (codes == UNSEEN).any():
            errors.append(
                f"Column {name!r} of X was fitted as booleans, but row {(codes == UNSEEN).argmax()}"
                " holds something else. Give True and False."
            )
    if not allow_missing and (names := [c.name for c in columns if c.is_missing.any()]):
        errors.append(
            f"X has missing values in column{'s' * (len(names) > 1)} {', '.join(map(repr, names))}."
            " Fit with allow_missing=True to use the values present, or drop those rows."
        )
    return errors


def _read_input(
    X: Any, workers: ThreadExecutor, allow_missing: bool, schema: Schema | None = None
) -> Matrix | ColumnTable:
    """Read a numeric array as a `Matrix`, in memory or in blocks, and other input by column."""
    if is_sparse(X):
        raise ValueError(
            "X is sparse, but scale needs dense rows. Use X.toarray(), or leave out scale."
        )
    has_indicators = schema is not None and any(kind in _CATEGORICAL for kind in schema.kinds)
    if is_dask(X) and is_frame(X):
        has_indicators |= any(dtype.kind in "OU" for dtype in X.dtypes)
    is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "iuf" and not has_indicators
    if not (is_numeric or is_chunked(X)):
        find_errors = partial(_find_column_errors, allow_missing=allow_missing)
        return read_table(X, "X", schema, find_errors=find_errors)
    if has_indicators:
        raise ValueError(
            "X is in a file or on Dask, where scale takes only numbers. Bring a table with "
            "categories into memory, whole or a part at a time."
        )
    return read_dense(reorder_columns(X, schema and schema.names), workers, any_order=True)


def _stack_numeric_columns(table: ColumnTable) -> Matrix:
    """Return the numeric columns, and the boolean ones as 0 and 1."""
    columns = [column for column in table.columns if column.kind not in _CATEGORICAL]
    features = np.empty((len(columns), table.n_rows), _get_float_dtype(table))
    for feature, column in zip(features, columns, strict=True):
        feature[:] = column.values
        if column.kind == "boolean":
            feature[column.is_missing] = np.nan
    return Matrix(as_read_only(features.T), features.dtype, None)


def _get_float_dtype(table: ColumnTable) -> np.dtype[Any]:
    dtypes = {column.values.dtype for column in table.columns if column.kind == "number"}
    return np.result_type(*dtypes or [np.float64])


def _get_indicator_mask(schema: Schema) -> Array:
    return np.repeat([kind in _CATEGORICAL for kind in schema.kinds], schema.widths)


def _pool_schema(schema: Schema, frequent_codes: FrequentCodes) -> Schema:
    if frequent_codes is None:
        return schema
    return schema._replace(
        levels=tuple(map(pool_levels, schema.levels, frequent_codes, strict=True))
    )


def _fit_table(
    table: ColumnTable,
    method: str,
    workers: ThreadExecutor,
    weights: Array | None,
    indicator_factor: float,
    frequent_codes: FrequentCodes,
) -> ColumnStatistics:
    schema = _pool_schema(table.schema, frequent_codes)
    is_indicator = _get_indicator_mask(schema)
    locations, scales = np.zeros(len(is_indicator)), np.ones(len(is_indicator))
    is_constant, is_numeric = np.zeros_like(is_indicator), ~is_indicator
    knots: tuple[Knots, ...] | None = None
    if is_numeric.any():
        is_float32 = [c.values.dtype == "f4" for c in table.columns if c.kind not in _CATEGORICAL]
        matrix = _stack_numeric_columns(table)
        statistics = compute_locations_and_scales(matrix, method, workers, weights, is_float32)
        locations[is_numeric], scales[is_numeric], is_constant[is_numeric] = statistics[:3]
        if statistics.knots:
            numeric_knots = iter(statistics.knots)
            knots = tuple(next(numeric_knots) if flag else None for flag in is_numeric)
    for index, (start, end) in enumerate(pairwise([0, *schema.widths.cumsum()])):
        column = table.columns[index]
        if column.kind in _CATEGORICAL:
            codes = pool_column(column, frequent_codes[index] if frequent_codes else None).values
            used = np.flatnonzero(np.bincount(codes + 1, weights)[1:])
            if len(used) > 1:
                # The scale of the pooled codes would turn a few frequent levels into outliers.
                scale = compute_indicator_scale(column.values, method, weights)
                scales[start:end] = indicator_factor * scale
            else:
                locations[start + used], is_constant[start:end] = 1, True
        elif column.kind == "boolean" and method == "robust" and not is_constant[start]:
            # The quartiles of a boolean carry almost no information.
            scales[start] = compute_indicator_scale(column.values, method, weights) / 2**0.5
    return ColumnStatistics(locations, scales, is_constant, knots)


def _fill_indicators(column: Column, value: float, out: Array) -> None:
    rows = np.flatnonzero(column.values >= 0)
    out[rows, column.values[rows]] = value
    out[column.values == MISSING] = np.nan


@public_in("fastclust._scaling")
@dataclass(frozen=True, eq=False)
class Encoder(Stored):
    """Converts raw rows to scaled features: one for each number, boolean and level of a category.

    A model may hold it as an attribute, and still be pickled and saved.
    """

    scaling: Scaling  # of the features, whose names are its `columns`
    columns: tuple[Any, ...] | None  # of the raw table
    kinds: tuple[str, ...]
    levels: tuple[tuple[Any, ...], ...]
    allow_missing: bool = False
    time_types: tuple[str | None, ...] | None = None
    frequent_codes: FrequentCodes = None

    def __post_init__(self) -> None:
        """Describe the raw table to `scaling`, which users can call and store on its own."""
        table = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        vars(self)["scaling"] = replace(self.scaling, _table=table)

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.columns, self.kinds, self.levels, self.time_types)

    @cached_property
    def pooled_schema(self) -> Schema:
        """The schema with only the levels that have an indicator."""
        return _pool_schema(self.schema, self.frequent_codes)

    @cached_property
    def _is_numeric(self) -> Array:
        return ~_get_indicator_mask(self.pooled_schema)

    def is_raw_table(self, values: Any) -> bool:
        """Return True if `values` has one column per raw column, and not one per feature."""
        if np.shape(values)[1:] != (len(self.kinds),):
            return False
        has_times = bool(self.time_types) and is_frame(values)
        return has_times or len(self.kinds) != len(self._is_numeric)

    def needs_encoding(self, values: Any) -> bool:
        """Return True if the fit had categories or dates, and `values` is not a feature matrix."""
        if self._is_numeric.all():
            return bool(self.time_types)
        n_features = len(self._is_numeric)
        if not hasattr(values, "shape"):
            values = np.array(values, object)
        if values.shape[-1:] != (n_features,):
            return True
        if n_features != len(self.kinds):
            return False
        # Each category has one level, so the width does not tell the two apart.
        names = get_column_names(values, n_features)
        return names != self.scaling.columns if names else values.dtype.kind != "f"

    def encode(self, X: Any, workers: ThreadExecutor) -> Any:
        """Return new rows as scaled features, with NaN where missing. Dask input stays lazy."""
        return self._encode(_read_input(X, workers, self.allow_missing, self.schema), workers)

    def encode_centers(self, centers: Array) -> Array:
        """Scale `centers` from the original units, where an indicator is its level's fraction."""
        return self.scaling._encode_points(centers).astype(centers.dtype)

    def decode_centers(self, centers: Array) -> Array:
        return self.scaling._decode_points(centers).astype(centers.dtype)

    def _find_time_features(self) -> dict[int, str]:
        """Return the time type of each feature that has one, by index."""
        ends = self.pooled_schema.widths.cumsum().tolist()
        pairs = zip(ends, self.time_types or (), strict=False)
        return {end - 1: time_type for end, time_type in pairs if time_type}

    def restore_times(self, frame: Any) -> Any:
        """Convert the seconds in a pandas `frame` of features to dates and durations, in place."""
        for index, time_type in self._find_time_features().items():
            frame.isetitem(index, convert_to_series(frame.iloc[:, index], time_type).array)
        return frame

    def read_centers(self, centers: Any) -> Any:
        """Invert `restore_times`. Return `centers` unchanged unless it is a frame with dates."""
        if not (self.time_types and is_frame(centers)):
            return centers
        types, width = self._find_time_features(), len(self._is_numeric)
        time_types = tuple(map(types.get, range(width)))
        schema = Schema(self.scaling.columns, ("number",) * width, ((),) * width, time_types)
        return _stack_numeric_columns(read_table(centers, "init", schema)).values

    def format_times(self, features: Array) -> list[Any]:
        """Return the values of each feature, with text in place of seconds."""
        types = self._find_time_features()
        return [format_times(v, types[j]) if j in types else v for j, v in enumerate(features)]

    def decode_table(self, features: Array) -> Any:
        """Return `features`, in original units, as the raw columns. A table needs pandas."""
        if self.columns is None and not self.time_types and set(self.kinds) == {"number"}:
            return features
        import pandas as pd

        schema, columns = self.pooled_schema, dict[int, Any]()
        blocks = np.split(features, schema.widths.cumsum()[:-1], axis=1)
        for j, block in enumerate(blocks):
            kind, levels = self.kinds[j], schema.levels[j]
            if self.time_types and (time_type := self.time_types[j]):
                columns[j] = convert_to_series(block[:, 0], time_type)
            elif kind == "number":
                columns[j] = block[:, 0]
            else:
                block = np.hstack([1 - block, block]) if kind == "boolean" else block
                codes = np.where(block.max(axis=1) > 0, block.argmax(axis=1), MISSING)
                columns[j] = np.fromiter((*levels, None), object)[codes]
        return pd.DataFrame(columns).infer_objects().set_axis(list(schema.column_labels), axis=1)

    def _encode(
        self, data: Matrix | ColumnTable, workers: ThreadExecutor, budget: float | None = None
    ) -> Any:
        if isinstance(data, ColumnTable):
            return self._encode_table(data, workers)
        check_same_features(data, "X", len(self.kinds), self.columns)
        out, X = None, data.values
        if isinstance(X, ChunkedArray) and budget is not None and X.storage == "file":
            out = memory.allocate_array(X.shape, data.dtype, 0)
        return self.scaling._transform(data, out, workers)

    def _encode_table(self, table: ColumnTable, workers: ThreadExecutor) -> Array:
        dtype, is_numeric = _get_float_dtype(table), self._is_numeric
        if is_numeric.all():
            return self.scaling._scale_matrix(_stack_numeric_columns(table), workers)
        shape, hint = (table.n_rows, len(is_numeric)), "Merge rare categories, or use a sample."
        operation = f"Encoding X as {shape[1]:,} features"
        memory.check_available(shape[0] * shape[1] * dtype.itemsize, None, operation, hint)
        rows = np.zeros(shape, dtype)
        if is_numeric.any():
            matrix = _stack_numeric_columns(table)
            rows[:, is_numeric] = self.scaling._scale_matrix(matrix, workers, is_numeric)
        frequent_codes = self.frequent_codes or [None] * len(self.kinds)
        columns = map(pool_column, table.columns, frequent_codes, strict=True)
        for column, end in zip(columns, self.pooled_schema.widths.cumsum(), strict=True):
            if column.kind in _CATEGORICAL:
                start = end - len(column.levels)
                _fill_indicators(column, 1 / self.scaling._divisors[start], rows[:, start:end])
        return rows


def fit_encoder(
    X: Any,
    scale: str,
    workers: ThreadExecutor,
    allow_missing: bool,
    sample_weight: Any,
    feature_weights: FeatureWeights | None,
    metric: Metric,
    memory_budget: float | None,
) -> tuple[Any, Encoder]:
    """Fit an encoder to `X`. Return the scaled rows and the encoder.

    The rows are an array of floats with NaN for missing values, or a lazy one for Dask input. Those
    of a file go to a temporary file if they are large, or if there is a `memory_budget`.
    """
    check_choice(scale, "scale", METHODS)
    if allow_missing and is_chunked(X):
        raise ValueError("scale with allow_missing needs X in memory. Load it, or use a sample.")
    data = _read_input(X, workers, allow_missing)
    frequent_codes: FrequentCodes = None
    if isinstance(data, ColumnTable):
        schema, weights = data.schema, as_weights(sample_weight, data.n_rows)
        by_column = tuple(find_frequent_codes(column, weights) for column in data.columns)
        frequent_codes = by_column if any(codes is not None for codes in by_column) else None
        statistics = _fit_table(
            data, scale, workers, weights, metric.indicator_factor, frequent_codes
        )
    else:
        check_values(data, workers, allow_missing)
        width = data.values.shape[1]
        schema = Schema(data.columns, ("number",) * width, ((),) * width)
        statistics = compute_locations_and_scales(data, scale, workers, sample_weight)
    pooled = _pool_schema(schema, frequent_codes)
    # A weight of m has the effect of m copies of the column on a sum over features.
    power = metric.weight_power or 1 / metric.params.get("p", 2)
    column_weights = as_column_weights(feature_weights, schema.column_labels)
    factors = column_weights.repeat(pooled.widths) ** power
    scaling = Scaling._from_statistics(statistics, pooled.feature_names, scale, factors)
    encoder = Encoder(scaling, *schema[:3], bool(allow_missing), schema.time_types, frequent_codes)
    return encoder._encode(data, workers, memory_budget), encoder
