"""Bounds for a hard vote of hashed members (Levine and Feizi 2021; Chen et al. 2022).

A flip reaches one member per hash function, and is granted full control of that member's votes:
a tree is not monotone in its labels, so even a one-way flip can move a vote either way. The same goes
for a reporter, if the parts are by reporter.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from timberguard.defenses.certificates.collective import CollectiveProgram
from timberguard.defenses.certificates.margins import Margin, Prover, slack_against

# The solver does not look at the clock while it reads and presolves a program.
_MOST_COEFFICIENTS = 500_000


@dataclass
class VoteProver(Prover):
    votes: np.ndarray
    """Test rows by members: the class voted for, or -1 from a member without rows."""
    functions: np.ndarray
    """Each member's hash function."""
    reached: np.ndarray
    """For each member, whether it holds a row that can be flipped."""
    n_classes: int
    most: int
    new_class: bool = False
    """Whether the attacker can bring a class of their own, named so that it wins every tie."""

    def __post_init__(self) -> None:
        # The attacker's own class, if any, is numbered first.
        self._ballots = np.where(self.votes < 0, -1, self.votes + self.new_class)
        codes = range(self.n_classes + self.new_class)
        self._tally = np.column_stack([(self._ballots == code).sum(axis=1) for code in codes])
        self.predicted = self._tally.argmax(axis=1) - self.new_class
        self.signatures = self.votes
        # The members that can be reached, by hash functions.
        self._membership = (self.functions[self.reached, None] == np.unique(self.functions)).astype(float)

    def _margins(self, rows: np.ndarray | slice = slice(None)) -> Iterator[Margin]:
        votes, tally = self._ballots[rows][:, self.reached], self._tally[rows]
        for_winner = (votes == tally.argmax(axis=1)[:, None]) @ self._membership
        for rival in range(tally.shape[1]):
            for_others = (votes != rival) @ self._membership - for_winner
            yield Margin(slack_against(tally, rival), for_winner, for_others)

    def _most_lost(
        self, rows: np.ndarray, weights: np.ndarray, budget: int, seconds: float
    ) -> tuple[float, str]:
        if len(rows) == 0 or budget >= self._membership.sum(axis=0).max():
            return weights.sum(), "enumeration"  # of the one choice that matters
        can_be_lost = [margin.can_be_lost(budget) for margin in self._margins(rows)]
        of_row, rivals = np.nonzero(np.column_stack(can_be_lost))
        if len(rivals) * self.reached.sum() > _MOST_COEFFICIENTS:
            return weights.sum(), "row by row"

        votes, tally = self._ballots[rows[of_row]][:, self.reached], self._tally[rows[of_row]]
        pairs, winners = np.arange(len(rivals)), tally.argmax(axis=1)
        closes = 1.0 + (votes == winners[:, None]) - (votes == rivals[:, None])
        margins = tally[pairs, winners] - tally[pairs, rivals] + (winners < rivals)
        return CollectiveProgram(self._membership, budget, closes, margins, of_row, weights).most_lost(
            seconds
        )
