"""The distinctive terms of `profile`."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import fastclust as fc
from fastclust.metrics import profile

RNG = np.random.default_rng(0)
COUNTS, LABELS = RNG.poisson(0.4, (60, 25)), RNG.integers(-1, 4, 60)
NAMES = [f"term{i}" for i in range(25)]


def compute_naive_scores(counts, is_member):
    scores = {}
    for name, column in zip(NAMES, counts.T, strict=True):
        inside, total = np.count_nonzero(column[is_member]), np.count_nonzero(column)
        if inside * len(counts) > total * is_member.sum():
            ratio = inside * len(counts) / (total * is_member.sum())
            scores[name] = math.log(ratio) / math.sqrt(1 / inside + 1 / total)
    return dict(sorted(scores.items(), key=lambda item: -item[1])[:5])


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_terms_match_oracle_without_noise_rows(convert):
    weights = convert(COUNTS * np.linspace(0.1, 3, 25))
    report = profile(weights, LABELS, feature_names=NAMES, n_terms=5, noise_label=-1)
    assert list(report.terms) == [0, 1, 2, 3]
    for label, terms in report.terms.items():
        expected = compute_naive_scores(COUNTS[LABELS >= 0], LABELS[LABELS >= 0] == label)
        assert terms == list(expected)
        assert report.scores[label] == pytest.approx(list(expected.values()))
        assert report.names[label] == ", ".join(terms[:3])


def test_stored_zeros_are_not_occurrences():
    X = sparse.csr_array(([1, 0], [0, 1], [0, 1, 2]))
    report = profile(X, ["a", "b"], feature_names=["tea", "milk"])
    assert report.names == {"a": "tea", "b": "b"}
    assert X.nnz == 2


def test_noise_of_result_is_excluded():
    result = fc.dbscan([[0.0], [1], [10], [11], [50]], 1, 2)
    report = profile(sparse.eye_array(5), result, feature_names=list("abcde"))
    assert report.terms == {0: ["a", "b"], 1: ["c", "d"]}


def test_terms_are_escaped_in_html():
    html = profile(sparse.eye_array(2), [0, 1], feature_names=["<b>", "a&b"])._repr_html_()
    assert "<td>&lt;b&gt;</td>" in html
    assert "<td>a&amp;b</td>" in html


def test_memory_is_linear_in_nonzero_count():
    X, names = sparse.eye_array(4000, 100_000), list(map(str, range(100_000)))
    tracemalloc.start()
    try:
        report = profile(X, np.arange(4000) // 2, feature_names=names)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert report.terms[1999] == ["3998", "3999"]
    assert peak < 50e6


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (COUNTS, {}, "needs a sparse term matrix"),
        (sparse.csr_array(-COUNTS), {}, "negative values"),
        (sparse.csr_array(COUNTS) * np.nan, {}, "NaN or infinity"),
        (sparse.csr_array(COUNTS[:, 1:]), {}, "24 columns"),
        (sparse.csr_array(COUNTS[1:]), {}, "one label for each row"),
        (sparse.csr_array(COUNTS), {"n_terms": 0}, "n_terms is 0"),
        (sparse.csr_array(COUNTS), {"feature_names": None}, "feature_names"),
    ],
)
def test_invalid_input_raises(X, options, message):
    with pytest.raises(ValueError, match=message):
        profile(X, LABELS, **{"feature_names": NAMES} | options)
