"""Checks for options of a center-based fit that cannot be combined."""

from typing import Any

_DISPLAY_NAMES = {
    "limits": "size_min and size_max",
    "weight_limits": "weight_min and weight_max",
    "allow_missing": "allow_missing",
    "cosine": "metric='cosine'",
    "haversine": "metric='haversine'",
    "explicit_init": "anything but a named init",
    "chunked": "rows in a file or on Dask",
}
_DENSE_OPTIONS = ("limits", "weight_limits", "allow_missing", "refine", "haversine")
_DENSE_ONLY = (*_DENSE_OPTIONS, "elkan", "optimal", "hartigan-wong", "macqueen")
_USE_AUTO = "Use algorithm='auto'."
_BATCH_ONLY = ("cosine", "haversine", "tol", "allow_missing", "checkpoint")

# An option or algorithm, those that it cannot be combined with, and the hint.
_CONFLICTS = (
    (
        "optimal",
        ("cosine", "haversine", "checkpoint"),
        "Use metric='euclidean' with no checkpoint, or algorithm='auto'.",
    ),
    ("hartigan-wong", _BATCH_ONLY, _USE_AUTO),
    ("macqueen", _BATCH_ONLY, _USE_AUTO),
    (
        "approximate",
        ("explicit_init", "tol", "refine", "history", "allow_missing", "checkpoint"),
        _USE_AUTO,
    ),
    ("limits", ("weight_limits",), "Limit either the row counts or the total weights."),
    *(
        (
            limits,
            ("optimal", "hartigan-wong", "macqueen", "allow_missing", "refine", "checkpoint"),
            "They work with n_init, sample_weight, scale or metric='cosine', and algorithm='auto' "
            "or 'approximate'.",
        )
        for limits in ("limits", "weight_limits")
    ),
    (
        "allow_missing",
        ("cosine",),
        "The L2 norm of a row that contains NaN is undefined. Use metric='euclidean', or impute "
        "the values.",
    ),
    (
        "allow_missing",
        ("chunked",),
        "It needs rows in memory. Load them, or fit a sample: the result's predict then takes all "
        "of X.",
    ),
    ("allow_missing", ("haversine",), "Drop the rows that lack a coordinate."),
    (
        "scale",
        ("cosine",),
        "Centering changes the angles between the rows. Use metric='euclidean', or leave "
        "out scale.",
    ),
)


def check_option_conflicts(algorithm: str = "auto", **is_used: Any) -> None:
    """Raise ValueError if two used options conflict, regardless of the values in `X`."""
    used = {key: _DISPLAY_NAMES.get(key, key) for key, value in is_used.items() if value}
    used[algorithm] = f"algorithm {algorithm!r}"
    for key in _DENSE_ONLY:
        if key in used and "sparse" in used:
            raise ValueError(
                f"X is sparse, but dense rows are needed for {used[key]}. Use X.toarray(), or "
                f"leave out {used[key]}."
            )
    for key, others, hint in _CONFLICTS:
        for other in others:
            if key in used and other in used:
                raise ValueError(f"{used[key]} cannot be combined with {used[other]}. {hint}")
