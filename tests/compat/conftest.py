import pytest
import sklearn.cluster  # noqa: F401  (loads the OpenMP runtime)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def limit_openmp_threads():
    """scikit-learn's OpenMP threads spin-wait, which makes small fits slow on a busy machine."""
    with threadpool_limits(1, "openmp"):
        yield
