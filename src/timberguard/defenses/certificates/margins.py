"""What every certificate is made of: a predicted class's margin over a rival, and what flips take from it.

A pointwise certificate is a radius: a number of flips that cannot close any margin of one test row. A
collective certificate bounds the rows that one set of flips can change together, and so proves more.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Floor(NamedTuple):
    """The least total weight of the test rows that are predicted correctly."""

    value: float
    method: str
    flips: dict[int, int] | None = None
    """Training position to new class, where the floor is exact."""


@dataclass(frozen=True)
class Margin:
    """Each test row's predicted class against one rival class.

    The score is a sum over blocks (trees, or hash functions), and a flip moves at most one unit in
    each. A unit that goes from the winner to the rival takes twice its worth from the margin: those are the
    `doubles`. The `singles` move only one of the two scores.
    """

    slack: np.ndarray
    """Per row: how much the margin may shrink before the rival wins. Infinite if the rival is the winner."""
    doubles: np.ndarray
    singles: np.ndarray
    worth: np.ndarray | int = 1
    """Like `doubles` and `singles`, rows by blocks: what one unit adds to a score."""

    def can_be_lost(self, flips: np.ndarray | int) -> np.ndarray:
        flips = np.reshape(flips, (-1, 1))
        twice = np.minimum(flips, self.doubles)
        once = np.minimum(flips - twice, self.singles)
        return (self.worth * (2 * twice + once)).sum(axis=1) > self.slack


class Prover(ABC):
    """Bounds for one fitted model, one attacker and one set of test rows."""

    predicted: np.ndarray
    signatures: np.ndarray
    """A line per test row. Rows with equal lines are lost together."""
    most: int
    """The radius of a prediction that nothing can change."""

    @cached_property
    def radii(self) -> np.ndarray:
        """Per test row, by bisection: the most flips that cannot close any of its margins."""
        radius = np.full(len(self.predicted), self.most)
        for margin in self._margins():
            safe = np.where(margin.can_be_lost(radius), 0, radius)
            while (safe < radius).any():
                middle = (safe + radius + 1) // 2
                lost = margin.can_be_lost(middle)
                safe = np.where(lost, safe, middle)
                radius = np.where(lost, middle - 1, radius)
        return radius

    def floors(
        self, truth: np.ndarray, class_weights: np.ndarray, budgets: list[int], seconds: float
    ) -> list[Floor]:
        """A floor per budget. A row of class c weighs `class_weights[c]`; class -1 is always wrong."""
        weights = class_weights[truth] * (self.predicted == truth)
        deadline = time.monotonic() + seconds
        groups = np.unique(self.signatures, axis=0, return_inverse=True)[1]
        floors = []
        for done, budget in enumerate(budgets):
            exposed = np.flatnonzero((weights > 0) & (self.radii < budget))
            _, first, group = np.unique(groups[exposed], return_index=True, return_inverse=True)
            allowance = (deadline - time.monotonic()) / (len(budgets) - done)
            loss, method = self._most_lost(
                exposed[first], np.bincount(group, weights[exposed]), budget, allowance
            )
            floors.append(Floor(weights.sum() - loss, method))
        return floors

    @abstractmethod
    def _margins(self) -> Iterator[Margin]:
        """One for each rival class."""

    def _most_lost(
        self, rows: np.ndarray, weights: np.ndarray, budget: int, seconds: float
    ) -> tuple[float, str]:
        """The most weight that one attack takes from rows that can each be lost alone, and the method."""
        return weights.sum(), "row by row"


def slack_against(scores: np.ndarray, rival: int) -> np.ndarray:
    """For whole-number scores, rows by classes, where a tie goes to the lower class."""
    winner = scores.argmax(axis=1)
    return np.where(winner == rival, np.inf, scores.max(axis=1) - scores[:, rival] - (rival < winner))


def round_loss_down(loss: float, weights: np.ndarray) -> float:
    """An upper bound on lost weight, from a solver's approximate one. Whole weights lose a whole number."""
    loss += 1e-6 * max(1.0, loss)
    return float(np.floor(loss)) if (weights % 1 == 0).all() else loss
