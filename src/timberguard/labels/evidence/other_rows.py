"""What other rows say of a row: those in its place, and its own copies."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from timberguard.geometry.neighbours import nearest_neighbours
from timberguard.labels.model.confusion import summing
from timberguard.labels.model.items import pair_numbers
from timberguard.labels.predictions import OutOfFoldPredictor

_NEIGHBOURS = 12
_MOST_SEARCHED = 200_000
"""The points are in random order, so the first are a fair sample."""
_COVERED = (0.2, 0.6)
"""Of others' usual share of the rows: a place counts from the first figure on, and fully from the second."""
_SLIPS = 0.01
_STRENGTHS = np.geomspace(0.03, 1000, 16)


def coverage(
    predictor: OutOfFoldPredictor, who: NDArray[np.intp], rows: NDArray[np.intp]
) -> NDArray[np.float64]:
    """For all the `rows` of some reporters, from 0 to 1, how far others label the same place.

    It is 0 inside or at the edge of a place that the row's reporter has nearly to themselves.
    """
    points, line = np.unique(predictor.point[rows], return_inverse=True)
    near = nearest_neighbours(predictor.points[:_MOST_SEARCHED], _NEIGHBOURS, predictor.points[points]).rows[
        line
    ]
    pairs = near.ravel(), np.repeat(who[rows], near.shape[1])
    shares = sparse.csr_array((1 / np.bincount(predictor.point)[predictor.point], (predictor.point, who)))
    own = shares[pairs].reshape(near.shape).mean(axis=1)
    first = np.unique(pair_numbers(line, who[rows]), return_index=True)[1]
    by_point = sparse.csr_array((own[first], (predictor.point[rows][first], who[rows][first])), shares.shape)
    others = 1 - by_point[pairs].reshape(near.shape).max(axis=1)
    usual = 1 - np.bincount(who)[who[rows]] / len(who)
    return np.interp(others / usual, _COVERED, (0, 1))


def softened(expected: np.ndarray) -> NDArray[np.float64]:
    """Probabilities that allow for an honest slip, so that no single label is proof."""
    return (1 - _SLIPS) * expected.astype(np.float64) + _SLIPS / expected.shape[1]


def with_copies(
    expected: np.ndarray, codes: NDArray[np.intp], point: NDArray[np.intp], teaching: NDArray[np.bool_]
) -> np.ndarray:
    """Update the expected labels by those of each row's copies, among the rows that are `teaching`.

    The expectation counts as so many copies as best predicts the labels: few if copies have one right label.
    """
    shared = np.flatnonzero(np.bincount(point)[point] > 1)
    if len(shared) == 0:
        return expected
    point, labels, rows = point[shared], codes[shared], np.arange(len(shared))
    own = np.eye(expected.shape[1])[labels] * teaching[shared, None]
    copies = (summing(point, np.ones(len(point))) @ own)[point] - own
    totals, agreeing, prior = copies.sum(axis=1), copies[rows, labels], expected[shared, labels]
    strength = max(_STRENGTHS, key=lambda s: np.log((agreeing + s * prior) / (totals + s)).sum())
    updated = expected.copy()
    updated[shared] = (copies + strength * expected[shared]) / (totals + strength)[:, None]
    return updated
