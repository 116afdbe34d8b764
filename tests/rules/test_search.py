import numpy as np
import pytest

from timberguard.rules.search import best_cut


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cut_is_the_best_of_every_threshold(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(60) < 0.2, np.nan, rng.integers(8, size=60))
    wanted = rng.random(60) < 0.5

    def gain(met):
        return (met & wanted).sum() - (met & ~wanted).sum()

    masks = [np.isnan(values), *(values <= at for at in range(8)), *(values > at for at in range(8))]
    quality, cut = best_cut(0, values, False, wanted, ~wanted, np.subtract)
    assert quality == max(gain(met) for met in masks if met.any())
    assert gain(cut.condition(values[:, None]).mask(values[:, None])) == quality
