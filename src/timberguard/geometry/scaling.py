"""Features on one scale, so that distances between rows mean something. No label is read."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from timberguard.encoding import FeatureEncoder
from timberguard.geometry.blocks import is_wide_and_sparse

_QUANTILES = 256
_FARTHEST = 3  # standard deviations
_CATEGORY_WEIGHT = 1.6  # two rows of different categories lie a little over two deviations apart


def min_max_scaler(*, keep_sparse: bool = False) -> FeatureEncoder:
    """The published baselines' scaling: numbers in [0, 1], with gaps filled and a column per category."""
    return FeatureEncoder(categories="onehot", scale="minmax", impute=True, keep_sparse=keep_sparse)


def unit_features(X: Any) -> np.ndarray:
    return min_max_scaler().fit_transform(X)


class ColumnScaler:
    """Scales numbers to (z(rank(x)) + clip(z(x), -3, 3)) / 2, where z is the z-score.

    The rank tames long tails, and the value keeps the gaps between clusters. Ranks are counted among a
    sample of the values, which must therefore come in random order, and without NaN.
    """

    def __init__(self, values: np.ndarray) -> None:
        sample = values[:: max(1, len(values) // _QUANTILES)]
        # With a second edge just above each value, ties get the middle of their ranks.
        self._edges = np.sort(np.r_[sample, np.nextafter(sample, np.inf)])
        self._range = values.min(), values.max()
        self._moments = [(each.mean(), each.std() or 1) for each in self._ranks_and_sizes(values)]

    def transform(self, values: np.ndarray) -> np.ndarray:
        ranks, sizes = self._ranks_and_sizes(values.clip(*self._range))
        (rank_mean, rank_deviation), (size_mean, size_deviation) = self._moments
        z_scores = ((sizes - size_mean) / size_deviation).clip(-_FARTHEST, _FARTHEST)
        return ((ranks - rank_mean) / rank_deviation + z_scores) / 2

    def _ranks_and_sizes(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sizes are shares of the largest, so that their squares cannot overflow."""
        return self._edges.searchsorted(values, "right"), values / (np.abs(self._range).max() or 1)


class TableScaler:
    """A `ColumnScaler` for each number and one-hot codes for each category, centred on a sample of rows.

    Text and wide sparse tables stay sparse: their values are damped, and their rows brought to length 1.
    """

    def __init__(self, sample: Any) -> None:
        keep_sparse = is_wide_and_sparse(sample) or sample.ndim == 1
        self._encoder = FeatureEncoder("onehot", impute=True, keep_sparse=keep_sparse)
        values = self._encoder.fit_transform(sample)
        if not sparse.issparse(values):
            n_numbers = np.count_nonzero(~self._encoder.categorical_)  # the one-hot columns follow these
            self._scalers = [ColumnScaler(column) for column in values.T[:n_numbers]]
            self._means = self._scaled(values).mean(axis=0)

    def transform(self, X: Any) -> Any:
        values = self._encoder.transform(X)
        if not sparse.issparse(values):
            return self._scaled(values) - self._means
        values.data = np.arcsinh(values.data)
        return normalize(values, copy=False)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        for position, scaler in enumerate(self._scalers):
            values[:, position] = scaler.transform(values[:, position])
        values[:, len(self._scalers) :] *= _CATEGORY_WEIGHT
        return values
