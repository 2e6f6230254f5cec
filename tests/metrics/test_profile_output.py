"""The printed table and the descriptions of a profile."""

import numpy as np
import pandas as pd

from fastclust import metrics

CODES = np.array([f"code_{i}" for i in range(100)])


def test_profile_of_column_without_values_has_nan_mean():
    report = metrics.profile([[np.nan]], [0])
    assert np.isnan([report.means[0], report.overall_means, report.medians[0]]).all()
    assert report.missing_shares.tolist() == [[1]]
    assert report.explained_shares.tolist() == [0]
    assert "missing" in str(report)


def test_profile_prints_strongest_feature_first():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 2
    table = pd.DataFrame({"code": rng.choice(CODES, 2000), "seats": labels + rng.random(2000)})
    report = metrics.profile(table, labels)
    assert str(report).splitlines()[1].split()[:2] == ["seats", "mean"]
    assert report.to_frame()["feature"].iloc[-1] == "seats"


def test_profile_prints_column_weaker_than_100_levels():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 100
    table = pd.DataFrame({"code": CODES[labels], "seats": labels + 20 * rng.random(2000)})
    starts = [line.split()[:2] for line in str(metrics.profile(table, labels)).splitlines()]
    assert ["seats", "mean"] in starts
    assert ["seats", "median"] in starts


def test_profile_shows_all_digits_of_year():
    report = metrics.profile(pd.DataFrame({"year": [1953, 1953, 2021, 2021]}), [0, 0, 1, 1])
    assert report.descriptions[0] == "low year (1953 vs 1987)"
    assert str(report).splitlines()[1].split()[2:5] == ["1987", "1953", "2021"]
