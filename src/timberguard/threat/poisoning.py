"""An attack's result, in the user's own labels and columns."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.encoding import LabelCoding, take_rows
from timberguard.encoding.containers import in_library, library_of
from timberguard.errors import InputError
from timberguard.threat.budgets import budget_in_rows
from timberguard.threat.edits import column_names, value_at
from timberguard.threat.flips import Flips

_RECORDS = ("added", "complete", "interrupted", "clean_loss", "success", "note")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Poisoning(Flips):
    """The labels that an attack flipped, or the rows that it added.

    Attributes
    ----------
    attack : str
        The attack's name.
    rows : array of int
        Positions of the flipped rows, in the order chosen; or of the rows that the added ones copy.
    sources, targets : array
        The label of each of those rows, and the label that the attack gives.
    added, new_rows : bool, table
        Whether rows are added; and if so, those rows.
    trigger : dict
        Backdoor: the value of each column of the trigger. A position stands for a column of an array.
    reporters : tuple
        Under a threat by reporter: the reporters whom the attack took over.
    budget : int
        The number of rows that the threat allowed.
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
    budget: int
    seed: int
    new_rows: Any
    trigger: dict[Any, Any]
    _clean: LabelCoding

    @classmethod
    def of(cls, flips: Flips, data: Dataset, *, attack: str, budget: int, seed: int) -> Self:
        """These changes to these rows, as a result for users."""
        changes = {each.name: getattr(flips, each.name) for each in fields(Flips)}
        changes |= {name: np.asarray(changes[name], dtype=np.intp) for name in ("rows", "codes")}
        names = column_names(data.X) if flips.trigger_donors else []
        return cls(
            **changes,
            attack=attack,
            budget=budget,
            seed=seed,
            new_rows=Flips(**changes)._new_rows(data.X) if flips.added else None,
            trigger={names[at]: value_at(data.X, row, at) for at, row in flips.trigger_donors.items()},
            _clean=data.labels,
        )

    @property
    def sources(self) -> np.ndarray:
        return self._clean.decode(self._clean.codes[self.rows])

    @property
    def targets(self) -> np.ndarray:
        return self._clean.decode(self.codes)

    @property
    def labels(self) -> Any:
        """The poisoned training labels, in y's own type. Those of added rows come last."""
        poisoned = self._labelling(self._clean)
        return poisoned.like_y(poisoned.codes)

    def apply(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The poisoned X and y, given those that were attacked. Added rows come last."""
        data = Dataset.of(X, y)
        if len(data) != len(self._clean.codes):
            raise InputError(f"This attack ran on {len(self._clean.codes)} rows, but X has {len(data)}.")
        codes = data.labels.encode(self.targets) if len(self) else self.codes
        poisoned = replace(self, codes=codes).applied_to(data)
        if not self.added:
            return X, poisoned.y
        if (library := library_of(data.X)) is not None:
            return in_library(poisoned.X, library), poisoned.y
        return (poisoned.X.tolist() if isinstance(X, list) else poisoned.X), poisoned.y

    def labels_at(self, budget: float) -> Any:
        """The training labels with only the first `budget` changes (a count or a share) applied."""
        return self.prefix(budget).labels

    def prefix(self, budget: float) -> Self:
        """The first `budget` changes (a count or a share)."""
        count = budget_in_rows(budget, len(self._clean.codes))
        if count > self.budget:
            raise InputError(f"This attack ran with a budget of {self.budget} rows, fewer than {count}.")
        return replace(self.first(count), budget=count)

    def take(self, positions: np.ndarray) -> Self:
        new_rows = take_rows(self.new_rows, positions) if self.added else None
        return replace(super().take(positions), new_rows=new_rows)

    def to_frame(self) -> pd.DataFrame:
        """A line per change: its round (from 1), row, source, target and, if known, the loss after it."""
        rounds = np.arange(1, len(self) + 1)
        changes = pd.DataFrame(
            {"round": rounds, "row": self.rows, "source": self.sources, "target": self.targets}
        )
        return changes if self.losses is None else changes.assign(loss=self.losses)

    def to_plain(self) -> dict[str, Any]:
        """JSON data, in positions and class codes."""
        arrays = {name: getattr(self, name) for name in ("rows", "codes", "losses", "scores")}
        return {
            **{name: getattr(self, name) for name in ("attack", "budget", "seed", *_RECORDS)},
            **{name: None if array is None else array.tolist() for name, array in arrays.items()},
            "edits": [[column, donors.tolist()] for column, donors in self.edits.items()],
            "trigger_donors": [list(pair) for pair in self.trigger_donors.items()],
            "documents": list(self.documents),
            "reporters": list(self.reporters),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], data: Dataset) -> Self:
        """Undo `to_plain`, given the rows that were attacked."""
        flips = Flips(
            plain["rows"],
            plain["codes"],
            edits={column: np.array(donors, dtype=np.intp) for column, donors in plain["edits"]},
            trigger_donors=dict(plain["trigger_donors"]),
            documents=tuple(plain["documents"]),
            reporters=tuple(plain["reporters"]),
            losses=None if plain["losses"] is None else np.array(plain["losses"], dtype=np.intp),
            scores=None if plain["scores"] is None else np.array(plain["scores"], dtype=np.float64),
            **{name: plain[name] for name in _RECORDS},
        )
        return cls.of(flips, data, attack=plain["attack"], budget=plain["budget"], seed=plain["seed"])

    def __repr__(self) -> str:
        kind = "added rows" if self.added else "flips"
        state = "" if self.complete else ", incomplete"
        return f"<Poisoning by {self.attack}: {len(self)} of {self.budget} {kind}{state}>"
