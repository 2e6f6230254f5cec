"""Conversion of dates and durations to seconds, and back.

A time type is "duration", "date" for dates without a time zone, or "date " and the zone's name.
Dates are seconds since 1970, in UTC if they have a zone.
"""

import contextlib
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from .._kernels.jit import Array
from .containers import is_instance
from .series import ARROW_COLUMNS, unwrap_column

DATE, DURATION = "date", "duration"
TIME_CLASSES = date, timedelta, np.datetime64, np.timedelta64
SECONDS_PER_DAY = 86_400


def _convert_to_seconds(values: Array, zone: Any) -> tuple[Array, str]:
    """Convert whole seconds and their fraction separately, so that the unit has no effect."""
    kind = values.dtype.kind
    whole = values.astype(f"{kind}8[s]")
    seconds = np.where(np.isnat(values), np.nan, whole.astype(np.int64))
    if np.datetime_data(values.dtype)[0].endswith("s"):
        seconds += (values - whole) / np.timedelta64(1, "s")
    return seconds, DURATION if kind == "m" else f"{DATE} {zone}" if zone else DATE


def read_time_column(column: Any) -> tuple[Array, str] | None:
    """Return the seconds and the time type, or None unless the dtype is a date or a duration."""
    column = unwrap_column(column)
    if is_instance(column, *ARROW_COLUMNS):
        if not str(column.type).startswith(("timestamp", "date", "duration")):
            return None
        return _convert_to_seconds(column.to_numpy(), getattr(column.type, "tz", None))
    if is_instance(column, "polars.Series"):
        if not is_instance(column.dtype, "polars.Date", "polars.Datetime", "polars.Duration"):
            return None
        return _convert_to_seconds(column.to_numpy(), getattr(column.dtype, "time_zone", None))
    if is_instance(column.dtype, "pandas.PeriodDtype"):
        column = column.dt.start_time
    if column.dtype.kind not in "Mm":
        return None
    zone = getattr(column.dtype, "tz", None)
    return _convert_to_seconds(np.asarray(column.dt.tz_convert(None) if zone else column), zone)


def _convert_to_scalar(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas keeps nanoseconds, and converts to UTC
        return item.to_numpy()
    if isinstance(item, timedelta | np.timedelta64):
        return np.timedelta64(item)
    if getattr(item, "tzinfo", None):
        item = item.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(item)


def read_time_items(items: list[Any], subject: str) -> tuple[Array, str]:
    """Return the seconds and the time type of at least one object. `subject` names the column."""
    if invalid := [item for item in items if not isinstance(item, TIME_CLASSES)]:
        raise ValueError(
            f"{subject} has the value {invalid[0]!r} in place of a date or a duration. "
            "Convert it, with None for missing values."
        )
    scalars, zones = list(map(_convert_to_scalar, items)), [getattr(i, "tzinfo", 0) for i in items]
    if len({(type(scalar), not zone) for scalar, zone in zip(scalars, zones, strict=True)}) > 1:
        raise ValueError(
            f"{subject} mixes dates with durations, or dates with and without a time zone. "
            "Convert it to one type."
        )
    return _convert_to_seconds(np.array(scalars), zones[0])


def describe_time_type(time_type: str) -> str:
    """Return a phrase for messages, which is the same for types whose seconds are comparable."""
    if time_type == DURATION:
        return "durations"
    return f"dates {'without' if time_type == DATE else 'with'} a time zone"


def _find_zone(time_type: str) -> tzinfo | None:
    """Return UTC for a zone whose name is neither an IANA key nor an offset."""
    if not (name := time_type.partition(" ")[2]):
        return None
    with contextlib.suppress(ValueError):
        return datetime.strptime(name.removeprefix("UTC") or "Z", "%z").tzinfo
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    return UTC


def _convert_to_numpy(seconds: Array, time_type: str) -> Array:
    microseconds = np.round(np.asarray(seconds, np.float64) * 1e6)
    return microseconds.astype("m8[us]" if time_type == DURATION else "M8[us]")


def convert_to_series(seconds: Array, time_type: str) -> Any:
    """Return a pandas Series of dates or durations, with NaT for NaN."""
    import pandas as pd

    series, zone = pd.Series(_convert_to_numpy(seconds, time_type)), _find_zone(time_type)
    return series.dt.tz_localize(UTC).dt.tz_convert(zone) if zone else series


def convert_to_objects(seconds: Array, time_type: str) -> list[Any]:
    """Return `datetime` or `timedelta` objects, with None for NaN."""
    zone, items = _find_zone(time_type), []
    for scalar in _convert_to_numpy(seconds, time_type):
        item = scalar.item()
        if zone and isinstance(item, datetime):
            item = item.replace(tzinfo=UTC).astimezone(zone)
        items.append(scalar if isinstance(item, int) else item)  # an int after the year 9999
    return items


def format_times(seconds: Array, time_type: str) -> list[str]:
    """Format in the local time, with the precision that the range of `seconds` needs."""
    spread = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    rounded = seconds if spread < 10 else np.round(seconds)
    has_days = spread > 3 * SECONDS_PER_DAY
    if time_type == DURATION and has_days:
        return [
            f"{value / SECONDS_PER_DAY:,.1f} days" if value == value else "NaT" for value in seconds
        ]
    texts = []
    for value, item in zip(rounded, convert_to_objects(rounded, time_type), strict=True):
        if isinstance(item, datetime):
            item = item.date() if has_days else item.replace(tzinfo=None)
        is_negative_duration = time_type == DURATION and value < 0
        texts.append("NaT" if item is None else f"-{-item}" if is_negative_duration else str(item))
    return texts
