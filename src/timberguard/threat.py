"""What the attacker may do (`Threat`) and what an attack did (`Poisoning`)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timberguard.errors import InputError


def budget_in_rows(budget: float, n_rows: int) -> int:
    """An int is a number of rows; a float is a share of `n_rows`, rounded down."""
    _check_budget(budget)
    if isinstance(budget, Integral):
        return int(budget)
    # The margin absorbs rounding in the float itself: 0.29 of 100 rows is 29, and 1/3 of 9 is 3.
    return int(Fraction(float(budget)) * n_rows + Fraction(1, 10**6))


def _check_budget(budget: Any) -> None:
    is_number = isinstance(budget, Real) and not isinstance(budget, bool)
    if not (is_number and budget >= 0 and (isinstance(budget, Integral) or budget <= 1)):
        raise InputError(
            f"A budget is a number of rows (int) or a share from 0 to 1 (float), not {budget!r}."
        )


@dataclass(frozen=True, eq=False)
class Threat:
    """What the attacker may do to the training labels.

    Parameters
    ----------
    budget : int or float
        The most labels to flip: a number of rows, or a share of all training rows, rounded down.
    source : label, optional
        The true class of the rows that may be flipped. By default, any class.
    target : label, optional
        The label they get. By default the attack chooses, row by row.
    reachable : array of bool, optional
        For each training row, in order, whether the attacker can change it. By default, all.
    """

    budget: float
    source: Any = None
    target: Any = None
    reachable: ArrayLike | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        _check_budget(self.budget)
        if self.source is not None and self.source == self.target:
            raise InputError(
                f"The source and the target are both {self.source!r}; a flip must change the label."
            )

    def reach(self, n_rows: int) -> np.ndarray:
        """The mask of the rows that the attacker can change."""
        if self.reachable is None:
            return np.ones(n_rows, dtype=bool)
        mask = pd.Series(np.asarray(self.reachable).ravel())
        if len(mask) != n_rows or not mask.isin([True, False, 1, 0]).all():
            raise InputError(f"reachable must hold one True or False for each of the {n_rows} training rows.")
        return mask.to_numpy(dtype=bool, copy=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class RunRecord:
    """How an attack's run went. `Poisoning` describes the fields."""

    complete: bool = True
    interrupted: bool = False
    clean_loss: int | None = None
    losses: np.ndarray | None = None
    scores: np.ndarray | None = None
    success: bool | None = None
    note: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Poisoning(RunRecord):
    """The flips that an attack chose.

    Attributes
    ----------
    attack : str
        The attack's name.
    rows : array of int
        Positions of the flipped rows, in the order chosen.
    sources, targets : array
        Each flipped row's label before and after.
    budget : int
        The number of flips that the threat allowed.
    seed : int
        The seed that repeats this run.
    complete : bool
        False if a time limit or Ctrl-C ended the attack early.
    interrupted : bool
        True if it was Ctrl-C.
    clean_loss, losses : int, array of int
        Timber and Greedy: the loss before any flip, and after each round.
    scores : array of float
        Timber, on request: every training row's score, averaged over the rounds.
    success : bool
        With chosen rows as the goal: whether a refit gives them the labels wanted.
    note : str
        What a reader of the result should know, such as that a stand-in was attacked.
    """

    attack: str
    rows: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    budget: int
    seed: int
    _clean_codes: np.ndarray
    _target_codes: np.ndarray
    _like_y: Callable[[np.ndarray], Any]

    @property
    def labels(self) -> Any:
        """The training labels with the flips applied, in y's own type."""
        codes = self._clean_codes.copy()
        codes[self.rows] = self._target_codes
        return self._like_y(codes)

    def labels_at(self, budget: float) -> Any:
        """The training labels with only the first `budget` flips (a count or a share) applied."""
        return self.prefix(budget).labels

    def prefix(self, budget: float) -> "Poisoning":
        """The first `budget` flips (a count or a share)."""
        count = budget_in_rows(budget, len(self._clean_codes))
        if count > self.budget:
            raise InputError(f"This attack ran with a budget of {self.budget} flips, fewer than {count}.")
        if count >= len(self.rows):
            return replace(self, budget=count, complete=self.complete or count == len(self.rows))
        return replace(
            self,
            budget=count,
            rows=self.rows[:count],
            sources=self.sources[:count],
            targets=self.targets[:count],
            _target_codes=self._target_codes[:count],
            losses=None if self.losses is None else self.losses[:count],
            complete=True,
            scores=None,
            success=None,
        )

    def to_frame(self) -> pd.DataFrame:
        """A line per flip: its round (from 1), row, source, target and, if known, the loss after it."""
        rounds = np.arange(1, len(self.rows) + 1)
        flips = pd.DataFrame(
            {"round": rounds, "row": self.rows, "source": self.sources, "target": self.targets}
        )
        return flips if self.losses is None else flips.assign(loss=self.losses)

    def __repr__(self) -> str:
        state = "" if self.complete else ", incomplete"
        return f"<Poisoning by {self.attack}: {len(self.rows)} of {self.budget} flips{state}>"
