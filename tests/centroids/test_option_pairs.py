"""Any two options give a correct result together, or raise an error whose advice works."""

import inspect
import re
from itertools import combinations

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastclust as fc

N = 48
ROWS = np.random.default_rng(0).integers(1, [900, 90, 300], size=(N, 3)) / 4  # exact in float16
WEIGHTS = np.arange(N) % 4 / 2


def save_as_memmap(X, directory):
    np.save(directory / "rows.npy", X)
    return np.load(directory / "rows.npy", "r")


def fit_in_batch(X, k, **arguments):
    return fc.kmeans_many([X, X], k, **arguments)[1]


# Uppercase keys are for `check_fit`; the rest are arguments. Options that share a key are unpaired.
OPTIONS = {
    "limits": {"size_min": 11, "size_max": 13},
    "weight_limits": {"sample_weight": WEIGHTS, "weight_min": 8, "weight_max": 10},
    "weights": {"sample_weight": WEIGHTS},
    "missing": {"allow_missing": True},
    "scale": {"scale": "zscore"},
    "cosine": {"metric": "cosine"},
    "float16": {"TYPE": np.float16},
    "sparse": {"STORE": lambda X, _: csr_array(X)},
    "mapped": {"STORE": save_as_memmap},
    "zarr": {"STORE": lambda X, _: zarr.array(X, chunks=(20, 3))},
    "dask": {"STORE": lambda X, _: da.from_array(X, (20, -1))},
    "checkpoint": {"checkpoint": "progress.npz"},
    "n_init": {"n_init": 2},
    "refine": {"refine": True},
    "thorough": {"refine": "thorough"},
    "approximate": {"algorithm": "approximate"},
    "optimal": {"algorithm": "optimal"},
    "online": {"init": "online"},
    "many": {"FIT": fit_in_batch},
    "kmedoids": {"FIT": fc.kmedoids},
    "saved": {"SAVE": True},
}
CONFLICTS = {
    "limits": "weight_limits missing sparse checkpoint refine thorough optimal",
    "weight_limits": "missing sparse checkpoint refine thorough optimal",
    "missing": "cosine sparse zarr dask approximate online",
    "scale": "cosine sparse",
    "cosine": "optimal",
    "sparse": "refine thorough optimal online",
    "dask": "online",
    "checkpoint": "approximate optimal many",
    "refine": "approximate",
    "thorough": "approximate",
}
# How an error message names each option.
OPTION_NAMES = {
    "limits": "size_max",
    "weight_limits": "weight_max",
    "missing": "allow_missing|missing values",
    "zarr": "in a file",
    "dask": "on Dask",
    "sparse": "sparse|dense rows",
    "thorough": "refine",
}
# Advice, and the keys to delete from the options in order to follow it.
HINTS = {
    r"X\.toarray\(\)|Load them": ["STORE"],
    r"algorithm='auto'\.|leave out algorithm": ["algorithm"],
    r"metric='euclidean',": ["metric"],
    r"metric='euclidean' with no checkpoint": ["metric", "checkpoint"],
    r"init='k-means\+\+'": ["init"],
    r"Call kmeans for each": ["FIT"],
    r"leave out size_min and size_max": ["size_min", "size_max"],
    r"leave out weight_min and weight_max": ["weight_min", "weight_max"],
    r"Limit either the row counts": ["size_min", "size_max"],
    r"leave out allow_missing": ["allow_missing"],
    r"leave out scale": ["scale"],
    r"leave out refine": ["refine"],
    r"They work with n_init, sample_weight": ["allow_missing", "checkpoint", "refine", "algorithm"],
}
DEGENERATE = {
    "one cluster": (ROWS, 1, {}),
    "a cluster for each row": (ROWS[:9], 9, {}),
    "equal rows": (np.full((N, 3), 7.0), 4, {}),
    "a huge offset": (ROWS + 2.0**40, 4, {}),
    "few rows with weight": (ROWS, 4, {"sample_weight": np.arange(N) % 12 == 5}),
    "fewer rows with weight than clusters": (ROWS, 4, {"sample_weight": np.arange(N) == 5}),
}


def can_pair(a, b):
    both = OPTIONS[a] | OPTIONS[b]
    if both.get("FIT") is fc.kmedoids:
        taken = inspect.signature(fc.kmedoids).parameters.keys() - {"init"}
        if not taken >= set(filter(str.islower, both)):
            return False
    # SciPy's sparse matrices cannot hold float16.
    return OPTIONS[a].keys().isdisjoint(OPTIONS[b]) and {a, b} != {"float16", "sparse"}


def compute_costs(X, centers, weights, arguments):
    """Return the cost of each row to each center."""
    if arguments.get("metric") == "cosine":
        X, centers = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (X, centers))
        return 1 - X @ centers.T
    differences = X[:, None] - centers
    if "scale" in arguments:
        fractions = np.isfinite(X) * weights[:, None]
        fractions /= fractions.sum(axis=0)
        moved = X - np.nanmin(X, axis=0)
        variances = np.nansum(
            fractions * (moved - np.nansum(fractions * moved, axis=0)) ** 2, axis=0
        )
        differences /= np.sqrt(np.where(variances > 1e-20, variances, 1))
    squares = np.nansum(differences**2, axis=2)
    if arguments.get("FIT") is fc.kmedoids:
        return np.sqrt(squares * X.shape[1] / np.isfinite(differences).sum(axis=2))
    return squares


def check_fit(X, k, options, directory):
    X = X[:, :1].copy() if options.get("algorithm") == "optimal" else X.copy()
    if "allow_missing" in options and X.shape[1] > 1:
        X[2::7, 1] = np.nan
    arguments = {key: value for key, value in options.items() if key.islower()}
    if "checkpoint" in arguments:
        arguments["checkpoint"] = directory / arguments["checkpoint"]
    stored_rows = options.get("STORE", lambda X, _: X)(
        X.astype(options.get("TYPE", float)), directory
    )
    result = options.get("FIT", fc.kmeans)(stored_rows, k, rng=0, **arguments)
    if "SAVE" in options:
        fc.save(result, directory / "model.npz")
        result = fc.load(directory / "model.npz")

    labels, weights = np.asarray(result.labels), options.get("sample_weight", np.ones(len(X))) * 1.0
    table = compute_costs(X, np.asarray(result.centers, float), weights, options)
    own, predicted = (
        table[np.arange(len(X)), np.asarray(some)] for some in (labels, result.predict(stored_rows))
    )
    rtol = 1e-4 if "scale" in options and np.nanmax(X) > 1e9 else 1e-7  # unscaling rounds centers
    assert_allclose(result.inertia, weights @ own, rtol, 1e-12)
    assert_array_equal(result.sizes, np.bincount(labels, minlength=k))
    assert_allclose(predicted, table.min(axis=1), 1e-12, 1e-14)
    if "size_max" in options:
        assert options["size_min"] <= min(result.sizes) <= max(result.sizes) <= options["size_max"]
    elif "weight_max" in options:
        totals = np.bincount(labels, weights, k)
        assert options["weight_min"] <= min(totals) <= max(totals) <= options["weight_max"]
    else:
        assert_array_equal(own, predicted)


@pytest.mark.filterwarnings("ignore:Only . of")  # as one feature has only one direction
@pytest.mark.parametrize(("a", "b"), [pair for pair in combinations(OPTIONS, 2) if can_pair(*pair)])
def test_option_pair_is_correct_or_raises_with_advice_that_works(a, b, tmp_path):
    options = OPTIONS[a] | OPTIONS[b]
    if b not in CONFLICTS.get(a, "").split():
        check_fit(ROWS, 4, options, tmp_path)
        return
    with pytest.raises(ValueError, match=OPTION_NAMES.get(a, a)) as error:
        check_fit(ROWS, 4, options, tmp_path)
    error.match(OPTION_NAMES.get(b, b))
    remedies = [keys for advice, keys in HINTS.items() if re.search(advice, str(error.value))]
    assert remedies
    for keys in remedies:
        (tmp_path / "progress.npz").unlink(missing_ok=True)
        check_fit(ROWS, 4, {key: options[key] for key in options.keys() - keys}, tmp_path)


@pytest.mark.filterwarnings("ignore:Only . of", "ignore:Some columns")
@pytest.mark.parametrize("case", DEGENERATE)
@pytest.mark.parametrize("name", [name for name in OPTIONS if name != "weights"])
def test_options_handle_degenerate_input(name, case, tmp_path):
    X, k, arguments = DEGENERATE[case]
    options = OPTIONS[name] | arguments
    if name == "limits":
        options |= {"size_min": len(X) // k, "size_max": len(X) // k}
    if name == "weight_limits":
        weights = arguments.get("sample_weight", WEIGHTS[: len(X)])
        limit = float(max(weights.max(), weights.sum() / k))
        options |= {"sample_weight": weights, "weight_min": 0, "weight_max": limit}
    if (name, case) == ("float16", "a huge offset"):
        X = ROWS.round() + 1024
    if (name, case) == ("kmedoids", "fewer rows with weight than clusters"):
        with pytest.raises(ValueError, match="Ask for fewer clusters"):
            check_fit(X, k, options, tmp_path)
    else:
        check_fit(X, k, options, tmp_path)
