"""Validation of scalar arguments. Each error names the parameter, its value and the fix."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} is {value!r}. Give an integer of {minimum} or more.")
    return int(value)


def as_cluster_count(n_clusters: Any, n_rows: int, name: str = "n_clusters") -> int:
    count = as_count(n_clusters, name)
    if count > n_rows:
        raise ValueError(
            f"{name} is {count}, but there are only {n_rows} rows. "
            f"Reduce {name} to at most {n_rows}, or provide more rows."
        )
    return count


def as_non_negative(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not float(value) >= 0:
        raise ValueError(f"{name} is {value!r}. Give a number of 0 or more.")
    return float(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}. Use one of {', '.join(map(repr, choices))}.")


def as_generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        hint = "Give an integer of 0 or more, a numpy.random.Generator, or None."
        raise ValueError(f"rng is {rng!r}. {hint}") from error
