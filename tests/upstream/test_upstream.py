"""The clustering tests that ship in scikit-learn and SciPy, run against fastclust.

To run one suite manually, with more arguments for pytest:

    python -m tests.upstream.test_upstream scipy.cluster.tests.test_hierarchy -x
"""

import os
import re
import sys
import sysconfig
from importlib.util import find_spec

import pytest

from tests.support import start_python, wait_for_process
from tests.upstream.plugin import KNOWN_FAILURES

# SciPy 1.18 moved each module into a package with its own tests.
SCIPY = "scipy.cluster.tests" if find_spec("scipy.cluster.tests") else "scipy.cluster.{0}.tests"
SUITES = {
    "sklearn.cluster.tests": (
        "k_means bisect_k_means hierarchical feature_agglomeration dbscan hdbscan"
    ),
    "sklearn.metrics.cluster.tests": "unsupervised supervised common",
    "sklearn.mixture.tests": "gaussian_mixture mixture",
    SCIPY: "hierarchy vq",
}


def start_suite(*arguments):
    root = f"--rootdir={sysconfig.get_path('purelib')}"  # otherwise test IDs lose their file names
    options = ["-q", "-p", "tests.upstream.plugin", "-p", "no:cacheprovider", root, "--pyargs"]
    options = ["-c", os.devnull, *options]  # ignore this project's pytest settings
    return start_python("-m", "pytest", *options, *arguments, SKLEARN_RUN_FLOAT32_TESTS="1")


@pytest.mark.parametrize("package", SUITES)
def test_upstream_suite_passes(package):
    modules = [f"{package.format(name)}.test_{name}" for name in SUITES[package].split()]
    output = wait_for_process(start_suite(*modules))
    assert int(re.search(r"(\d+) passed", output)[1]) > 70


def test_known_failures_have_valid_reasons():
    for reason in KNOWN_FAILURES.values():
        assert reason.startswith(("Private detail: ", "Asserts a bug: "))


if __name__ == "__main__":
    print(start_suite(*sys.argv[1:]).communicate()[0])
