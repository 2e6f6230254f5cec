"""Tables of mixed column types, from pandas, Polars, Arrow and NumPy."""

import numbers
import re
from collections.abc import Callable
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._kernels.jit import Array
from .containers import get_frame_columns, is_frame, is_instance, is_missing, is_sparse
from .labels import factorize_objects
from .levels import match_levels, parse_value
from .matrix import (
    as_numbers,
    as_rows,
    check_same_columns,
    check_shape,
    convert_row_to_frame,
    is_nested_input,
    load_lazy_array,
    reorder_columns,
)
from .matrix.conversion import raise_column_errors
from .series import ARROW_COLUMNS, encode_arrow_column, unwrap_column
from .shards import is_shard_list
from .times import TIME_CLASSES, describe_time_type, read_time_column, read_time_items

MISSING, UNSEEN = -1, -2  # the codes of a missing value, and of a level not seen in the fit
_MAX_UNCHECKED_LEVELS = 10  # a column with at most this many is never an identifier or numeric text
_MAX_UNIQUE_RATIO = 0.9  # levels per observed value, above which a column is an identifier
_NUMERAL = re.compile(r"\s*[-+]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?\s*")
_NUMBERS = numbers.Real, Decimal
_BOOLEANS = bool, np.bool_


class Schema(NamedTuple):
    """The column types of a fitted table. It holds only plain values, so it is serializable."""

    names: tuple[Any, ...] | None  # None for an array
    kinds: tuple[str, ...]  # "number", "boolean", "category" or "ordered"
    levels: tuple[tuple[Any, ...], ...]  # empty for a numeric column
    time_types: tuple[str | None, ...] | None = None  # None if no column has one

    @property
    def column_labels(self) -> tuple[Any, ...]:
        return self.names or tuple(range(len(self.kinds)))

    @property
    def feature_names(self) -> tuple[Any, ...] | None:
        """The names after one-hot encoding, or None for an array that has no categories."""
        if {"number", "boolean"}.issuperset(self.kinds):
            return self.names
        names = list[Any]()
        for label, kind, levels in zip(self.column_labels, self.kinds, self.levels, strict=True):
            is_single = kind in ("number", "boolean")
            names += [label] if is_single else [f"{label}={level}" for level in levels]
        return tuple(names)

    @property
    def widths(self) -> Array:
        """The number of features into which each column is encoded."""
        pairs = zip(self.kinds, self.levels, strict=True)
        return np.array(
            [1 if kind in ("number", "boolean") else len(levels) for kind, levels in pairs]
        )


class Column(NamedTuple):
    """`values` holds floats (NaN if missing) for a number, or else int32 indices into `levels`.

    A boolean has the levels False and True, an ordered category its declared levels, and any
    other category its observed levels, sorted. Dates and durations are numbers of seconds, with a
    `time_type` as in `times.py`.
    """

    name: Any
    kind: str
    values: Array
    levels: tuple[Any, ...] = ()
    time_type: str | None = None

    @property
    def is_missing(self) -> Array:
        return np.isnan(self.values) if self.kind == "number" else self.values == MISSING


class ColumnTable(NamedTuple):
    columns: list[Column]
    schema: Schema

    @property
    def n_rows(self) -> int:
        return len(self.columns[0].values)


class _Factorized(NamedTuple):
    """A dictionary-encoded column. `items` may be repeated, unused or missing values."""

    codes: Array
    items: list[Any]
    is_declared: bool = False  # if the dtype is categorical
    orders: list[list[Any]] | None = None  # if it is ordered: the items of each dictionary

    def count_items(self) -> dict[Any, int]:
        """Return the row count of each item that is used and not missing."""
        counts = np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.items) + 1)[1:]
        totals: dict[Any, int] = {}
        for item, count in zip(self.items, counts.tolist(), strict=True):
            if count and not _is_missing_item(item):
                totals[item] = totals.get(item, 0) + count
        return totals


def _factorize_arrow(column: Any, any_type: bool) -> _Factorized | None:
    import pyarrow as pa

    kind = column.type
    is_declared = pa.types.is_dictionary(kind)
    texts = pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()
    if not (is_declared or kind in (pa.bool_(), pa.binary_view(), *texts)):
        return _factorize_list(column.to_pylist()) if any_type else None
    codes, dictionaries = encode_arrow_column(column)
    parts = [unwrap_column(dictionary) for dictionary in dictionaries]
    lists = [p.to_pylist() if is_instance(p, *ARROW_COLUMNS) else p.tolist() for p in parts]
    orders = lists if is_declared and kind.ordered else None
    return _Factorized(codes, list(chain(*lists)), is_declared, orders)


def _factorize_polars(column: Any, any_type: bool) -> _Factorized | None:
    import polars as pl

    if column.dtype == pl.Boolean:
        return _Factorized(column.cast(pl.Int8).fill_null(MISSING).to_numpy(), [False, True])
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        should_factorize = any_type or column.dtype in (pl.Object, pl.Binary)
        return _factorize_list(column.to_list()) if should_factorize else None
    is_declared, is_ordered = column.dtype != pl.String, column.dtype == pl.Enum
    if not is_ordered:
        column = column.cast(pl.String)
        column = column.cast(pl.Enum(column.drop_nulls().unique()))
    codes = column.to_physical().cast(pl.Int64).fill_null(MISSING).to_numpy()
    items = column.dtype.categories.to_list()
    return _Factorized(codes, items, is_declared, [items] if is_ordered else None)


def _factorize_list(cells: list[Any]) -> _Factorized:
    codes, items = factorize_objects(np.fromiter(cells, object, len(cells)))
    return _Factorized(codes, items.tolist())


def _factorize_by_library(column: Any, any_type: bool) -> _Factorized | None:
    """Return None for a dtype that cannot hold categories, unless `any_type` is True."""
    column = unwrap_column(column)
    if is_instance(column, *ARROW_COLUMNS):
        return _factorize_arrow(column, any_type)
    if is_instance(column, "polars.Series"):
        return _factorize_polars(column, any_type)
    if is_instance(column.dtype, "pandas.IntervalDtype"):  # `pd.cut`, after Polars decoded it
        column = column.astype("category").cat.as_ordered()
    if is_instance(column.dtype, "pandas.CategoricalDtype"):
        categorical, items = column.array, column.array.categories.tolist()
        return _Factorized(categorical.codes, items, True, [items] if categorical.ordered else None)
    if not (any_type or column.dtype.kind in "bOSTU"):
        return None
    if isinstance(column, np.ndarray):
        return _factorize_list(column.tolist())
    codes, items = column.factorize()
    return _Factorized(codes, items.tolist())


def _factorize_column(column: Any, subject: str, any_type: bool = False) -> _Factorized | None:
    try:
        return _factorize_by_library(column, any_type)
    except TypeError as error:
        raise ValueError(f"{subject} holds lists or other containers. Use scalar cells.") from error


def _is_missing_item(item: Any) -> bool:
    return is_missing(item) or item != item


def _map_to_levels(factorized: _Factorized, levels: tuple[Any, ...], subject: str) -> Array:
    matches = match_levels(list(factorized.count_items()), levels, subject)
    codes = [
        MISSING if _is_missing_item(item) else matches.get(item, UNSEEN)
        for item in factorized.items
    ]
    return np.array([*codes, MISSING], np.int32)[factorized.codes]


def _infer_kind(factorized: _Factorized, subject: str, for_gower: bool) -> str:
    items = [item for item in factorized.items if not _is_missing_item(item)]
    if factorized.orders is not None:
        return "ordered"
    if items and all(isinstance(item, _BOOLEANS) for item in items):
        return "category" if for_gower and factorized.is_declared else "boolean"
    if factorized.is_declared:
        return "category"
    texts = [item for item in items if isinstance(item, str | bytes)]
    if texts and (invalid := [item for item in items if isinstance(item, _NUMBERS)]):
        raise ValueError(
            f"{subject} mixes text such as {texts[0][:80]!r} with numbers such as {invalid[0]!r}. "
            "Make it all numbers, with NaN for missing values, or all text."
        )
    return "category" if texts else "number"


def _check_not_numerals(levels: set[Any], subject: str) -> None:
    """Raise if most `levels` are numerals: one invalid cell makes a CSV column parse as text."""
    invalid = [level for level in levels if not _NUMERAL.fullmatch(str(level))]
    if len(levels) > _MAX_UNCHECKED_LEVELS and len(invalid) <= len(levels) / 4:
        example = min(map(str, invalid or levels))
        raise ValueError(
            f"{subject} holds numbers as text, with values such as {example!r}. "
            "Convert it to numbers, with NaN for missing values, or to a categorical dtype."
        )


def _list_distinct(items: list[Any]) -> list[Any]:
    return [item for item in dict.fromkeys(items) if not _is_missing_item(item)]


def _merge_orders(orders: list[list[Any]]) -> tuple[Any, ...] | None:
    """Return the only order of all items that agrees with each of `orders`, if there is one."""
    orders = list(map(_list_distinct, orders))
    pairs = {pair for order in orders for pair in pairwise(order)}
    sorter = TopologicalSorter[Any](dict.fromkeys(chain(*orders), ()))
    for lower, higher in pairs:
        sorter.add(higher, lower)
    try:
        merged = tuple(sorter.static_order())
    except CycleError:
        return None
    return merged if pairs.issuperset(pairwise(merged)) else None


def _find_levels(
    factorized: _Factorized, kind: str, subject: str, for_gower: bool
) -> tuple[Any, ...]:
    if kind == "boolean":
        return False, True
    if factorized.orders is not None:
        if (merged := _merge_orders(factorized.orders)) is None and for_gower:
            raise ValueError(
                f"{subject} is ordered, but the dictionaries of its chunks do not determine one "
                "order. Give every chunk the same dictionary."
            )
        return merged or tuple(_list_distinct(factorized.items))
    counts = factorized.count_items()
    levels, observed_count = set(counts), sum(counts.values())
    if not factorized.is_declared:
        _check_not_numerals(levels, subject)
    if len(levels) > max(_MAX_UNCHECKED_LEVELS, _MAX_UNIQUE_RATIO * observed_count):
        raise ValueError(
            f"{subject} has {len(levels):,} different values in {observed_count:,} rows, like an "
            "identifier, so it cannot group them. Drop it."
        )
    are_numbers = all(isinstance(level, _NUMBERS) for level in levels)
    return tuple(sorted(levels, key=None if are_numbers else lambda v: (str(v), repr(v))))


def _read_numbers(column: Any, subject: str) -> Array:
    values = as_numbers(column, subject)
    if values.ndim != 1:
        raise ValueError(f"{subject} holds vectors, but is not the only column. Use scalar cells.")
    values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    if (is_infinite := np.isinf(values)).any():
        raise ValueError(
            f"{subject} has infinity (first at row {is_infinite.argmax()}), so distances to it are "
            "undefined. Drop those rows or replace the values."
        )
    return values


def _read_time_objects(factorized: _Factorized, subject: str) -> tuple[Array, str | None]:
    """Return seconds and the time type, which is None if all are missing. Text is ISO 8601."""
    seconds, time_type = np.full(len(factorized.items) + 1, np.nan), None
    codes = np.unique(factorized.codes[factorized.codes >= 0]).tolist()
    if codes := [code for code in codes if not _is_missing_item(factorized.items[code])]:
        items = (factorized.items[code] for code in codes)
        parsed = [parse_value(item) if isinstance(item, str) else item for item in items]
        seconds[codes], time_type = read_time_items(parsed, subject)
    return seconds[factorized.codes], time_type


def _read_fitted_times(label: Any, column: Any, subject: str, time_type: str) -> Column:
    if (times := read_time_column(column)) is not None:
        seconds, actual = times
    else:
        factorized = _factorize_column(column, subject, any_type=True)
        assert factorized is not None
        seconds, parsed_type = _read_time_objects(factorized, subject)
        actual = parsed_type or time_type
    found, expected = describe_time_type(actual), describe_time_type(time_type)
    if found != expected and not np.isnan(seconds).all():
        raise ValueError(f"{subject} holds {found}, but the fit had {expected}. Convert it.")
    return Column(label, "number", seconds, time_type=time_type)


def _infer_column(label: Any, column: Any, subject: str, for_gower: bool) -> Column:
    if (times := read_time_column(column)) is not None:
        return Column(label, "number", times[0], time_type=times[1])
    factorized = _factorize_column(column, subject)
    if factorized is None or (kind := _infer_kind(factorized, subject, for_gower)) == "number":
        if factorized and any(isinstance(item, TIME_CLASSES) for item in factorized.items):
            seconds, time_type = _read_time_objects(factorized, subject)
            return Column(label, "number", seconds, time_type=time_type)
        return Column(label, "number", _read_numbers(column, subject))
    levels = _find_levels(factorized, kind, subject, for_gower)
    if not levels:  # libraries disagree on the type of an all-missing column
        return Column(label, "number", np.full(len(factorized.codes), np.nan))
    return Column(label, kind, _map_to_levels(factorized, levels, subject), levels)


def _parse_numbers(factorized: _Factorized, subject: str) -> Array:
    """Read a column that was numeric in the fit, and now may hold numerals such as "01"."""
    values = {i: parse_value(i) if isinstance(i, str) else i for i in factorized.count_items()}
    for item, value in values.items():
        if isinstance(item, str) and not isinstance(value, _NUMBERS):
            raise ValueError(
                f"{subject} holds text such as {item[:80]!r}, but was numeric in the fit. "
                "Convert it to numbers, with NaN for missing values."
            )
    items = [None if _is_missing_item(item) else values.get(item) for item in factorized.items]
    return as_numbers(np.fromiter([*items, None], object), subject)[factorized.codes]


def _read_fitted_column(
    label: Any, column: Any, subject: str, schema: Schema, index: int
) -> Column:
    if schema.time_types and (time_type := schema.time_types[index]):
        return _read_fitted_times(label, column, subject, time_type)
    kind, levels = schema.kinds[index], schema.levels[index]
    factorized = _factorize_column(column, subject, any_type=kind != "number")
    if factorized is None or kind == "number":
        values = column if factorized is None else _parse_numbers(factorized, subject)
        return Column(label, kind, _read_numbers(values, subject))
    return Column(label, kind, _map_to_levels(factorized, levels, subject), levels)


def as_cells(values: Any, name: str) -> Array:
    """Convert input other than a frame to a 2-D array, and keep text, booleans and dates."""
    values = values if is_shard_list(values) else load_lazy_array(values, name)
    if is_nested_input(values) or is_sparse(values):
        return as_rows(values, name)
    if isinstance(values, list | tuple):
        cells = np.array(values, object)
        classes = str, *_BOOLEANS, *TIME_CLASSES
        is_mixed = cells.ndim == 2 and any(isinstance(cell, classes) for cell in cells.flat)
        return cells if is_mixed else as_rows(values, name)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "bmMOSTU":
        return as_rows(values, name)
    if np.ma.is_masked(values):
        fill = np.array("NaT", values.dtype) if values.dtype.kind in "mM" else np.array(None)
        return np.where(np.ma.getmaskarray(values), fill, values)
    return np.asarray(values)


def _split_columns(values: Any, name: str) -> tuple[tuple[Any, ...] | None, list[Any]]:
    """Return the column names, or None, and the columns in their library's own type."""
    values = load_lazy_array(values, name) if is_frame(values) else values
    if is_frame(values) and not is_nested_input(values):
        names, columns = get_frame_columns(values)
        check_shape((len(values), len(names)), name)
        return names, list(columns)
    cells = as_cells(values, name)
    check_shape(cells.shape, name)
    return None, list(cells.T)


def read_table(
    values: Any,
    name: str = "X",
    schema: Schema | None = None,
    *,
    for_gower: bool = False,
    find_errors: Callable[[list[Column]], list[str]] = lambda columns: [],
) -> ColumnTable:
    """Read a table into memory as typed columns; with a fitted `schema`, as its kinds and levels.

    One ValueError names every column of identifiers or infinity, and adds the messages that
    `find_errors` returns for the other columns. Missing values are left to the caller.
    With `for_gower`, a categorical of booleans is a category, and an order must be unambiguous.
    """
    if schema is not None:
        values = convert_row_to_frame(values, len(schema.kinds), schema.names)
        values = reorder_columns(values, schema.names)
    names, raw_columns = _split_columns(values, name)
    if schema is not None:
        if len(raw_columns) != len(schema.kinds):
            raise ValueError(
                f"{name} has {len(raw_columns)} columns, but the clustered data has "
                f"{len(schema.kinds)}. Give the same columns."
            )
        check_same_columns(names, name, schema.names)
    columns, errors = [], []
    labels = schema.column_labels if schema else names or range(len(raw_columns))
    for index, label in enumerate(labels):
        arguments = label, raw_columns[index], f"Column {label!r} of {name}"
        try:
            if schema is None:
                columns.append(_infer_column(*arguments, for_gower))
            else:
                columns.append(_read_fitted_column(*arguments, schema, index))
        except ValueError as error:
            errors.append(str(error))
    raise_column_errors(errors + find_errors(columns))
    kinds, levels = tuple(c.kind for c in columns), tuple(c.levels for c in columns)
    time_types = tuple(column.time_type for column in columns)
    inferred = Schema(names, kinds, levels, time_types if any(time_types) else None)
    return ColumnTable(columns, schema or inferred)
