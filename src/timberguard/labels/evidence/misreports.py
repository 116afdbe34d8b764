"""How much better a reporter's labels are explained if some of them are flipped.

The measure is a likelihood ratio. An honest reporter's has a mean of at most 1, so it exceeds N in at most
one case of N, however few their rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp

from timberguard.labels.evidence.other_rows import pair_numbers

_RATES = np.array([0.05, 0.15, 0.4, 0.8])
"""The shares of a class that a reporter might flip. Far below the least, a slip is no case."""
_ROUNDS = 20


class Case(NamedTuple):
    """Log likelihood ratios, for each reporter."""

    surprise: NDArray[np.float64]
    """Against an honest reporter who may favour some places."""
    evidence: NDArray[np.float64]
    """The lesser of that and the ratio against an honest reporter who may favour some classes."""


class Reports:
    """Labels by reporter. A *cell* holds the rows to which one reporter gave one label."""

    def __init__(self, codes: NDArray[np.intp], who: NDArray[np.intp], n_classes: int) -> None:
        self.codes, self.who, self.n_classes = codes, who, n_classes
        self._cell = pair_numbers(who, codes)
        first = np.unique(self._cell, return_index=True)[1]
        self._reporter, self._label = who[first], codes[first]
        self._starts = np.flatnonzero(np.diff(self._reporter, prepend=-1))

    def case(self, expected: np.ndarray, balance: np.ndarray, weights: np.ndarray) -> Case:
        """Given the labels `expected` of honest reporters, and the `balance` of their classes."""
        by_cell = self._summing(self._cell, weights)
        cases = list(self._directed(expected, balance, by_cell))
        cases.append(self._careless(expected, balance, self._summing(self.who, weights)))
        return Case(*np.max(cases, axis=0))

    def flips(self, expected: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's chance of each true class, with its reporter's rates of flips fitted by EM."""
        by_cell = self._summing(self._cell, weights)
        is_kept = np.eye(self.n_classes)[self._label]
        rates = is_kept + 1 / self.n_classes
        for _ in range(_ROUNDS):
            truth = expected * rates[self._cell]
            truth /= truth.sum(axis=1, keepdims=True)
            counts = by_cell @ truth + is_kept
            rates = counts / (np.add.reduceat(counts - is_kept, self._starts) + 1)[self._reporter]
        return truth

    def _directed(
        self, expected: np.ndarray, balance: np.ndarray, by_cell: sparse.csr_array
    ) -> Iterator[Case]:
        """Flips from one class to one other."""
        given = expected[np.arange(len(expected)), self.codes]
        sizes = by_cell.sum(axis=1)
        choices = np.log(len(_RATES) * self.n_classes * max(self.n_classes - 1, 1))
        for source in range(self.n_classes):
            odds = expected[:, source] / given
            unflipped = np.add.reduceat(sizes * (self._label == source), self._starts)[self._reporter]
            places = by_cell @ np.log1p(np.outer(odds, _RATES)) + np.outer(unflipped, np.log1p(-_RATES))
            classes = by_cell @ np.log1p(np.outer(odds * balance[self.codes] / balance[source] - 1, _RATES))
            case = _mixed(places, classes) - choices
            case[:, self._label == source] = -np.inf
            yield Case(*np.maximum.reduceat(case, self._starts, axis=1))

    def _careless(self, expected: np.ndarray, balance: np.ndarray, by_reporter: sparse.csr_array) -> Case:
        """Flips from any class to any other."""
        odds = 1 / expected[np.arange(len(expected)), self.codes] - 1
        share = balance[self.codes]
        places = by_reporter @ np.log1p(np.outer(odds / max(self.n_classes - 1, 1) - 1, _RATES))
        classes = by_reporter @ np.log1p(np.outer(odds * share / (1 - share) - 1, _RATES))
        return Case(*_mixed(places, classes) - np.log(2 * len(_RATES)))

    @staticmethod
    def _summing(ids: NDArray[np.intp], weights: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((weights, (ids, np.arange(len(ids)))), (ids.max() + 1, len(ids)))


def _mixed(places: np.ndarray, classes: np.ndarray) -> np.ndarray:
    surprise = logsumexp(places, axis=1)
    return np.array([surprise, np.minimum(surprise, logsumexp(classes, axis=1))])
