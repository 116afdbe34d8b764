"""Bounds for a hard vote of hashed members (Levine and Feizi 2021; Chen et al. 2022).

A flip reaches one member per hash function, and is granted full control of that member's votes:
a tree is not monotone in its labels, so even a one-way flip can move a vote either way.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from timberguard.defenses.certificates.race import (
    Floor,
    Race,
    largest_safe_budget,
    round_loss_down,
    slack_against,
)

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
    n_train: int

    @cached_property
    def radii(self) -> np.ndarray:
        return largest_safe_budget(self._races(), len(self.votes), self.n_train)

    def floors(
        self, truth: np.ndarray, class_weights: np.ndarray, budgets: list[int], seconds: float
    ) -> list[Floor]:
        weights = class_weights[truth] * (self._tally.argmax(axis=1) == truth)
        deadline = time.monotonic() + seconds
        floors = []
        for done, budget in enumerate(budgets):
            exposed = np.flatnonzero((weights > 0) & (self.radii < budget))
            allowance = (deadline - time.monotonic()) / (len(budgets) - done)
            loss, method = self._most_lost(exposed, weights[exposed], budget, allowance)
            floors.append(Floor(weights.sum() - loss, method))
        return floors

    @cached_property
    def _tally(self) -> np.ndarray:
        return np.column_stack([(self.votes == code).sum(axis=1) for code in range(self.n_classes)])

    @cached_property
    def _membership(self) -> np.ndarray:
        """Members that can be reached, by hash functions."""
        return (self.functions[self.reached, None] == np.unique(self.functions)).astype(float)

    def _races(self, rows: np.ndarray | slice = slice(None)) -> Iterator[Race]:
        votes, tally = self.votes[rows][:, self.reached], self._tally[rows]
        for_winner = (votes == tally.argmax(axis=1)[:, None]) @ self._membership
        for rival in range(self.n_classes):
            for_others = (votes != rival) @ self._membership - for_winner
            yield Race(slack_against(tally, rival), for_winner, for_others)

    def _most_lost(
        self, rows: np.ndarray, weights: np.ndarray, budget: int, seconds: float
    ) -> tuple[float, str]:
        """The most weight that one choice of members takes from rows that can each be lost alone."""
        if len(rows) == 0 or budget >= self._membership.sum(axis=0).max():
            return weights.sum(), "integer program"  # whose optimum is plain to see
        _, first, alike = np.unique(self.votes[rows], axis=0, return_index=True, return_inverse=True)
        rows, weights = rows[first], np.bincount(alike, weights)
        rivals, of_row = np.nonzero([race.can_be_lost(budget) for race in self._races(rows)])
        if seconds <= 0 or len(rivals) * self.reached.sum() > _MOST_COEFFICIENTS:
            return weights.sum(), "row by row"

        gains = np.append(np.zeros(self.reached.sum()), weights[of_row])
        result = milp(
            -gains,
            constraints=self._constraints(rows, of_row, rivals, budget),
            integrality=np.ones(len(gains)),
            bounds=Bounds(0, 1),
            options={"time_limit": seconds},
        )
        # The best attack found so far proves nothing. Only the dual bound holds for every attack.
        bound = result.get("mip_dual_bound")
        if result.status not in (0, 1) or bound is None or not np.isfinite(bound):
            return weights.sum(), "row by row"
        loss = min(round_loss_down(-bound, weights), weights.sum())
        return loss, "integer program" if result.status == 0 else "integer program, timed out"

    def _constraints(
        self, rows: np.ndarray, of_row: np.ndarray, rivals: np.ndarray, budget: int
    ) -> LinearConstraint:
        """Over a 0/1 variable per member (corrupted), then one per race of a row and a rival (lost)."""
        votes, tally = self.votes[rows[of_row]][:, self.reached], self._tally[rows[of_row]]
        races, winners = np.arange(len(rivals)), tally.argmax(axis=1)
        closes = 1.0 + (votes == winners[:, None]) - (votes == rivals[:, None])
        lead = tally[races, winners] - tally[races, rivals] + (winners < rivals)
        matrix = sparse.block_array(
            [
                [sparse.coo_array(self._membership.T), None],  # each function loses at most `budget` members
                [None, sparse.coo_array((np.ones(len(races)), (of_row, races)))],  # a row is lost once
                [sparse.coo_array(-closes), sparse.diags_array(lead, dtype=float)],  # and only with its lead
            ]
        )
        limits = np.repeat([budget, 1, 0], [self._membership.shape[1], len(rows), len(races)])
        return LinearConstraint(matrix.tocsc(), ub=limits)
