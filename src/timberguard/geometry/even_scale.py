"""Any table as numbers among which distance means something. No label is read."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from timberguard.encoding import FeatureEncoder
from timberguard.geometry.blocks import is_wide_and_sparse

_KNOTS = 64
_FARTHEST = 3  # standard deviations
_CATEGORY_WEIGHT = 1.6  # two rows of different categories lie a little over two deviations apart


class EvenScale:
    """A number goes halfway between its rank, which tames long tails, and its clipped z-score.

    Text, and wide sparse tables, stay sparse: their rows are damped and brought to length 1.
    """

    def __init__(self, sample: Any) -> None:
        keep_sparse = is_wide_and_sparse(sample) or sample.ndim == 1
        self._encoder = FeatureEncoder("onehot", impute=True, keep_sparse=keep_sparse)
        values = self._encoder.fit_transform(sample)
        if not sparse.issparse(values):
            n_numbers = np.count_nonzero(~self._encoder.categorical_)  # the one-hot columns follow these
            self._curves = [_curve(column) for column in values.T[:n_numbers]]
            self._shares = values[:, n_numbers:].mean(axis=0)

    def transform(self, X: Any) -> Any:
        values = self._encoder.transform(X)
        if sparse.issparse(values):
            damped = sparse.csr_array(values, copy=True)
            damped.sum_duplicates()
            damped.data = np.arcsinh(damped.data)
            return normalize(damped, copy=False)
        even, n_numbers = np.empty(values.shape), len(self._curves)
        for position, (knots, heights) in enumerate(self._curves):
            even[:, position] = np.interp(values[:, position], knots, heights)
        even[:, n_numbers:] = _CATEGORY_WEIGHT * (values[:, n_numbers:] - self._shares)
        return even


def _curve(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the column's values in order, and where each goes on the even scale."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) == 1:
        return values, np.zeros(1)
    ends = counts.cumsum()
    ranks = _standard(ends - counts / 2, counts)
    scores = _standard(values / np.abs(values).max(), counts).clip(-_FARTHEST, _FARTHEST)
    heights = (ranks + scores) / 2
    # Knots evenly spaced in height follow the tails as closely as the bulk.
    knots = np.unique(np.searchsorted(heights, np.linspace(heights[0], heights[-1], _KNOTS)))
    knots = np.union1d(knots, np.maximum(knots - 1, 0))
    return values[knots], heights[knots] - np.average(heights, weights=counts)


def _standard(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    centred = values - np.average(values, weights=counts)
    return centred / np.sqrt(np.average(centred**2, weights=counts))
