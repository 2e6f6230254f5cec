"""Profiles and scores of tables with missing values, categories and noise."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclust import metrics
from tests.oracles import profiles as naive

each_library = pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
LABELS = np.arange(90) % 4 - 1


def make_mixed_columns():
    rng = np.random.default_rng(0)
    columns = {
        "town": rng.choice(["Ely", "Ayr", "Rye"], 90),
        "age": rng.normal(LABELS, 1),
        "member": rng.random(90) < 0.4,
        "visits": rng.integers(9, size=90),
    }
    is_missing = rng.random((4, 90)) < 0.2
    is_missing[:2] |= LABELS == [[1], [2]]  # some clusters have no value at all
    return {
        name: np.where(mask, None, cells).tolist()
        for (name, cells), mask in zip(columns.items(), is_missing, strict=True)
    }


def make_incomplete_rows():
    rng = np.random.default_rng(1)
    X = rng.normal(LABELS[:, None], 1, (90, 4)) + 1000
    X[:, 1:][rng.random((90, 3)) < 0.3] = X[LABELS == 2, 3] = np.nan
    return X


def compute_scores(X, labels, **options):
    return vars(metrics.criteria(X, labels, **options)) | {
        "calinski_harabasz": metrics.calinski_harabasz_score(X, labels, **options),
        "davies_bouldin": metrics.davies_bouldin_score(X, labels, **options),
    }


@each_library
@pytest.mark.parametrize("noise_label", [None, 0])
def test_profile_of_mixed_table_matches_oracle(library, noise_label):
    columns, kept = make_mixed_columns(), noise_label != LABELS
    actual = metrics.profile(library(columns), LABELS, noise_label=noise_label)
    expected = dict(
        naive.encode_features({n: np.array(c, object)[kept] for n, c in columns.items()})
    )
    assert actual.features == tuple(expected)
    assert_array_equal(actual.clusters, np.unique(LABELS[kept]))
    for f, (feature, cells) in enumerate(expected.items()):
        for name, values in naive.compute_profile_row(cells, LABELS[kept]).items():
            is_defined = "medians" not in name or feature in ("age", "visits")
            assert_allclose(getattr(actual, name)[..., f], values if is_defined else np.nan)


def test_profile_prints_and_converts_each_statistic():
    actual = metrics.profile(pd.DataFrame(make_mixed_columns()), LABELS)
    lines = [tuple(line.split()[:2]) for line in repr(actual).splitlines()]
    assert lines[1:4] == [("age", "mean"), ("age", "median"), ("age", "missing")]
    assert lines.count(("town", "missing")) == 1
    assert_array_equal(actual.to_frame("median").iloc[:, 2:].T, actual.medians)
    assert_array_equal(actual.to_frame("missing").iloc[:, 2:].T, actual.missing_shares)
    with pytest.raises(ValueError, match="statistic"):
        actual.to_frame("mode")


def test_profile_descriptions_name_distinctive_features():
    labels = np.repeat(list("abcde"), 40)
    table = pd.DataFrame(
        {
            "year": 2000 + np.select([labels == "a", labels == "b"], [0.5, -0.5]),
            "town": np.where(labels == "c", "Rye", ["Ely", "Ayr"] * 100),
            "age": np.where(labels == "d", np.nan, [30, 40] * 100),
        }
    )
    assert metrics.profile(table, labels, noise_label="f").descriptions == {
        "a": "high year (2000.5 vs 2000)",
        "b": "low year (1999.5 vs 2000)",
        "c": "town=Rye (100% vs 20%)",
        "d": "age missing (100% vs 20%)",
        "e": "close to the whole table in every column",
    }


def test_profile_repr_truncates_descriptions():
    lines = repr(metrics.profile(np.arange(50.0)[:, None], np.arange(50) // 2)).splitlines()
    assert lines[-2].startswith("19 (n=2): high feature 0")
    assert lines[-1] == "... and 5 more descriptions"


def test_profile_of_constant_and_empty_columns_explains_nothing():
    X = np.c_[np.where(np.arange(90) % 7, 0.1, np.nan), np.full(90, np.nan)]
    actual = metrics.profile(X, LABELS)
    assert actual.explained_shares.tolist() == [0, 0]
    assert_array_equal(actual.overall_medians, [0.1, np.nan])
    assert actual.overall_missing_shares[1] == 1


@each_library
@pytest.mark.parametrize("noise_label", [None, -1])
def test_scores_with_missing_values_match_oracle(library, noise_label):
    X, kept = make_incomplete_rows(), noise_label != LABELS
    table = library(dict(zip("abcd", np.where(np.isnan(X), None, X).T.tolist(), strict=True)))
    actual = compute_scores(table, LABELS, allow_missing=True, noise_label=noise_label)
    assert actual == pytest.approx(naive.compute_scores(X[kept], LABELS[kept]), rel=1e-9)


def test_scores_ignore_values_of_noise_rows():
    X, names = np.nan_to_num(make_incomplete_rows()), np.array(list("abcd"))[LABELS]
    X[names == "b"] = np.nan
    expected = compute_scores(X[names != "b"], names[names != "b"])
    assert compute_scores(X, names, noise_label="b") == expected
    assert compute_scores(X, names, noise_label="b", allow_missing=True) == expected


def test_scores_reject_invalid_rows():
    X = make_incomplete_rows()
    with pytest.raises(ValueError, match="allow_missing"):
        metrics.criteria(X, LABELS, noise_label=-1)
    with pytest.raises(ValueError, match="in memory"):
        metrics.criteria(da.ones((90, 2)), LABELS, noise_label=-1)
    with pytest.raises(ValueError, match="Every row has the noise label"):
        metrics.profile(X, [-1] * 90, noise_label=-1)
    X[7] = np.inf
    with pytest.raises(ValueError, match="row 7"):
        metrics.criteria(X, LABELS, noise_label=-1, allow_missing=True)
    X[7] = np.nan
    with pytest.raises(ValueError, match=r"no value at all .* row 7"):
        metrics.criteria(X, LABELS, noise_label=-1, allow_missing=True)
