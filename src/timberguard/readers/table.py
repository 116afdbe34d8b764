"""A file after reading: its features, labels and ids, and how it was read."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from timberguard.data.dataset import Dataset, Guesses
from timberguard.errors import InputError
from timberguard.readers.cells import WRITTEN, Cells
from timberguard.readers.features import distinct_texts, read_feature
from timberguard.readers.labels import class_named
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import missing_among

ROLES = {"group": "groups", "time": "times", "reporter": "reporters", "weight": "sample_weight"}
"""Each role's option, and its keyword in the library."""


@dataclass(frozen=True, eq=False)
class Table:
    """Every frame and series here has the same index: each row's position in the file's data, from 0.

    Rows with no label yet are not in the table, and leave gaps in that index. If the file has a column per
    annotator, a row is one vote, and the index counts the votes.
    """

    path: Path
    X: Any
    """A DataFrame, or a sparse matrix for a wide LIBSVM file."""
    y: pd.Series
    roles: dict[str, pd.Series]
    """The columns with a role, under the library's keywords: groups, times, reporters, sample_weight."""
    kinds: dict[str, str]
    """Each feature's type: number, category, boolean or date."""
    left_out: dict[str, str]
    """The columns that are neither feature nor label, each with the reason."""
    settings: ReadSettings
    cells: Cells
    """The whole file's."""
    guesses: Guesses | None = None
    """Set by `guesses.with_guesses`."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def label(self) -> str:
        return str(self.y.name)

    @property
    def notes(self) -> list[str]:
        """What the reader decided for the user."""
        return self.cells.notes

    @cached_property
    def lines(self) -> pd.Series:
        """The line of the file on which each row starts, from 1."""
        return pd.Series(self.cells.lines[self.y.index], self.y.index, name="line")

    @cached_property
    def original(self) -> pd.DataFrame:
        """Every column as written, in the file's order."""
        columns = {
            name: column
            for name, column in self.cells.columns.items()
            if name == self.label or name in self.kinds or name in self.left_out
        }
        text = dict.fromkeys([WRITTEN, pa.string()], pd.StringDtype(na_value=np.nan))
        frame = pa.table(columns).to_pandas(types_mapper=lambda type_: text.get(type_, pd.ArrowDtype(type_)))
        return frame if frame.index.equals(self.y.index) else frame.loc[self.y.index]

    @cached_property
    def ids(self) -> pd.DataFrame:
        ids = self.original[[name for name, reason in self.left_out.items() if reason == "id"]]
        return ids.apply(lambda column: column.str.strip() if column.dtype == "str" else column)

    @cached_property
    def dataset(self) -> Dataset:
        X = self.X if self.X.shape[1] else None
        return replace(Dataset.of(X, self.y, **self.roles), guesses=self.guesses)

    def without(self, features: Mapping[Any, str]) -> Self:
        """The table with these features left out, each for its reason."""
        kinds = {name: kind for name, kind in self.kinds.items() if name not in features}
        X = self.X.drop(columns=list(features))
        return replace(self, X=X, kinds=kinds, left_out={**self.left_out, **features})

    def take(self, positions: ArrayLike) -> Self:
        """The rows at these positions. They keep their place in the file as their index."""
        rows = np.asarray(positions, dtype=np.intp)
        roles = {role: values.iloc[rows] for role, values in self.roles.items()}
        return replace(self, X=getattr(self.X, "iloc", self.X)[rows], y=self.y.iloc[rows], roles=roles)

    def with_role(self, role: str, name: str, kind: str = "any") -> Self:
        """The table with this column as its group, time, reporter or weight. A feature stays one."""
        cells = self.cells.labelled()
        if role in ("group", "reporter"):  # as written, so that 007 and 7 are two
            texts, places = distinct_texts(cells, name)
            missing = missing_among(texts, self.settings.missing) - {"NA"}
            values = texts.mask(texts.isin(missing)).array.take(places)
        else:
            wanted = "number" if role == "weight" else kind
            kind, values = read_feature(cells, name, self.settings, wanted)
            if kind not in ("number", "date"):
                raise InputError(f"--time needs a column of dates or numbers, and {name!r} is not one.")
        roles = self.roles | {ROLES[role]: pd.Series(values, cells.positions, name=name).loc[self.y.index]}
        return replace(self, roles=roles, settings=replace(self.settings, **{role: name}))  # type: ignore[arg-type]

    def class_named(self, text: str | None) -> Hashable | None:
        """The class that a user means by this text, in y's own type. None stays None."""
        return None if text is None else class_named(text, self.y)

    def ids_beside(self, columns: Collection[Hashable]) -> pd.DataFrame:
        """The ids for a list that has these columns too. One that is its reporter or time is not repeated."""
        roles = [ROLES[role] for role in ("reporter", "time") if role in columns]
        listed = [values.name for role, values in self.roles.items() if role in roles]
        return self.ids.drop(columns=listed, errors="ignore")

    def item_columns(self, item: ArrayLike) -> list[str]:
        """The columns that are no features, but say something of each row's item and not of its vote."""
        reporter = self.roles.get("reporters", pd.Series()).name
        others = self.original[[name for name in self.left_out if name != reporter]].astype("str")
        is_fixed = others.groupby(np.asarray(item)).nunique(dropna=False).max() == 1
        return others.columns[is_fixed].tolist()

    def identify(
        self, results: pd.DataFrame, positions: ArrayLike | None = None, ids: list[str] | None = None
    ) -> pd.DataFrame:
        """Put `row`, `line` and the ids before results about the rows at these positions (default: all)."""
        taken = {"row", "line", *results.columns}
        named = self.ids_beside(taken) if ids is None else self.original[ids]
        named = named.rename(columns=lambda name: f"{name} (id)" if name in taken else name)
        places = pd.concat([self.lines, named], axis=1)
        places = places if positions is None else places.iloc[np.asarray(positions, dtype=np.intp)]
        results = results.drop(columns="line", errors="ignore").reset_index(drop=True)
        return pd.concat([places.reset_index(names="row"), results], axis=1)

    def summary(self) -> dict[str, Any]:
        """What was read, as plain data."""
        kinds = sorted(set(self.kinds.values()))
        return {
            "file": self.path.name,
            "rows": len(self),
            "unlabelled": len(self.cells.unlabelled),
            "label": self.label,
            "classes": {str(label): int(n) for label, n in self.y.value_counts().sort_index().items()},
            "n_features": self.X.shape[1],
            "features": {kind: [name for name in self.kinds if self.kinds[name] == kind] for kind in kinds},
            "ids": [name for name, reason in self.left_out.items() if reason == "id"],
            "left_out": self.left_out,
            "notes": self.notes,
        }
