import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, is_valid_linkage, linkage
from sklearn.exceptions import NotFittedError

import fastclust as fc

X = np.random.default_rng(0).random((40, 3))


@pytest.mark.parametrize("method", ["ward", "single", "complete", "average"])
def test_to_linkage_matches_scipy(method):
    model = fc.AgglomerativeClustering(linkage=method).fit(X)
    Z, expected = model.to_linkage(), linkage(X, method)
    assert is_valid_linkage(Z)
    assert not hasattr(model, "distances_")
    assert_allclose(Z[:, 2:], expected[:, 2:])
    assert_allclose(cophenet(Z), cophenet(expected))


def test_to_linkage_survives_serialization(tmp_path):
    model = fc.AgglomerativeClustering().fit(X)
    fc.save(model, tmp_path / "model")
    for copy in (fc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.to_linkage(), model.to_linkage())


def test_to_linkage_errors_name_parameter():
    model = fc.AgglomerativeClustering(5, compute_full_tree=False)
    with pytest.raises(NotFittedError):
        model.to_linkage()
    with pytest.raises(ValueError, match="compute_full_tree=True"):
        model.fit(X).to_linkage()
    model.set_params(compute_full_tree=True).fit(X).to_linkage()
    model.set_params(linkage="single", metric="canberra")  # which scikit-learn itself fits
    with pytest.raises(ValueError, match="compute_distances=True"):
        model.fit(X).to_linkage()
    Z = model.set_params(compute_distances=True).fit(X).to_linkage()
    assert_allclose(cophenet(Z), cophenet(linkage(X, "single", "canberra")))
