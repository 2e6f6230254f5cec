"""Jobs for `call_in_subprocess` that need a process with no patchable package imported yet."""

import pickle
import sys
from pathlib import Path

import fastclust as fc


def import_without_sklearn():
    sys.modules["sklearn"] = None
    exec("from fastclust import *", {})
    try:
        _ = fc.KMeans
    except ImportError as error:
        print(error)


def print_pickled_function_names(path):
    for payload in pickle.loads(Path(path).read_bytes()):
        print(*(function.__name__ for function in pickle.loads(payload)))


def patch_with_unusable_packages():
    import sklearn.cluster
    from scipy.cluster import hierarchy

    def get_bindings():
        return hierarchy.linkage, sklearn.cluster.KMeans, sklearn.metrics.rand_score

    sklearn.__version__, sys.modules["_fastcluster"] = "1.5.2", None
    originals = get_bindings()
    fc.patch()
    print([old is new for old, new in zip(originals, get_bindings(), strict=True)])
