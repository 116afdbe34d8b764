"""The one type for a set of changes to the training rows."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.encoding import LabelCoding
from timberguard.threat.edits import Edits, copies, longer_index, stacked


@dataclass(frozen=True, eq=False)
class Flips:
    """Change i gives the class `codes[i]` to the row `rows[i]` or, if `added`, to a new copy of that row.

    `Poisoning` describes the fields that record how the run went.
    """

    rows: np.ndarray
    codes: np.ndarray
    _: KW_ONLY
    added: bool = False
    edits: Edits = field(default_factory=dict)
    """How the copies differ from their rows."""
    documents: tuple[Any, ...] = ()
    """Where X is a list of documents: those that are added, in place of their rows' own."""
    trigger_donors: dict[int, int] = field(default_factory=dict)
    """For each column of a backdoor's trigger, a row that holds its value."""
    reporters: tuple[Any, ...] = ()
    complete: bool = True
    interrupted: bool = False
    clean_loss: int | None = None
    losses: np.ndarray | None = None
    scores: np.ndarray | None = None
    success: bool | None = None
    note: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __bool__(self) -> bool:
        return True  # An empty set of flips is still a result.

    def take(self, positions: np.ndarray) -> Self:
        """Some of the changes. The loss after each is kept if they are the first ones."""
        are_first = np.array_equal(positions, np.arange(len(positions)))
        return replace(
            self,
            rows=self.rows[positions],
            codes=self.codes[positions],
            edits={column: donors[positions] for column, donors in self.edits.items()},
            documents=tuple(self.documents[at] for at in positions) if self.documents else (),
            losses=self.losses[positions] if self.losses is not None and are_first else None,
        )

    def first(self, count: int) -> Self:
        """The first changes, as the finished attack with that budget."""
        if count >= len(self):
            return replace(self, complete=self.complete or count == len(self))
        return replace(self.take(np.arange(count)), complete=True, scores=None, success=None)

    def applied_to(self, data: Dataset) -> Dataset:
        """The poisoned rows. Added ones come last, with the weight, group, time and reporter of their row."""
        if not (self.added and len(self)):
            return data.relabelled(data.labels.flipped(self.rows, self.codes))
        longer = data.take(np.r_[np.arange(len(data)), self.rows])
        X = stacked(data.X, self._new_rows(data.X)) if self.edits or self.documents else longer.X
        if isinstance(X, pd.DataFrame | pd.Series):
            X = X.set_axis(longer_index(data.X.index, self.rows))
        return replace(longer, X=X, labels=self._labelling(data.labels))

    def _new_rows(self, X: Any) -> Any:
        if self.documents:
            return pd.Series(self.documents, dtype=X.dtype, name=X.name)
        return copies(X, self.rows, self.edits)

    def _labelling(self, clean: LabelCoding) -> LabelCoding:
        """The coding of the poisoned labels."""
        if not self.added:
            return clean.with_codes(clean.flipped(self.rows, self.codes))
        poisoned = clean.with_codes(np.r_[clean.codes, self.codes])
        poisoned.index = None if clean.index is None else longer_index(clean.index, self.rows)
        return poisoned


NO_FLIPS = Flips(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp))
