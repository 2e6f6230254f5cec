"""Existing programs give the same results under the patch, and it is fully reversible."""

import logging
import pickle
import re
import threading

import fastcluster
import matplotlib.pyplot as plt
import numpy as np
import pytest
import seaborn
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy, vq
from scipy.sparse import csr_array
from sklearn import cluster, metrics, mixture, model_selection, preprocessing

import fastclust as fc
from tests.compat import subprocess_jobs
from tests.support import call_in_subprocess, run_python

X = np.random.default_rng(0).normal(size=(240, 4)) + np.arange(240)[:, None] % 3 * 3


def get_clustermap_order(rows, method):
    grid = seaborn.clustermap(rows, method=method)
    plt.close(grid.figure)
    return grid.dendrogram_row.reordered_ind


PROGRAMS = {
    "clustermap": lambda: get_clustermap_order(X.round(1), "average"),
    "clustermap on vectors": lambda: get_clustermap_order(X, "ward"),
    "mixture": lambda: mixture.GaussianMixture(3, n_init=2, random_state=0).fit(X).means_,
    "mixture from seeds": lambda: (
        mixture.GaussianMixture(3, init_params="k-means++", random_state=0).fit(X).means_
    ),
    "spectral": lambda: cluster.SpectralClustering(3, random_state=0).fit(X).labels_,
    "biclustering": lambda: cluster.SpectralCoclustering(2, random_state=0).fit(abs(X)).row_labels_,
    "bins": lambda: preprocessing.KBinsDiscretizer(4, strategy="kmeans").fit(X).bin_edges_[0],
    "birch": lambda: cluster.Birch(n_clusters=3).fit(X).labels_,
    "code book": lambda: vq.kmeans2(vq.whiten(X), 3, minit="++", rng=0)[0],
    "silhouette": lambda: metrics.silhouette_score(X, np.arange(240) % 3, n_jobs=2),
}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_patch_preserves_program_results(name, caplog):
    expected = PROGRAMS[name]()
    with caplog.at_level(logging.DEBUG, "fastclust"), fc.patch():
        assert_allclose(PROGRAMS[name](), expected, rtol=1e-9)
    assert "fastclust ran" in caplog.text


def get_bindings():
    return hierarchy.linkage, fastcluster.linkage, cluster.KMeans, mixture._base.kmeans_plusplus


def test_patch_nests_and_is_undone_after_error():
    originals = get_bindings()

    def raise_inside_patch():
        with fc.patch():
            with fc.patch():
                pass
            assert not set(get_bindings()) & set(originals)
            raise KeyError

    with pytest.raises(KeyError):
        raise_inside_patch()
    assert get_bindings() == originals
    fc.patch()
    assert cluster.KMeans is fc.KMeans
    fc.unpatch()
    fc.unpatch()
    assert get_bindings() == originals


def test_original_and_patched_objects_pickle():
    original = cluster.KMeans(2)
    with fc.patch():
        saved = pickle.dumps([original, cluster.KMeans(2), metrics.rand_score])
    assert list(map(type, pickle.loads(saved)[:2])) == [cluster.KMeans, fc.KMeans]
    assert pickle.loads(saved)[2] is metrics.rand_score


def test_grid_search_with_named_scorer_pickles():
    with fc.patch():
        search = model_selection.GridSearchCV(
            cluster.KMeans(random_state=0), {"n_clusters": [2, 3]}, scoring="adjusted_rand_score"
        ).fit(X, np.arange(240) % 3)
        saved = pickle.dumps(search)
    expected = metrics.adjusted_rand_score(np.arange(240) % 3, search.predict(X))
    assert pickle.loads(saved).score(X, np.arange(240) % 3) == expected


def test_functions_pickle_with_and_without_patch(tmp_path):
    def get_functions():
        return [hierarchy.linkage, vq.whiten, fastcluster.ward, metrics.rand_score, cluster.k_means]

    originals = get_functions()
    names = [(f.__module__, f.__qualname__) for f in originals]
    saved = []
    for protocol in (2, 2, 5, 5):
        with fc.patch():
            both_versions = originals + get_functions()
            saved.append(pickle.dumps(both_versions, protocol))
            assert pickle.loads(saved[-1]) == both_versions
        saved.append(pickle.dumps(both_versions, protocol))
        assert pickle.loads(saved[-1]) == both_versions
    assert [(f.__module__, f.__qualname__) for f in originals] == names
    (tmp_path / "saved").write_bytes(pickle.dumps(saved))
    output = call_in_subprocess(
        subprocess_jobs.print_pickled_function_names, str(tmp_path / "saved")
    )
    assert output.split() == [f.__name__ for f in originals] * 16


def test_patch_stays_active_until_last_thread_exits():
    originals, entered, may_exit = get_bindings(), threading.Event(), threading.Event()

    def wait_inside_patch():
        with fc.patch():
            entered.set()
            may_exit.wait(60)

    thread = threading.Thread(target=wait_inside_patch)
    with fc.patch():
        thread.start()
        assert entered.wait(60)
    bindings_during_wait = get_bindings()
    may_exit.set()
    thread.join()
    assert not set(bindings_during_wait) & set(originals)
    assert get_bindings() == originals


def test_context_exit_keeps_permanent_patch():
    with fc.patch():
        fc.patch()
    is_still_patched = cluster.KMeans is fc.KMeans
    fc.unpatch()
    assert is_still_patched


def test_patch_skips_outdated_or_broken_package():
    output = call_in_subprocess(subprocess_jobs.patch_with_unusable_packages)
    broken, too_old, unchanged = output.splitlines()
    assert broken.startswith("fastcluster is left unpatched")
    assert too_old.startswith("sklearn is left unpatched")
    assert "1.10 or later, not 1.5.2" in too_old
    assert unchanged == "[False, True, True]"


def test_dispatch_uses_original_for_uncompiled_metric(caplog):
    with caplog.at_level(logging.DEBUG, "fastclust"), fc.patch():
        score = metrics.silhouette_score(X, np.arange(240) % 3, metric="canberra")
    assert score > 0
    assert "silhouette_score: the original ran" in caplog.text


def test_run_command_patches_script_and_forwards_arguments(tmp_path):
    (tmp_path / "neighbor.py").write_text("from sklearn.cluster import KMeans")
    (tmp_path / "script.py").write_text(
        "import sys, neighbor\nprint(__name__, neighbor.KMeans.__module__[:9], sys.argv[1:])"
    )
    output = run_python("-m", "fastclust", "run", str(tmp_path / "script.py"), "--help", "-x", "1")
    assert output == "__main__ fastclust ['--help', '-x', '1']"


def test_run_command_runs_module_with_arguments(tmp_path):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool" / "__main__.py").write_text(
        "import sys\nfrom sklearn.cluster import KMeans\n"
        "print(__name__, __package__, KMeans.__module__[:9], sys.argv[1:])"
    )
    command = ["-m", "fastclust", "run", "-m", "tool", "--report", "-m", "1"]
    output = run_python(*command, PYTHONPATH=str(tmp_path))
    assert output == "__main__ tool fastclust ['--report', '-m', '1']"


def test_ipython_extension_patches_until_unloaded(tmp_path):
    check = "from sklearn.cluster import KMeans; print('module', KMeans.__module__[:7])"
    cells = f"%load_ext fastclust\n{check}\n%unload_ext fastclust\n{check}"
    output = run_python("-m", "IPython", "-c", cells, IPYTHONDIR=str(tmp_path))
    assert re.findall(r"module (\w+)", output) == ["fastclu", "sklearn"]


def test_patched_agglomerative_keeps_sklearn_restrictions():
    options = {"n_clusters": 5, "compute_full_tree": False}
    expected = cluster.AgglomerativeClustering(**options).fit(X)
    with fc.patch():
        model = cluster.AgglomerativeClustering(**options).fit(X)
        with pytest.raises(TypeError, match="dense data is required"):
            model.fit(csr_array(X))
    assert isinstance(model, fc.AgglomerativeClustering)
    assert_allclose(model.children_, expected.children_)
    assert_allclose(model.labels_, expected.labels_)
