"""Programs that use the hdbscan package, with and without the patch."""

import logging
import pickle

import hdbscan
import numpy as np
import pytest
from hdbscan import _hdbscan_tree, flat
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet

import fastclust as fc
from tests.compat.test_density import GRID, QUERIES, X, assert_same_partition
from tests.support import run_python


@pytest.fixture
def fit_patched(caplog):
    def fit(rows, implementation="fastclust", **options):
        with caplog.at_level(logging.DEBUG, "fastclust"), fc.patch():
            model = hdbscan.HDBSCAN(**options).fit(rows)
        assert f"hdbscan: {implementation} ran" in caplog.text
        return model

    return fit


def fit_original(rows, **options):
    return hdbscan.HDBSCAN(approx_min_span_tree=False, **options).fit(rows)


@pytest.mark.parametrize("rows", [X, GRID, X[:4]], ids=["distinct", "tied", "few"])
@pytest.mark.parametrize("options", [{}, {"min_samples": 2}, {"metric": "manhattan"}])
def test_single_linkage_tree_matches_package(fit_patched, rows, options):
    models = fit_patched(rows, **options), fit_original(rows, algorithm="generic", **options)
    distances = (cophenet(model.single_linkage_tree_.to_numpy()) for model in models)
    assert_allclose(*distances, atol=1e-7)


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_attributes_and_predictions_match_package_without_ties(fit_patched, method):
    options = {"min_samples": 1, "prediction_data": True, "cluster_selection_method": method}
    actual, expected = fit_patched(X, **options), fit_original(X, **options)
    assert_same_partition(actual.labels_, expected.labels_)
    order = [expected.labels_[actual.labels_ == c][0] for c in range(actual.labels_.max() + 1)]
    assert_allclose(actual.probabilities_, expected.probabilities_)
    assert_allclose(actual.outlier_scores_, expected.outlier_scores_, atol=1e-12)
    assert_allclose(actual.cluster_persistence_, expected.cluster_persistence_[order])
    for exemplars, label in zip(actual.exemplars_, order, strict=True):
        assert sorted(exemplars.tolist()) == sorted(expected.exemplars_[label].tolist())

    queries = np.vstack([QUERIES, X[:30] + 0.001])
    labels, strengths = hdbscan.approximate_predict(actual, queries)
    expected_labels, expected_strengths = hdbscan.approximate_predict(expected, queries)
    assert_array_equal(np.append(order, -1)[labels], expected_labels)
    assert_allclose(strengths, expected_strengths)
    # For noise, the package scales the memberships by a cluster that depends on the numbering.
    for compute in (
        lambda model: hdbscan.all_points_membership_vectors(model)[actual.labels_ >= 0],
        lambda model: hdbscan.membership_vector(model, queries[labels >= 0]),
    ):
        assert_allclose(compute(actual), compute(expected)[:, order], rtol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
def test_prediction_data_matches_package(fit_patched, metric, caplog):
    options = {"min_samples": 7, "prediction_data": True, "metric": metric}
    actual, expected = fit_patched(X, **options), fit_original(X, **options)
    assert "PredictionData: fastclust ran" in caplog.text
    assert type(actual.prediction_data_) is type(expected.prediction_data_)
    assert_allclose(*(model.prediction_data_.core_distances for model in (actual, expected)))


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("min_samples", [1, 2, 4])
def test_package_selects_same_clusters_from_tied_tree(fit_patched, method, min_samples):
    rows = np.unique(GRID, axis=0)[::-1]
    model = fit_patched(rows, min_samples=min_samples, cluster_selection_method=method)
    native = fc.hdbscan(rows, 5, min_samples + 1).condensed_tree
    assert np.bincount(native["parent"][:-1]).max() > 2

    tree = model.condensed_tree_.to_numpy()
    splits = tree[tree["child_size"] > 1]
    assert set(np.bincount(splits["parent"])) == {0, 2}
    assert (splits["parent"] < splits["child"]).all()
    totals = np.bincount(tree["parent"], tree["child_size"])
    assert_array_equal(totals[splits["child"]], splits["child_size"])
    stabilities = _hdbscan_tree.compute_stability(tree)
    labels, strengths, _ = _hdbscan_tree.get_clusters(tree, stabilities, method)
    assert_array_equal(model.labels_, labels, strict=True)
    assert_allclose(model.probabilities_, strengths)
    assert model.condensed_tree_.get_plot_data()["bar_centers"]


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.5},
        {"gen_min_span_tree": True},
        {"metric": "canberra"},
        {"metric": "seuclidean", "V": np.array([1.0, 2.0])},
        {"cluster_selection_persistence": 0.5},
        {"match_reference_implementation": True},
    ],
)
def test_unsupported_options_run_the_package(fit_patched, options):
    expected = hdbscan.HDBSCAN(**options).fit(X)
    assert_array_equal(fit_patched(X, "the original", **options).labels_, expected.labels_)


def test_flat_clustering_predicts_under_patch():
    with fc.patch():
        model = flat.HDBSCAN_flat(X, n_clusters=3)
        labels, _ = flat.approximate_predict_flat(model, X, prediction_data=model.prediction_data_)
    assert_same_partition(model.labels_, np.arange(len(X)) % 3)
    assert_array_equal(labels, model.labels_)


def test_nonfinite_rows_are_noise(fit_patched):
    labels = fit_patched(np.vstack([[np.nan, 0], X])).labels_
    assert_array_equal(labels, np.append(-1, fit_patched(X).labels_))


def test_pickled_model_does_not_need_fastclust(fit_patched):
    model = fit_patched(X, prediction_data=True)
    with fc.patch():
        assert isinstance(model, hdbscan.HDBSCAN)
        assert b"fastclust" not in pickle.dumps(model)


def test_pickled_function_loads_in_new_process():
    original = hdbscan.hdbscan
    with fc.patch():
        saved = pickle.dumps(original).hex()
    script = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).__module__)"
    assert run_python("-c", script, saved) == "hdbscan.hdbscan_"
