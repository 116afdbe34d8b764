"""How much better a reporter's labels are explained if some are flipped than if the reporter is honest.

The measure is a likelihood ratio. An honest reporter's has a mean of at most 1 (it is an *e-value*), so it
exceeds N in at most one case of N, however few their rows. An honest reporter may slip more than the crowd,
may get cases that lean to one class for a reason outside the table, and may report some classes only.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from timberguard.labels.model.confusion import normalised, summing
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.grades import grade_distances
from timberguard.labels.model.items import pair_numbers
from timberguard.labels.model.noise import MOST_SLIPS, Crowd

RATES = np.array([0.2, 0.5, 0.95])
"""The shares of a class that a reporter might flip."""
_FURTHER_SLIPS = np.array([0, 0.5, 1])
"""An honest reporter's further errors, as a share of the most that is honest."""
_SHIFTS = (-3.0, -1.5, 1.5, 3.0)
"""How far an honest reporter's cases may move the log-odds of one class."""
_SHIFTED = 0.001
"""The prior of such a reporter. It is small, as the test of resemblance in `_flipping` covers a few rows."""
_LEAST_CHANCE = 0.005
"""No single label is proof."""


class Misreports:
    """Log likelihood ratios for each reporter, given what the crowd would have said of their rows."""

    def __init__(self, labels: GivenLabels, crowd: Crowd, weights: np.ndarray) -> None:
        self._codes, self._who, self._n_classes = labels.codes, labels.who, len(crowd.rates)
        self._allowed, self._rows = labels.allowed, np.arange(len(labels.codes))
        self.expected = (1 - _LEAST_CHANCE) * crowd.expected + _LEAST_CHANCE / self._n_classes
        self._given, self._balance = self.expected[self._rows, self._codes], self.expected.mean(axis=0)
        # What slips alone give each label. No difference in the cases moves that.
        self._floor = crowd.rates.min(axis=0).clip(max=MOST_SLIPS / max(self._n_classes - 1, 1))
        # Only votes show how often the crowd errs. An honest reporter may make each mistake twice as often.
        self._mistakes = crowd.rates * labels.items.are_votes * ~np.eye(self._n_classes, dtype=bool)
        self._slips = np.clip(self._balance @ self._mistakes.sum(axis=1), MOST_SLIPS, 1 / 2)
        self.distances = grade_distances(labels.data, self.expected)

        cell = pair_numbers(self._who, self._codes)
        first = np.unique(cell, return_index=True)[1]
        self._reporter, self._label = self._who[first], self._codes[first]
        self._by_cell, self._by_reporter = summing(cell, weights), summing(self._who, weights)
        self._sizes = self._by_cell.sum(axis=1)

    @cached_property
    def surprise(self) -> np.ndarray:
        """Against an honest reporter who gets the same cases as the others."""
        return self._strongest[0] - self._slipping

    @property
    def doubt(self) -> np.ndarray:
        """The same, but they may report some classes only."""
        return np.minimum(self.surprise, self._strongest[1])

    @property
    def evidence(self) -> np.ndarray:
        """Against any honest reporter."""
        return np.minimum(self._strongest[0] - self._honest, self._strongest[1])

    def in_direction(self, source: int, target: int) -> np.ndarray:
        """(reporters, rates): the evidence of flips in one direction, at each of `RATES`."""
        of_target = self._label == target
        unflipped = np.bincount(self._reporter, self._sizes * (self._label == source))
        places, classes = np.outer(unflipped, np.log1p(-RATES)), np.zeros((len(unflipped), len(RATES)))
        in_cells = self._flipping(source)
        places[self._reporter[of_target]] = in_cells[0, of_target]
        classes[self._reporter[of_target]] = in_cells[1, of_target]
        return np.minimum(places - self._honest[:, None], classes)

    def leanings(self) -> np.ndarray:
        """(source, target): the evidence in each direction, added up over the reporters who show any."""
        totals = np.zeros(self._allowed.shape)
        for source in range(self._n_classes):
            places, classes = self._flipping(source)
            best = np.minimum(places - self._honest[self._reporter, None], classes).max(axis=1)
            totals[source] = np.bincount(self._label, best.clip(0) ** 2, self._n_classes)
        return totals * self._allowed

    def _flipping(self, source: int) -> np.ndarray:
        """(2, cells, rates), for flips from `source`. A *cell* holds one reporter's rows with one label.

        The first is the likelihood of the labels given the rows, relative to the crowd's. The second is the
        ratio against a reporter who picks rows by their label, or who doubles the crowd's own mistake.
        """
        odds, usual = self.expected[:, source] / self._given, self._mistakes[source]
        unflipped = np.bincount(self._reporter, self._sizes * (self._label == source))[self._reporter]
        places = self._by_cell @ np.log1p(np.outer(odds, RATES)) + np.outer(unflipped, np.log1p(-RATES))
        resemblance = odds * self._balance[self._codes] / self._balance[source]
        classes = self._by_cell @ np.log1p(np.outer(resemblance - 1, RATES))
        doubled = self._by_cell @ np.log1p(odds * usual[self._codes])
        doubled += unflipped * np.log1p(-usual[self._label])
        return np.array([places, np.minimum(classes, places - doubled[:, None])])

    @cached_property
    def _strongest(self) -> np.ndarray:
        """(2, reporters): as `_flipping`, for the direction that best explains each reporter, or for any."""
        odds, share = 1 / self._given - 1, self._balance[self._codes]
        careless = odds / max(self._n_classes - 1, 1), odds * share / (1 - share).clip(1e-12)
        best = np.array([self._by_reporter @ np.log1p(np.outer(each - 1, RATES)) for each in careless])
        best = logsumexp(best, axis=2) - np.log(2 * len(RATES))

        choices = np.log(2 * len(RATES) * max(self._allowed.sum(), 1))
        starts = np.flatnonzero(np.diff(self._reporter, prepend=-1))
        for source in np.flatnonzero(self._allowed.any(axis=1)).tolist():
            ratios = logsumexp(self._flipping(source), axis=2) - choices
            ratios[:, ~self._allowed[source, self._label]] = -np.inf
            best = np.maximum(best, np.maximum.reduceat(ratios, starts, axis=1))
        return best

    @cached_property
    def _slipping(self) -> np.ndarray:
        return logsumexp(self._unshifted, axis=1) - np.log(self._unshifted.shape[1])

    @cached_property
    def _honest(self) -> np.ndarray:
        """The likelihood of an honest reporter of any kind."""
        shifted = np.hstack([self._shifted(shift) for shift in _SHIFTS])
        return np.logaddexp(self._slipping, logsumexp(shifted, axis=1, b=_SHIFTED / shifted.shape[1]))

    @cached_property
    def _unshifted(self) -> np.ndarray:
        """(reporters, kinds), for those who get the same cases as the others."""
        ordinary = self._with_slips(self._given)
        if self.distances is None:
            return ordinary
        # On a scale, someone who draws the lines between grades a little differently is honest too.
        usual = max((self.expected * self.distances[self._codes]).sum(axis=1).mean(), 1 / 2)
        blurred = self.expected @ normalised(np.exp(-self.distances / usual))
        return np.hstack([ordinary, self._with_slips(blurred[self._rows, self._codes])])

    def _shifted(self, shift: float) -> np.ndarray:
        """(reporters, kinds), for those whose cases move the log-odds of some one class by so much."""
        movable = (self.expected - self._floor).clip(0)
        mass, own, gain = movable.sum(axis=1), movable[self._rows, self._codes], np.expm1(shift)
        by_class = []
        # Of two classes, a shift towards one is a shift away from the other.
        for code in range(self._n_classes if self._n_classes > 2 else 1):
            moved = own * (1 + gain * (self._codes == code)) / (1 + gain * movable[:, code] / mass)
            by_class.append(self._with_slips(self._floor[self._codes] + moved))
        return logsumexp(by_class, axis=0) - np.log(len(by_class))

    def _with_slips(self, given: NDArray[np.floating]) -> np.ndarray:
        """From the chance of each row's label, the likelihood (reporters, slips) relative to the crowd's."""
        slipped = (1 - given) / max(self._n_classes - 1, 1) - given
        chances = given[:, None] + np.outer(slipped, self._slips * _FURTHER_SLIPS)
        return self._by_reporter @ np.log(chances / self._given[:, None])
