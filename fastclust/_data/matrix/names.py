"""Column names, and their comparison with those of the fitted data."""

from typing import Any

from ..containers import get_frame_columns, is_frame, is_instance
from ..shards import is_shard_list
from ..vectors import is_vector_column


def get_column_names(values: Any, n_features: int) -> tuple[Any, ...] | None:
    """Return the feature names of a frame or a list of frames, or None for other `values`."""
    table = values[0] if is_shard_list(values) else values
    if not is_frame(table) or is_vector_column(table):
        return None
    names = get_frame_columns(table)[0]
    return names if len(names) == n_features else None  # Dask cannot tell that it holds vectors


def convert_row_to_frame(values: Any, n_columns: int, columns: tuple[Any, ...] | None) -> Any:
    """Return a one-row DataFrame for a pandas Series that is a row, or else `values` unchanged.

    `n_columns` and `columns` describe the fitted table.
    """
    if not is_instance(values, "pandas.Series") or len(values) != n_columns:
        return values
    # A column of a table has an integer index, unless the fitted columns have those names too.
    is_column = values.index.dtype.kind in "iu" and not (
        columns is None or set(map(str, columns)) == set(map(str, values.index))
    )
    return values if is_column or is_vector_column(values) else values.to_frame().T.infer_objects()


def reorder_columns(values: Any, columns: tuple[Any, ...] | None) -> Any:
    """Return a frame whose names are a permutation of `columns` in that order, or else `values`."""
    if columns is None or not is_frame(values):
        return values
    names, expected = list(map(str, get_frame_columns(values)[0])), list(map(str, columns))
    if names == expected or len(set(names)) != len(names) or sorted(names) != sorted(expected):
        return values
    if not hasattr(type(values), "iloc"):
        return values.select(expected)
    indices = {name: index for index, name in enumerate(names)}
    return values.iloc[:, [indices[name] for name in expected]]


def check_same_columns(
    actual: tuple[Any, ...] | None,
    name: str,
    expected: tuple[Any, ...] | None,
    source: str = "the clustered data",
) -> None:
    """Compare column names as strings, since Arrow and CSV files convert numbers to strings."""
    if actual is None or expected is None:
        return
    expected_names, actual_names = list(map(str, expected)), list(map(str, actual))
    if expected_names == actual_names:
        return
    # A DataFrame made from a bare array has the columns 0, 1, 2 and so on, which are not names.
    is_unnamed = list(map(str, range(len(expected_names)))) in (expected_names, actual_names)
    if is_unnamed and set(expected_names).isdisjoint(actual_names):
        return
    for a, b in zip(actual, expected, strict=True):
        if str(a) != str(b) and (a == b) is not True:
            raise ValueError(
                f"{name} has column {a!r} where {source} has {b!r}. "
                "Give the same columns, in the same order."
            )
