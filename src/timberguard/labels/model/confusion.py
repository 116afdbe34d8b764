"""A confusion matrix for each reporter, shrunk towards the crowd's (Dawid and Skene 1979)."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from timberguard.labels.model.items import pair_numbers

PRIOR_LABELS = 5
"""What the crowd does counts as this many of a reporter's own labels, for each true class."""


class Confusions:
    """The M step. A *cell* holds the rows to which one reporter gave one label, so no matrix is ever full."""

    def __init__(self, codes: NDArray[np.intp], who: NDArray[np.intp], weights: np.ndarray) -> None:
        self._codes, self._who, self._weights = codes, who, weights
        self._cell = pair_numbers(who, codes)
        first = np.unique(self._cell, return_index=True)[1]
        self._reporter, self._label = who[first], codes[first]
        self._by_cell, self._by_reporter = summing(self._cell, weights), summing(who, weights)

    def likelihoods(self, truth: np.ndarray, crowd: np.ndarray) -> np.ndarray:
        """(rows, classes): the chance that each row's reporter gives its label to a row of each class.

        M[k, j] = (n[k, j] + 5 P[k, j]) / (n[k] + 5), where P is the crowd's matrix with its diagonal scaled
        by the reporter's odds of being right.
        """
        in_cell, in_all, cells = self._by_cell @ truth, self._by_reporter @ truth, np.arange(len(self._label))
        size, right = in_all.sum(axis=1), np.bincount(self._reporter, in_cell[cells, self._label])
        usual = in_all @ crowd.diagonal() / size
        rate = (right + PRIOR_LABELS * usual) / (size + PRIOR_LABELS)
        odds = (rate * (1 - usual) / ((1 - rate) * usual).clip(1e-12))[self._reporter]

        prior = crowd.T[self._label]
        prior[cells, self._label] *= odds
        prior /= 1 + np.outer(odds - 1, crowd.diagonal())
        return ((in_cell + PRIOR_LABELS * prior) / (in_all[self._reporter] + PRIOR_LABELS))[self._cell]

    def class_shares(self, truth: np.ndarray) -> np.ndarray:
        """(rows, classes): the balance of classes of each row's reporter, shrunk towards the table's."""
        counts = self._by_reporter @ truth + PRIOR_LABELS * truth.mean(axis=0)
        return normalised(counts)[self._who]

    def crowd(self, truth: np.ndarray) -> np.ndarray:
        """(true class, label), over all reporters. A label of each kind is added, so that no rate is zero."""
        n_classes = truth.shape[1]
        counts = summing(self._codes, self._weights, n_classes) @ truth
        return normalised(counts.T + np.eye(n_classes) + 1 / n_classes)


def summing(ids: NDArray[np.intp], weights: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """The matrix that adds up the weighted rows of each id."""
    return sparse.csr_array((weights, (ids, np.arange(len(ids)))), (count or ids.max() + 1, len(ids)))


def normalised(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=1, keepdims=True)
