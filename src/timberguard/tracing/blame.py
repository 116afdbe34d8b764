"""Each training row's share of the blame for some wrong predictions.

A forest predicts a weighted mean of its training labels (Lin and Jeon, "Random forests and adaptive nearest
neighbors", 2006). The weight of row i at x is K(i, x) = sum over trees of w_i [i in leaf(x)] / w(leaf(x)).
With c_i a row's closeness to the examples, and among the rows that carry the wrongly predicted class:

    direct_i = sum over examples x of K(i, x)
    blame_i  = c_i^0.3 * sum over rows j of K(i, x_j) * direct_j * c_j,  scaled to sum to 1
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder
from timberguard.geometry.shared_leaves import LeafMap

_ENTRIES_AT_ONCE = 2**19
_MOST_COMPARED = 64  # examples that every row is measured against, for each kind of mistake
_ROWS_BETWEEN_THAT_HALVE = 10
# Closeness picks the rows that blame spreads from. After that it counts for little, so the leaves decide.
_CLOSENESS_POWER = 0.3
_SHARE_BY_CLOSENESS = 0.01  # orders the rows that share no leaf, as most do in a single tree


class Mistakes(NamedTuple):
    """Rows with their right labels, the wrong class predicted for each, and their leaves."""

    rows: Dataset
    predicted: NDArray[np.intp]
    leaves: NDArray[np.int32]


def assign_blame(
    data: Dataset, leaves: NDArray[np.int32], mistakes: Mistakes
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Each row's share, and the class that the mistakes it is most blamed for should have had.

    Every mistake has an equal share to give, and gives it to rows that carry the class predicted for it.
    """
    weights = np.ones(len(data)) if data.weights is None else data.weights
    counted = np.flatnonzero(weights)
    scaler = FeatureEncoder(categories="onehot", scale="quantile", impute=True, keep_sparse=True)
    points, examples = scaler.fit_transform(data.X), scaler.transform(mistakes.rows.X)
    if len(counted) < len(data):
        leaves, points = leaves[:, counted], points[counted]
    codes, weights = data.codes[counted], weights[counted]

    blame, largest = np.zeros(len(data)), np.zeros(len(data))
    likely = data.codes.copy()
    kinds, kind_of = np.unique(np.c_[mistakes.predicted, mistakes.rows.codes], axis=0, return_inverse=True)
    for kind, (predicted, right) in enumerate(kinds.tolist()):
        alike, suspects = np.flatnonzero(kind_of == kind), np.flatnonzero(codes == predicted)
        if not len(suspects):
            continue
        direct = _kernel_sum(leaves, mistakes.leaves[:, alike], weights, np.ones(len(alike)))[suspects]
        compared = alike[:: math.ceil(len(alike) / _MOST_COMPARED)]
        closeness = _closeness(points, examples[compared], codes == predicted)
        # Ten examples touch only a part of what was poisoned. The rows in their leaves touch the rest.
        own = leaves[:, suspects]
        spread = _kernel_sum(own, own, weights[suspects], direct * closeness) * closeness**_CLOSENESS_POWER
        share = len(alike) * _shares(_shares(spread) + _SHARE_BY_CLOSENESS * _shares(closeness))

        rows = counted[suspects]
        likely[rows[share > largest[rows]]] = right
        largest[rows] = np.maximum(largest[rows], share)
        blame[rows] += share
    return _shares(blame), likely


def _kernel_sum(
    train: NDArray[np.int32], queries: NDArray[np.int32], weights: NDArray[Any], values: NDArray[Any]
) -> NDArray[np.float64]:
    """For each training row i, the sum over the queries x of K(i, x) * value(x). Both come as leaves."""
    at_once = 1 + _ENTRIES_AT_ONCE // train.shape[1]
    column, total = values[:, None].astype(np.float32), np.zeros(train.shape[1])
    for first in range(0, len(train), at_once):
        trees = slice(first, first + at_once)
        total += LeafMap(train[trees], queries[trees], weights).credit(column)[:, 0]
    return total


def _closeness(points: Any, examples: Any, is_suspect: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each suspect row, how few rows with other labels lie nearer to the examples than it does."""
    closeness = np.zeros(is_suspect.sum())
    # Rounding keeps equal distances equal, whatever order the library sums in.
    for distances in euclidean_distances(examples, points, squared=True).round(9):
        between = np.searchsorted(np.sort(distances[~is_suspect]), distances[is_suspect])
        closeness += 1 / (_ROWS_BETWEEN_THAT_HALVE + between)
    return closeness


def _shares(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values / (values.sum() or 1)
