"""How much the answer for one row says about another with the same label."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances

from timberguard.labels.model.given import GivenLabels
from timberguard.labels.predictions.kernel import Floats, gaussian

Rows = NDArray[np.intp]

# Variances of the log-odds that a label is wrong.
_SHARED = 2.0
"""All rows with one label share this much; so do those of one reporter, or of about one time."""
_LEAF, _NEAR = 32.0, 12.0
"""Large, because an aimed attack flips nearly all the rows of a region and nearly none beside it."""
_SLOPE, _CURVE = 0.5, 3.0
"""Answers also correct how the chance of an error rises with the score."""
_NEAR_SHARE = 0.05
"""The share of all pairs of rows that count as near, in their features or in time."""
_SAMPLE = 400


class ErrorCovariance:
    """The prior covariance of the log-odds that labels are wrong."""

    def __init__(self, labels: GivenLabels) -> None:
        self._predictor, data = labels.predictor, labels.data
        distances = euclidean_distances(
            self._predictor.points[:_SAMPLE], squared=True
        )  # Their order is random.
        self._width = float(np.quantile(distances[distances > 0], _NEAR_SHARE)) if distances.any() else 1
        self._reporters = None if data.reporters is None else pd.factorize(data.reporters)[0]
        self._times = None if data.times is None else pd.Series(data.times).rank(pct=True).to_numpy("float32")

    def between(self, few: Rows, many: Rows, scores: Floats) -> Floats:
        """(few, many). `scores` are the log-odds, from the other rows, that a row is of another class."""
        predictor = self._predictor
        ours, theirs = predictor.point[few], predictor.point[many]
        leaves, shared = predictor.forest.leaves, np.zeros((len(few), len(many)), np.uint8)
        for left, right in zip(leaves[:, ours], leaves.take(theirs, axis=1), strict=True):
            shared += (left[:, None] == right).view(np.uint8)
        total = shared * np.float32(_LEAF / len(leaves))
        total += _NEAR * gaussian(predictor.points[ours], predictor.points[theirs], self._width)
        total += _SHARED + np.outer(_SLOPE * scores[few], scores[many])
        total += _CURVE * gaussian(scores[few, None], scores[many, None], 4)
        if self._reporters is not None:
            who = self._reporters
            total += np.float32(2 * _SHARED) * ((who[few, None] == who[many]) & (who[many] >= 0))
        if self._times is not None:
            gaps = np.abs(self._times[few, None] - self._times[many])
            total += _SHARED * np.nan_to_num(np.exp(-gaps / (2 * _NEAR_SHARE)))
        return total

    def variances(self, scores: Floats) -> np.ndarray:
        """Each row's covariance with itself."""
        total = _LEAF + _NEAR + _SHARED + _SLOPE * np.square(scores) + _CURVE
        if self._reporters is not None:
            total += 2 * _SHARED * (self._reporters >= 0)
        if self._times is not None:
            total += _SHARED * ~np.isnan(self._times)
        return total
