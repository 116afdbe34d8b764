"""The supposition that one class lost rows to others, and what may come of testing it."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from timberguard.diagnostics.smoothers import Views


class Sign(Enum):
    """What shows the flips. With none, the odds only rank the rows."""

    NONE = auto()
    CEILING = auto()
    SHIFT = auto()
    FAINT_SHIFT = auto()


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


@dataclass(frozen=True)
class Finding:
    """Each row's odds of having been flipped from the class."""

    odds: np.ndarray
    sign: Sign

    @property
    def flips(self) -> float:
        return chances(self.odds).sum()


def chances(odds: np.ndarray) -> np.ndarray:
    return odds / (1 + odds)
