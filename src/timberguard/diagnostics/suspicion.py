"""The supposition that one class lost rows to others, and what may come of testing it."""

from dataclasses import dataclass, replace

import numpy as np

from timberguard.diagnostics.smoothers import Views


@dataclass(frozen=True)
class Suspicion:
    """Some `open` rows may belong to the class that `labelled` marks. All masks cover every row."""

    labelled: np.ndarray
    open: np.ndarray
    trusted: np.ndarray
    views: Views
    told: bool
    """The user named the direction. That is evidence too, so the data has to show less."""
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
    sign: str | None
    """What shows the flips: "ceiling" or "shift". None if nothing does, and the odds only rank the rows."""

    @property
    def flips(self) -> float:
        return chances(self.odds).sum()


def chances(odds: np.ndarray) -> np.ndarray:
    return odds / (1 + odds)
