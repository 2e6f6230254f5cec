"""Matching of values to the fitted levels of a category, across the type changes of a CSV file."""

import contextlib
import re
import unicodedata
from collections import defaultdict
from datetime import date, datetime, time
from typing import Any

import numpy as np

_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)", re.IGNORECASE)
_INTERVAL = re.compile(r"([\[(])([^,]+), ([^,]+)([\])])")
_BYTES = re.compile(r"b'(.*)'")
_FLOAT32_INTEGERS = 2**24  # every float32 from here on is an integer


def parse_value(value: Any) -> Any:
    """Return the boolean, number, datetime or time that `str(value)` denotes, or else the text."""
    text = unicodedata.normalize("NFC", " ".join(str(value).split()))
    if match := _BYTES.fullmatch(text):
        text = match[1]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _FLOAT.fullmatch(text):
        return int(text) if _INTEGER.fullmatch(text) else float(text)
    if match := _INTERVAL.fullmatch(text):
        return tuple(map(parse_value, match.groups()))
    with contextlib.suppress(ValueError):
        return time.fromisoformat(text) if text[2:3] == ":" else datetime.fromisoformat(text)
    return text.removesuffix(" 00:00:00")  # which pandas omits from a duration of whole days


def _make_key(parsed: Any) -> Any:
    """CSV readers round integers to float64, and may change the last digits of a fraction."""
    if not isinstance(parsed, int | float):
        return parsed
    if (number := float(parsed)).is_integer():
        return number
    if abs(number) < _FLOAT32_INTEGERS and float(np.float32(number)) == number:
        number = float(str(np.float32(number)))  # a file may have the shortest float32 digits
    return float(f"{number:.12g}")


def _is_convertible(item: Any, parsed: Any, level: Any, parsed_level: Any) -> bool:
    """Return True if a file can turn `level` into `item`, given that their keys are equal."""
    if isinstance(item, str) and isinstance(level, str):  # "01" and "1" are different texts
        return isinstance(parsed, bool) == isinstance(parsed_level, bool) and (
            isinstance(parsed, bool | str) or item.strip() == level.strip()
        )
    return not (isinstance(parsed, int) and isinstance(parsed_level, int)) or parsed == parsed_level


def _is_date_format_changed(item: Any, parsed: Any, date_count: int, level_count: int) -> bool:
    """Return True if only one side has ISO dates. Text such as "01/02/2024" is ambiguous."""
    if isinstance(parsed, date):
        return isinstance(item, date) and not date_count
    return date_count == level_count and any(map(str.isdigit, str(item)))


def match_levels(items: list[Any], levels: tuple[Any, ...], subject: str) -> dict[Any, int]:
    """Map each of `items` that has a level to that level's index. `subject` names the column.

    An item matches an equal level, or else a level that denotes the same value in another type.
    """
    exact = {level: code for code, level in enumerate(levels)}
    codes = {item: exact[item] for item in items if item in exact}
    if not (unmatched := [item for item in dict.fromkeys(items) if item not in exact]):
        return codes
    parsed_levels, codes_by_key = list(map(parse_value, levels)), defaultdict(list)
    for code, parsed in enumerate(parsed_levels):
        codes_by_key[_make_key(parsed)].append(code)
    date_count = sum(isinstance(parsed, date) for parsed in parsed_levels)
    texts_by_code: dict[int, str] = {}
    for item in unmatched:
        parsed = parse_value(item)
        matches = [
            code
            for code in codes_by_key.get(_make_key(parsed), ())
            if _is_convertible(item, parsed, levels[code], parsed_levels[code])
        ]
        if len(matches) > 1:
            raise ValueError(
                f"{subject} has the value {item!r}, which matches each of the fitted levels "
                f"{', '.join(repr(levels[code]) for code in matches)}. Read the column as text, "
                "spelled as in the fit."
            )
        if not matches:
            if _is_date_format_changed(item, parsed, date_count, len(levels)):
                raise ValueError(
                    f"{subject} has the value {item!r}, but the fitted levels are like "
                    f"{levels[0]!r}, and only ISO 8601 dates match across formats. Give the dates "
                    "with the type and format of the fit."
                )
            continue
        codes[item] = code = matches[0]
        if isinstance(item, str) and not isinstance(parsed, bool | str):
            first = texts_by_code.setdefault(code, item)
            if first.strip() != item.strip():
                raise ValueError(
                    f"{subject} has the levels {first!r} and {item!r}, which both match the fitted "
                    f"level {levels[code]!r}. Use one spelling, or fit on the column as text."
                )
    return codes
