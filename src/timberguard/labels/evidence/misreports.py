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
"""An honest reporter's further errors, as a share of `Misreports.slips`."""
_SHIFTS = {-3.0: 0.05, -1.5: 0.15, 1.5: 0.15, 3.0: 0.05}
"""How far an honest reporter's cases may move the log-odds of one class, and how often."""
_LEAST_CHANCE = 0.005
"""No single label is proof."""


class Misreports:
    """Log likelihood ratios for each reporter, given what the crowd would have said of their rows."""

    def __init__(self, labels: GivenLabels, crowd: Crowd, slips: float, weights: np.ndarray) -> None:
        self._codes, self._who, self._n_classes = labels.codes, labels.who, len(crowd.rates)
        self._allowed, self._slips, self._rows = labels.allowed, slips, np.arange(len(labels.codes))
        self.expected = (1 - _LEAST_CHANCE) * crowd.expected + _LEAST_CHANCE / self._n_classes
        self._given, self._balance = self.expected[self._rows, self._codes], self.expected.mean(axis=0)
        # What slips alone give each label. No difference in the cases moves that.
        self._floor = crowd.rates.min(axis=0).clip(max=MOST_SLIPS / max(self._n_classes - 1, 1))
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
        """(2, cells, rates) for flips from `source` to the label of a *cell*: one reporter's rows with one label.

        The first is the likelihood of the labels given the rows, and the second that of the rows given the
        labels. Both are relative to the crowd's.
        """
        odds = self.expected[:, source] / self._given
        unflipped = np.bincount(self._reporter, self._sizes * (self._label == source))[self._reporter]
        places = self._by_cell @ np.log1p(np.outer(odds, RATES)) + np.outer(unflipped, np.log1p(-RATES))
        resemblance = odds * self._balance[self._codes] / self._balance[source]
        return np.array([places, self._by_cell @ np.log1p(np.outer(resemblance - 1, RATES))])

    @cached_property
    def _strongest(self) -> np.ndarray:
        """(2, reporters): as `_flipping`, for the direction that best explains each reporter, or for any."""
        odds, share = 1 / self._given - 1, self._balance[self._codes]
        careless = odds / max(self._n_classes - 1, 1), odds * share / (1 - share).clip(1e-12)
        best = np.array([self._by_reporter @ np.log1p(np.outer(each - 1, RATES)) for each in careless])
        best = logsumexp(best, axis=2) - np.log(2 * len(RATES))

        choices = np.log(2 * len(RATES) * max(self._allowed.sum(), 1))
        starts = np.flatnonzero(np.diff(self._reporter, prepend=-1))
        for source in np.flatnonzero(self._allowed.any(axis=1)):
            ratios = logsumexp(self._flipping(source), axis=2) - choices
            ratios[:, ~self._allowed[source, self._label]] = -np.inf
            best = np.maximum(best, np.maximum.reduceat(ratios, starts, axis=1))
        return best

    @cached_property
    def _slipping(self) -> np.ndarray:
        ordinary = self._with_slips(self._given)
        if self.distances is None:
            return ordinary
        # On a scale, someone who draws the lines between grades a little differently is honest too.
        usual = max((self.expected * self.distances[self._codes]).sum(axis=1).mean(), 1 / 2)
        blurred = self.expected @ normalised(np.exp(-self.distances / usual))
        return np.logaddexp(ordinary, self._with_slips(blurred[self._rows, self._codes])) - np.log(2)

    @cached_property
    def _honest(self) -> np.ndarray:
        """The likelihood of an honest reporter, averaged over how their cases lean and how much they slip."""
        total = self._slipping + np.log1p(-sum(_SHIFTS.values()))
        movable = (self.expected - self._floor).clip(0)
        mass, own, floor = movable.sum(axis=1), movable[self._rows, self._codes], self._floor[self._codes]
        # Of two classes, a shift towards one is a shift away from the other.
        shifted = range(self._n_classes if self._n_classes > 2 else 1)
        for code in shifted:
            for shift, chance in _SHIFTS.items():
                gain = np.expm1(shift)
                given = floor + own * (1 + gain * (self._codes == code)) / (
                    1 + gain * movable[:, code] / mass
                )
                total = np.logaddexp(total, self._with_slips(given) + np.log(chance / len(shifted)))
        return total

    def _with_slips(self, given: NDArray[np.floating]) -> np.ndarray:
        """From the chance of each row's label, each reporter's likelihood relative to the crowd's."""
        slipped = (1 - given) / max(self._n_classes - 1, 1) - given
        chances = given[:, None] + np.outer(slipped, self._slips * _FURTHER_SLIPS)
        ratios = self._by_reporter @ np.log(chances / self._given[:, None])
        return logsumexp(ratios, axis=1) - np.log(len(_FURTHER_SLIPS))
