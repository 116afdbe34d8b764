"""A file after reading: its features, labels and ids, and how it was read."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from timberguard.readers.cells import flat
from timberguard.readers.labels import class_named
from timberguard.readers.roles import KEYWORDS, read_role
from timberguard.readers.settings import Settings


@dataclass(frozen=True, eq=False)
class Table:
    """Every frame here has the same index: each row's position in the file's data, from 0."""

    path: Path
    X: pd.DataFrame
    y: pd.Series
    ids: pd.DataFrame
    roles: dict[str, pd.Series]
    """The columns with a role, under the library's keywords: groups, times, reporters, sample_weight."""
    lines: pd.Series
    """The line of the file on which each row starts, from 1."""
    original: pd.DataFrame
    """Every column as written, in the file's order."""
    kinds: dict[str, str]
    """Each feature's type: number, category, boolean or date."""
    left_out: dict[str, str]
    """The columns that are neither feature nor label, each with the reason."""
    notes: list[str]
    """What the reader decided for the user."""
    settings: Settings
    has_header: bool

    def __len__(self) -> int:
        return len(self.y)

    @property
    def label(self) -> str:
        return str(self.y.name)

    def take(self, positions: ArrayLike) -> Self:
        """The rows at these positions. They keep their place in the file as their index."""
        rows = np.asarray(positions, dtype=np.intp)
        return replace(
            self,
            X=self.X.iloc[rows],
            y=self.y.iloc[rows],
            ids=self.ids.iloc[rows],
            roles={role: values.iloc[rows] for role, values in self.roles.items()},
            lines=self.lines.iloc[rows],
            original=self.original.iloc[rows],
        )

    def with_role(self, role: str, name: str) -> Self:
        """The table in which this feature is the group, time, reporter or weight instead."""
        values = read_role(role, name, flat(pa.array(self.original[name])), self.settings)
        return replace(
            self,
            X=self.X.drop(columns=name),
            roles=self.roles | {KEYWORDS[role]: values.set_axis(self.y.index)},
            kinds={feature: kind for feature, kind in self.kinds.items() if feature != name},
            left_out=self.left_out | {name: role},
            settings=replace(self.settings, **{role: name}),  # type: ignore[arg-type]
        )

    def class_named(self, text: str | None) -> Hashable | None:
        """The class that a user means by this text, in y's own type. None stays None."""
        return None if text is None else class_named(text, self.y)

    def identify(self, results: pd.DataFrame, positions: ArrayLike | None = None) -> pd.DataFrame:
        """Put `row` and the id columns before results about the rows at these positions (default: all)."""
        ids = self.ids if positions is None else self.ids.iloc[np.asarray(positions, dtype=np.intp)]
        taken = {"row", *results.columns}
        ids = ids.rename(columns=lambda name: f"{name} (id)" if name in taken else name)
        return pd.concat([ids.reset_index(names="row"), results.reset_index(drop=True)], axis=1)

    def with_labels(self, labels: ArrayLike) -> pd.DataFrame:
        """Every original column, with these labels. Cells that do not change stay as written."""
        new = pd.Series(np.asarray(labels), index=self.y.index, dtype=self.y.dtype)
        written = self.original[self.label]
        spelling = written.groupby(self.y).agg(lambda cells: cells.mode().iloc[0])
        return self.original.assign(**{self.label: written.where(new == self.y, new.map(spelling))})

    def summary(self) -> dict[str, Any]:
        """What was read, as plain data."""
        kinds = sorted(set(self.kinds.values()))
        return {
            "file": self.path.name,
            "rows": len(self),
            "label": self.label,
            "classes": {str(label): int(n) for label, n in self.y.value_counts().sort_index().items()},
            "features": {kind: [name for name in self.kinds if self.kinds[name] == kind] for kind in kinds},
            "ids": list(self.ids.columns),
            "left_out": self.left_out,
            "notes": self.notes,
        }
