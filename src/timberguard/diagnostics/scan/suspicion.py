"""The supposition that one class lost rows to others, and what may come of testing it."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.stats import rankdata

from timberguard.diagnostics.scan.smoothers import SHARP, Views


class Support(IntEnum):
    """How strongly the data shows flips. Faint support is enough only if the user named the direction."""

    NONE = 0
    FAINT = 1
    FIRM = 2


@dataclass(frozen=True)
class Suspicion:
    """Some `open` rows may belong to the class that `labelled` marks. All masks cover every row."""

    labelled: np.ndarray
    open: np.ndarray
    trusted: np.ndarray
    views: Views
    significance: float

    @property
    def rows(self) -> np.ndarray:
        """The rows in question."""
        return self.labelled | self.open | self.trusted

    def against(self, rows: np.ndarray) -> "Suspicion":
        """The same class, set against these rows only."""
        return replace(self, open=self.open & rows, trusted=self.trusted & (rows | self.labelled))

    def resemblance(self, membership: np.ndarray) -> np.ndarray:
        """A standardised column per view: how much each row resembles a class with these members."""
        return self.views.scores((2.0 * membership - 1) * self.rows)

    def sharpened(self, odds: np.ndarray) -> np.ndarray:
        """The same odds, in the order that the views give once those flips are undone."""
        return in_order_of(self.resemblance(self.labelled + chances(odds)) @ SHARP, odds, self.open)

    def cut(self, members: np.ndarray) -> int:
        """The pairs of neighbours that a class with these members would part."""
        near = self.views.neighbours
        return int(((members[near] != members[:, None]) & self.rows[near] & self.rows[:, None]).sum())


@dataclass(frozen=True)
class Finding:
    """Each row's odds of having been flipped from the class."""

    odds: np.ndarray
    support: Support

    @property
    def flips(self) -> float:
        return chances(self.odds).sum()

    @property
    def clarity(self) -> float:
        """The mean chance of the rows supposed to be flipped: 1 if each of them is obvious."""
        return np.average(chances(self.odds), weights=chances(self.odds))

    def unproven(self) -> "Finding":
        """The same order of rows at half the chance, so that none is more likely flipped than not."""
        return Finding(self.odds / (2 + self.odds), Support.NONE)


def in_order_of(scores: np.ndarray, odds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The odds of these rows, dealt out again so that they rise with the scores; 0 for the rest."""
    ordered = np.zeros(len(odds))
    ordered[rows] = np.sort(odds[rows])[rankdata(scores[rows], "min").astype(np.intp) - 1]
    return ordered


def chances(odds: np.ndarray) -> np.ndarray:
    return odds / (1 + odds)
