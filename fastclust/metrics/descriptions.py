"""One-line descriptions of the distinctive features of each cluster of a profile."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.times import DURATION, format_times

if TYPE_CHECKING:
    from ._profile import Profile

_MAX_TERMS = 3
_MIN_DIFFERENCE = 0.3  # in standard deviations
_MIN_FRACTION_DIFFERENCE = 0.1  # since a few rows move a rare category by many deviations
_ABSENCE_WEIGHT = 0.5  # a rare category describes a cluster less well than a frequent one


def _format_name(feature: Any, source: Any) -> str:
    text = f"feature {feature}" if isinstance(source, int) else str(feature)
    return text if text.isprintable() else repr(text)


def _format_means(mean: float, overall: float) -> str:
    """Format with 3 significant digits, or more if the difference or a year requires them."""
    magnitude = np.log10(max(abs(mean), abs(overall)))
    digits = 2 + int(magnitude - np.log10(abs(mean - overall)))
    min_digits = 4 if 3 <= magnitude < 4 else 3
    rounded = (float(f"{value:.{max(min_digits, digits)}g}") for value in (mean, overall))
    return "({:.15g} vs {:.15g})".format(*rounded)


def _format_fractions(mean: float, overall: float) -> str:
    return f"({mean:.0%} vs {overall:.0%})"


def describe_clusters(report: Profile, clusters: Iterable[int]) -> list[str]:
    """Describe `clusters`, naming each column at most once: for its value or missing fraction."""
    scores, d = np.nan_to_num(report.standardized_differences), len(report.features)
    is_large = np.abs(report.differences) >= _MIN_FRACTION_DIFFERENCE
    category_scores = np.maximum(scores, -_ABSENCE_WEIGHT * scores) * is_large
    missing = report.overall_missing_shares
    excess = report.missing_shares - missing
    missing_scores = np.zeros_like(excess)
    deviations = np.sqrt(missing * (1 - missing))
    np.divide(excess, deviations, out=missing_scores, where=excess >= _MIN_FRACTION_DIFFERENCE)
    value_scores = np.where(report.is_share, category_scores, np.abs(scores))
    importances = np.hstack([value_scores, missing_scores])

    def format_term(c: int, term: int) -> str:
        f = term % d
        source, mean, overall = report.sources[f], report.means[c, f], report.overall_means[f]
        name = _format_name(report.features[f], source)
        if term >= d:
            fractions = _format_fractions(report.missing_shares[c, f], missing[f])
            return f"{_format_name(source, source)} missing {fractions}"
        if report.is_share[f]:
            prefix = "" if mean > overall else "less often "
            return f"{prefix}{name} {_format_fractions(mean, overall)}"
        if report._time_types and (time_type := report._time_types[f]):
            adjectives = ("short", "long") if time_type == DURATION else ("early", "late")
            times = " vs ".join(format_times(np.array([mean, overall]), time_type))
            return f"{adjectives[int(mean > overall)]} {name} ({times})"
        return f"{'high' if mean > overall else 'low'} {name} {_format_means(mean, overall)}"

    def describe_cluster(c: int) -> str:
        terms: dict[Any, int] = {}
        for term in np.argsort(-importances[c].round(9), kind="stable"):
            if importances[c, term] < _MIN_DIFFERENCE or len(terms) == _MAX_TERMS:
                break
            terms.setdefault(report.sources[term % d], term)
        phrases = (format_term(c, term) for term in terms.values())
        return ", ".join(phrases) or "close to the whole table in every column"

    return list(map(describe_cluster, clusters))
