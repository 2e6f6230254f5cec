"""Checks common to every public function that takes labelings."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastclust import metrics

from .edge_cases import check_each

SCORES = (
    "adjusted_mutual_info_score adjusted_rand_score best_match_accuracy completeness_score "
    "contingency_matrix fowlkes_mallows_score homogeneity_completeness_v_measure homogeneity_score "
    "mutual_info_score normalized_mutual_info_score object_distances pair_confusion_matrix "
    "partition_distance rand_score v_measure_score variation_of_information"
)
CALLS = {
    **{name: getattr(metrics, name) for name in SCORES.split()},
    "match_labels": lambda a, b: metrics.match_labels(b, a),
    "pairwise": lambda a, b: metrics.pairwise_partition_distances([a, b, a], normalize=True),
    "medoid_partition": lambda a, b: metrics.medoid_partition([b, a, a]),
    "cross_sums": lambda a, b: metrics.cross_sums(metrics.contingency_matrix(a, b)),
    "table_distance": lambda a, b: metrics.table_distance(metrics.contingency_matrix(a, b), True),
    "move_cost": lambda a, b: metrics.move_cost(a, 0, None) if len(a) else 0,
    "nearest_partition": lambda a, b: (
        metrics.nearest_partition(a).distance if 1 < len(set(np.asarray(a))) < len(a) else 0
    ),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def to_strings(codes):
    return np.array([f"é{code:03}" for code in codes], str)


# Each keeps the order of the labels, which a table's rows follow.
CONVERTERS = {
    "list": np.ndarray.tolist,
    "narrow and strided": lambda codes: (codes - 128).astype(np.int8).repeat(2)[::2],
    "big-endian": lambda codes: codes.astype(">i4"),
    "far apart": lambda codes: (codes - 35) * 2**57,
    "beyond int64": lambda codes: codes.astype(np.uint64) + np.uint64(2**64 - 99),
    "beyond any array": lambda codes: [2**70 + int(code) for code in codes],
    "floats": lambda codes: codes * 5e-324,
    "dates": lambda codes: codes.astype("datetime64[D]"),
    "text": to_strings,
    "a list of text": lambda codes: to_strings(codes).tolist(),
    "text of any length": lambda codes: to_strings(codes).astype(np.dtypes.StringDType()),
    "bytes": lambda codes: np.strings.encode(to_strings(codes), "utf-8"),
    "pandas text": lambda codes: pd.Series(to_strings(codes), index=range(len(codes), 0, -1)),
    "nullable": lambda codes: pd.array(codes, "Int64"),
    "categorical": lambda codes: pd.Categorical(codes, range(99, -1, -1)),
    "categorical text": lambda codes: pd.Series(to_strings(codes), dtype="category"),
    "Polars": lambda codes: pl.Series(to_strings(codes).tolist(), dtype=pl.Categorical),
    "Arrow": lambda codes: pa.chunked_array([codes[:1], codes[1:]]),
}


def iter_label_pairs():
    rng = np.random.default_rng(0)
    yield np.zeros((2, 0), int)
    for n in (1, 2, 70):
        labelings = np.zeros(n, int), np.arange(n), *rng.integers([[2], [30]], size=(2, n))
        yield from (np.array(pair) for pair in product(labelings, repeat=2))


LABEL_PAIRS = list({pair.tobytes(): pair for pair in iter_label_pairs()}.values())


@each_call
def test_label_containers_match_small_integers(call):
    def check(pair):
        a, b = pair
        expected = call(a, b)
        assert np.isfinite(expected).all()
        for form, convert in CONVERTERS.items():
            assert_allclose(call(convert(a), b), expected, atol=1e-12, err_msg=form)

    check_each(check, LABEL_PAIRS)


@each_call
@pytest.mark.parametrize(
    "incomplete",
    [
        [1, 1, np.nan, 2],
        np.array([1, 1, np.nan, 2]),
        ["a", "a", None, "b"],
        ["a", "a", np.nan, "b"],
        pd.Series(["a", "a", None, "b"], dtype="string"),
        pl.Series(["a", "a", None, "b"]),
        pd.Series([1, 1, None, 2], dtype="Int64"),
        pd.array([1, 1, None, 2], "Int64"),
        pd.Categorical(["a", "a", None, "b"]),
        np.ma.masked_equal([1, 1, 0, 2], 0),
        np.array([1, 1, "NaT", 2], "datetime64[D]"),
    ],
)
def test_missing_label_error_names_its_row(call, incomplete):
    with pytest.raises(ValueError, match=r"missing labels in 1 rows \(first at row 2"):
        call(incomplete, [0, 1, 1, 0])
