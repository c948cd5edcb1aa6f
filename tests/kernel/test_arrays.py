import numpy as np
import pytest

from twinlift.kernel.arrays import binned


@pytest.mark.parametrize("seed", range(5))
def test_bins_are_ordered_and_even_and_keep_equal_values_together(seed):
    values = np.random.default_rng(seed).integers(0, 300, 1000).astype(float)
    means, places = binned(values, 20, 10)
    assert means == pytest.approx([values[places == place].mean() for place in range(10)])
    assert all(values[places == p].max() < values[places == p + 1].min() for p in range(9))
    assert np.bincount(places) == pytest.approx(100, abs=12)


def test_a_few_numbers_or_any_texts_are_not_binned():
    for values in (np.array([3, 1, 3, 2]), np.array([*"dcbadcba"])):
        levels, places = binned(values, 3, 2)
        assert (levels[places] == values).all()
