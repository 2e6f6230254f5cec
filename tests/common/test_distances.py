"""Checks common to every function that computes distances, under each kind of metric."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastclust as fc
from fastclust import hierarchy, metrics

from .edge_cases import EDGE_CASE_ARRAYS, INTEGER_ROWS, check_each
from .error_causes import names_true_cause
from .test_rows import CONTAINERS

pytestmark = pytest.mark.filterwarnings("ignore:X looks")


def compute_correlation(X, **options):
    Z = hierarchy.linkage(X, "average", **options)
    return np.nan_to_num(hierarchy.cophenetic_correlation(Z, X, **options))


CALLS = {
    "pdist": metrics.pdist,
    "linkage": lambda X, **options: hierarchy.linkage(X, "average", **options),
    "predict": lambda X, **options: fc.agglomerate(X, 2, "average", **options).predict(X),
    "divisive": fc.divisive,
    "cophenetic_correlation": compute_correlation,
    "silhouette": lambda X, **options: metrics.silhouette_samples(
        X, np.arange(len(X)) % 2, **options
    ),
    "branch_support": lambda X, **options: np.column_stack(
        hierarchy.branch_support(X, n_resamples=3, rng=0, **options)
    ),
}
OPTIONS = {
    **{name: {"metric": name} for name in ("euclidean", "gower", "spearman", "haversine")},
    "missing": {"allow_missing": True},
    "cosine with missing": {"metric": "cosine", "allow_missing": True},
}


@pytest.mark.parametrize("name", CALLS)
def test_input_containers_match_ndarray(name):
    expected = CALLS[name](INTEGER_ROWS)
    for form, X in CONTAINERS.items():
        assert_array_equal(CALLS[name](X), expected, form)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name in CALLS
        for kind in OPTIONS
        if name != "branch_support" or kind in ("euclidean", "spearman")
    ],
)
def test_edge_case_rows_return_or_raise_with_true_cause(name, kind):
    def check(X):
        before, allows_missing = X.copy(), kind == "gower" or "missing" in kind
        try:
            actual, message = CALLS[name](X, **OPTIONS[kind]), None
        except ValueError as error:
            message = str(error)
        assert_array_equal(X, before)
        if message is None:
            assert not np.isinf(X).any()
            assert allows_missing or not np.isnan(X).any()
            assert (np.asarray(actual) >= -1).all()
        else:
            assert names_true_cause(message, X), message

    check_each(check, EDGE_CASE_ARRAYS)
