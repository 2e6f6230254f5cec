import numpy as np
import pytest

from fastclust.selection.criteria.dip import compute_dip_p_value, compute_dip_statistic
from tests.oracles import dip as oracle


@pytest.mark.parametrize("seed", range(24))
def test_dip_is_distance_to_nearest_unimodal_distribution(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=4 + seed) + 5 * rng.integers(1 + seed % 3, size=4 + seed)
    assert compute_dip_statistic(values) == pytest.approx(oracle.compute_dip(values), abs=1e-7)


@pytest.mark.parametrize("n", [10, 100, 1000])
def test_dip_p_value_is_calibrated_and_conservative(n):
    p_values = np.array(
        [compute_dip_p_value(x) for x in np.random.default_rng(0).random((3000, n))]
    )
    assert 0.025 < (p_values <= 0.05).mean() <= 0.055
    assert (p_values <= 0.01).mean() <= 0.012
