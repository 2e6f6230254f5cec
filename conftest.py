"""Process settings for all tests, and a working directory for each page of the manual."""

import gc
import os
import signal
import sys

import pytest

# Spinning BLAS and OpenMP threads would take the CPUs from the other test workers.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="passive")
# Without cached bytecode, each subprocess would compile the package's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_configure():
    gc.set_threshold(100_000)  # Numba allocates many objects, and frequent collections slow it
    # A process started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if item.path.match("guides/embeddings.md"):  # it downloads and runs a sentence model
        item.add_marker("slow")


@pytest.fixture(autouse=True)
def _isolate_page(request):
    """Run a page in a temporary directory, since its examples save files."""
    is_page = request.path.suffix == ".md"
    if is_page:
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if is_page and (pyplot := sys.modules.get("matplotlib.pyplot")):
        pyplot.close("all")  # Matplotlib warns of over 20 open figures
