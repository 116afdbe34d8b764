"""What the attacker may do, and the check that an attack kept to it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timberguard.data import Dataset
from timberguard.data.roles import checked_ids
from timberguard.errors import InputError, check_count, unknown
from timberguard.threat.budgets import budget_in_rows, check_budget
from timberguard.threat.edits import column_names
from timberguard.threat.flips import Flips

ACTIONS = ("flip", "add")


@dataclass(frozen=True, eq=False)
class Threat:
    """What the attacker may do to the training rows.

    Parameters
    ----------
    budget : int or float
        The most labels to flip or rows to add: a number, or a share of all training rows, rounded down.
        It may be left out if `compromised` is given.
    source : label, optional
        The true class of the rows that may be flipped or copied. By default, any class.
    target : label, optional
        The label they get. By default the attack chooses, row by row.
    reachable : array of bool, optional
        For each training row, in order, whether the attacker can flip or copy it. By default, all.
    action : "flip" or "add"
        Change the labels of rows that are there, or add edited copies of them under a wrong label.
    editable : list of columns, optional
        The columns that the attacker can set in rows of their own: names, or positions in an array.
        By default, all.
    reporters : array, optional
        For each training row, in order, who gave its label. Rows without an id count as one reporter's.
    compromised : int, optional
        How many of those reporters the attacker may take over.
    """

    budget: float | None = None
    source: Any = None
    target: Any = None
    reachable: ArrayLike | None = field(default=None, repr=False)
    _: KW_ONLY
    action: str = "flip"
    editable: Sequence[Any] | None = None
    reporters: ArrayLike | None = field(default=None, repr=False)
    compromised: int | None = None

    def __post_init__(self) -> None:
        if (self.reporters is None) != (self.compromised is None):
            raise InputError("Give reporters (an id for each row) and compromised (how many) together.")
        if self.compromised is not None:
            check_count("compromised", self.compromised, least=0)
        if self.budget is not None or self.compromised is None:
            check_budget(self.budget)
        if self.source is not None and self.source == self.target:
            raise InputError(
                f"The source and the target are both {self.source!r}; a flip must change the label."
            )
        if self.action not in ACTIONS:
            raise unknown("action", self.action, ACTIONS)
        if self.editable is not None:
            is_one = isinstance(self.editable, str | Integral)
            object.__setattr__(self, "editable", (self.editable,) if is_one else tuple(self.editable))

    @property
    def adds(self) -> bool:
        return self.action == "add"

    def on_rows(self, positions: ArrayLike) -> Self:
        """The same threat to the rows at these positions, or under this mask."""
        rows = np.asarray(positions)
        return replace(
            self,
            reachable=None if self.reachable is None else np.asarray(self.reachable).ravel()[rows],
            reporters=None if self.reporters is None else np.asarray(self.reporters, dtype=object)[rows],
        )

    def reach(self, n_rows: int) -> np.ndarray:
        """The mask of the rows that the attacker can change."""
        if self.reachable is None:
            return np.ones(n_rows, dtype=bool)
        mask = pd.Series(np.asarray(self.reachable).ravel())
        if len(mask) != n_rows or not (mask.dtype == bool or mask.isin([True, False, 1, 0]).all()):
            raise InputError(f"reachable must hold one True or False for each of the {n_rows} training rows.")
        return mask.to_numpy(dtype=bool, copy=True)

    def eligible(self, data: Dataset) -> np.ndarray:
        """The positions of the rows that may be flipped or copied, whoever reported them."""
        is_eligible = self.reach(len(data))
        if self.source is not None:
            is_eligible &= data.codes == data.labels.code_of(self.source)
        if self.target is not None:
            is_eligible &= data.codes != data.labels.code_of(self.target)
        return np.flatnonzero(is_eligible)

    def targets(self, data: Dataset) -> np.ndarray:
        """The codes of the classes that they may be given, in rising order."""
        if self.target is not None:
            return np.array([data.labels.code_of(self.target)])
        codes = np.arange(len(data.classes))
        return codes if self.source is None else np.delete(codes, data.labels.code_of(self.source))

    def budget_on(self, data: Dataset) -> int:
        """The budget in rows. Without one, the eligible rows of the reporters who have most."""
        if self.budget is not None:
            return budget_in_rows(self.budget, len(data))
        sizes = np.bincount(self.owners(len(data))[0][self.eligible(data)])
        return int(np.sort(sizes)[::-1][: self.compromised].sum())

    def owners(self, n_rows: int) -> tuple[np.ndarray, list[Any]]:
        """Each row's reporter as a number from 0, and the ids that the numbers stand for."""
        numbers, ids = pd.factorize(checked_ids("reporters", self.reporters, n_rows), use_na_sentinel=False)
        return numbers, [None if pd.isna(each) else each for each in ids.tolist()]

    def reporters_of(self, flips: Flips, data: Dataset) -> tuple[Any, ...]:
        """Whose rows these changes are, the one with most first. Empty if the threat names no reporters."""
        if self.reporters is None:
            return ()
        numbers, ids = self.owners(len(data))
        return tuple(ids[number] for number in pd.Series(numbers[flips.rows]).value_counts().index)

    def editable_columns(self, data: Dataset) -> np.ndarray:
        """The positions of the editable columns, in rising order."""
        names = column_names(data.X)
        if self.editable is None:
            return np.arange(len(names))
        known = set(names)
        for column in self.editable:
            if column not in known:
                raise unknown("editable column", column, names)
        wanted = set(self.editable)
        return np.flatnonzero([name in wanted for name in names])

    def breach(self, flips: Flips, data: Dataset) -> str | None:
        """How these changes go beyond the threat, or None if they keep to it."""
        rows, codes = np.asarray(flips.rows, dtype=np.intp), np.asarray(flips.codes, dtype=np.intp)
        if len(rows) and flips.added != self.adds:
            return "they add rows" if flips.added else "they flip labels"
        if len(rows) > self.budget_on(data):
            return f"they are {len(rows)}, above the budget of {self.budget_on(data)}"
        if not np.isin(rows, self.eligible(data)).all():
            return "a row is out of reach, or of another class"
        if not flips.added and len(np.unique(rows)) < len(rows):
            return "a row is flipped twice"
        if not np.isin(codes, self.targets(data)).all() or (data.codes[rows] == codes).any():
            return "a row gets a label that is not a target"
        if not np.isin([*flips.edits, *flips.trigger_donors], self.editable_columns(data)).all():
            return "a column is not editable"
        if self.compromised is not None and len(self.reporters_of(flips, data)) > self.compromised:
            return f"they are of more than {self.compromised} reporters"
        return None

    def check(self, flips: Flips, data: Dataset) -> None:
        """Refuse changes that go beyond the threat."""
        if (breach := self.breach(flips, data)) is not None:
            raise InputError(f"The threat does not allow these changes: {breach}.")
