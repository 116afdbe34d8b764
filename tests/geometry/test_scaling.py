import numpy as np
from scipy.stats import rankdata, zscore

from timberguard.geometry.bins import MISSING, binned
from timberguard.geometry.scaling import ColumnScaler


def test_a_column_lies_halfway_between_its_ranks_and_its_clipped_z_scores():
    values = np.random.default_rng(0).lognormal(size=200).round(1)
    scaler = ColumnScaler(values)
    expected = (zscore(rankdata(values)) + zscore(values).clip(-3, 3)) / 2
    np.testing.assert_allclose(scaler.transform(values), expected, atol=1e-12)
    np.testing.assert_allclose(scaler.transform(np.array([-1e300, 1e300])), [expected.min(), expected.max()])


def test_bins_hold_equal_shares_and_gaps_have_their_own():
    bins = binned(np.r_[np.arange(1000.0), np.nan], is_category=False, n_bins=10)
    assert bins[-1] == MISSING
    np.testing.assert_allclose(np.bincount(bins[:-1]), np.full(10, 100), atol=1)
