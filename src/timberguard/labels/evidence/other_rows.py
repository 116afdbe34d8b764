"""What other rows say of a row: those in its place, and those about the same point."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from timberguard.geometry.neighbours import nearest_neighbours
from timberguard.labels.predictions import OutOfFoldPredictor

_NEIGHBOURS = 12
_MOST_SEARCHED = 200_000
"""The points are in random order, so the first are a fair sample."""
_COVERED = (0.2, 0.6)
"""Of others' usual share of the rows: a place counts from the first figure on, and fully from the second."""
_SLIPS = 0.01
_STRENGTHS = np.geomspace(0.03, 1000, 16)


def pair_numbers(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    """A number from 0 for each distinct pair, in sorted order."""
    return np.unique(first.astype(np.int64) * (second.max() + 1) + second, return_inverse=True)[1]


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


def with_votes(
    expected: np.ndarray,
    codes: NDArray[np.intp],
    point: NDArray[np.intp],
    who: NDArray[np.intp],
    voters: NDArray[np.bool_],
) -> np.ndarray:
    """Update the expected labels by those that `voters` with another number in `who` gave to the same point.

    The expectation counts as so many votes as best predicts the labels: few if points have one right label.
    """
    shared = np.flatnonzero(np.bincount(point)[point] > 1)
    if len(shared) == 0:
        return expected
    point, labels, n_classes = point[shared], codes[shared], expected.shape[1]
    source = pair_numbers(point, who[shared])
    # Whoever labels a point several times still has one vote.
    weights = voters[shared] / np.bincount(source)[source]
    by_point, by_source = (
        sparse.csr_array((weights, (ids, labels)), (ids.max() + 1, n_classes))[ids].toarray()
        for ids in (point, source)
    )
    votes = (by_point - by_source).clip(0)
    totals, rows = votes.sum(axis=1), np.arange(len(shared))
    agreeing, prior = votes[rows, labels], expected[shared, labels]
    strength = max(_STRENGTHS, key=lambda s: np.log((agreeing + s * prior) / (totals + s)).sum())
    updated = expected.copy()
    updated[shared] = (votes + strength * expected[shared]) / (totals + strength)[:, None]
    return updated
