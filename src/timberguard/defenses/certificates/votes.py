"""Bounds for a hard vote of hashed members (Levine and Feizi 2021; Chen et al. 2022).

A flip reaches one member per hash function, and is granted full control of that member's votes:
a tree is not monotone in its labels, so even a one-way flip can move a vote either way. The same goes
for a reporter, if the parts are by reporter.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timberguard.defenses.certificates.race import Floor, Race, largest_safe_budget, slack_against
from timberguard.defenses.certificates.takeover import Takeover

# The solver does not look at the clock while it reads and presolves a program.
_MOST_COEFFICIENTS = 500_000


@dataclass(frozen=True)
class VoteProver:
    votes: np.ndarray
    """Test rows by members: the class voted for, or -1 from a member without rows."""
    functions: np.ndarray
    """Each member's hash function."""
    reached: np.ndarray
    """For each member, whether it holds a row that can be flipped."""
    n_classes: int
    most: int
    """The radius of a prediction that nothing can change."""
    new_class: bool = False
    """Whether the attacker can bring a class of their own, named so that it wins every tie."""

    @cached_property
    def radii(self) -> np.ndarray:
        return largest_safe_budget(self._races(), len(self.votes), self.most)

    def floors(
        self, truth: np.ndarray, class_weights: np.ndarray, budgets: list[int], seconds: float
    ) -> list[Floor]:
        weights = class_weights[truth] * (self._tally.argmax(axis=1) - self.new_class == truth)
        deadline = time.monotonic() + seconds
        floors = []
        for done, budget in enumerate(budgets):
            exposed = np.flatnonzero((weights > 0) & (self.radii < budget))
            allowance = (deadline - time.monotonic()) / (len(budgets) - done)
            loss, method = self._most_lost(exposed, weights[exposed], budget, allowance)
            floors.append(Floor(weights.sum() - loss, method))
        return floors

    @cached_property
    def _ballots(self) -> np.ndarray:
        """The votes, with the attacker's own class, if any, numbered first."""
        return np.where(self.votes < 0, -1, self.votes + self.new_class)

    @cached_property
    def _tally(self) -> np.ndarray:
        codes = range(self.n_classes + self.new_class)
        return np.column_stack([(self._ballots == code).sum(axis=1) for code in codes])

    @cached_property
    def _membership(self) -> np.ndarray:
        """Members that can be reached, by hash functions."""
        return (self.functions[self.reached, None] == np.unique(self.functions)).astype(float)

    def _races(self, rows: np.ndarray | slice = slice(None)) -> Iterator[Race]:
        votes, tally = self._ballots[rows][:, self.reached], self._tally[rows]
        for_winner = (votes == tally.argmax(axis=1)[:, None]) @ self._membership
        for rival in range(tally.shape[1]):
            for_others = (votes != rival) @ self._membership - for_winner
            yield Race(slack_against(tally, rival), for_winner, for_others)

    def _most_lost(
        self, rows: np.ndarray, weights: np.ndarray, budget: int, seconds: float
    ) -> tuple[float, str]:
        """The most weight that one choice of members takes from rows that can each be lost alone."""
        if len(rows) == 0 or budget >= self._membership.sum(axis=0).max():
            return weights.sum(), "enumeration"  # of the one choice that matters
        _, first, alike = np.unique(self.votes[rows], axis=0, return_index=True, return_inverse=True)
        rows, weights = rows[first], np.bincount(alike, weights)
        of_row, rivals = np.nonzero(np.column_stack([race.can_be_lost(budget) for race in self._races(rows)]))
        if len(rivals) * self.reached.sum() > _MOST_COEFFICIENTS:
            return weights.sum(), "row by row"

        votes, tally = self._ballots[rows[of_row]][:, self.reached], self._tally[rows[of_row]]
        races, winners = np.arange(len(rivals)), tally.argmax(axis=1)
        closes = 1.0 + (votes == winners[:, None]) - (votes == rivals[:, None])
        lead = tally[races, winners] - tally[races, rivals] + (winners < rivals)
        return Takeover(self._membership, budget, closes, lead, of_row, weights).most_lost(seconds)
