"""What every certificate is made of: a predicted class's lead over a rival, and what flips take from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np


class Floor(NamedTuple):
    """The least total weight of the test rows that are predicted correctly."""

    value: float
    method: str
    flips: dict[int, int] | None = None
    """Training position to new class, where the floor is exact."""


@dataclass(frozen=True)
class Race:
    """Each test row's predicted class against one rival class.

    The score is a sum over blocks (trees, or hash functions), and a flip moves at most one unit in
    each. A unit that goes from the winner to the rival closes the gap twice; some others close it once.
    """

    slack: np.ndarray
    """Per row: how much the lead may shrink before the rival wins. Infinite if the rival is the winner."""
    doubles: np.ndarray
    singles: np.ndarray
    worth: np.ndarray | int = 1
    """Like `doubles` and `singles`, rows by blocks: what one unit adds to a score."""

    def can_be_lost(self, flips: np.ndarray | int) -> np.ndarray:
        flips = np.reshape(flips, (-1, 1))
        twice = np.minimum(flips, self.doubles)
        once = np.minimum(flips - twice, self.singles)
        return (self.worth * (2 * twice + once)).sum(axis=1) > self.slack


class Prover(Protocol):
    """Bounds for one fitted model, one attacker and one set of test rows."""

    @property
    def radii(self) -> np.ndarray:
        """Per test row: a number of flips that cannot change its prediction."""

    def floors(
        self, truth: np.ndarray, class_weights: np.ndarray, budgets: list[int], seconds: float
    ) -> list[Floor]:
        """A floor per budget. A row of class c weighs `class_weights[c]`; class -1 is always wrong."""


def slack_against(scores: np.ndarray, rival: int) -> np.ndarray:
    """For whole-number scores, rows by classes, where a tie goes to the lower class."""
    winner = scores.argmax(axis=1)
    return np.where(winner == rival, np.inf, scores.max(axis=1) - scores[:, rival] - (rival < winner))


def largest_safe_budget(races: Iterator[Race], n_rows: int, most: int) -> np.ndarray:
    """Per test row: the most flips, up to `most`, after which it has lost no race."""
    radius = np.full(n_rows, most)
    for race in races:
        safe = np.where(race.can_be_lost(radius), 0, radius)
        while (safe < radius).any():
            middle = (safe + radius + 1) // 2
            lost = race.can_be_lost(middle)
            safe, radius = np.where(lost, safe, middle), np.where(lost, middle - 1, radius)
    return radius


def round_loss_down(loss: float, weights: np.ndarray) -> float:
    """An upper bound on lost weight, from a solver's approximate one. Whole weights lose a whole number."""
    loss += 1e-6 * max(1.0, loss)
    return float(np.floor(loss)) if (weights % 1 == 0).all() else loss
