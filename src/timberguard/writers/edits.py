"""What a repair changes in a file."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from timberguard.errors import InputError
from timberguard.readers import Table


class Edits(NamedTuple):
    """Rows go by their position in the whole file's data."""

    relabelled: np.ndarray
    donors: np.ndarray
    """For each relabelled row, one whose label it copies, with the file's own type and spelling."""
    dropped: np.ndarray

    @classmethod
    def of(cls, table: Table, labels: ArrayLike, keep: ArrayLike | None) -> Self:
        rows, new = table.y.index.to_numpy(), np.asarray(labels)
        stays = np.ones(len(table), bool) if keep is None else np.asarray(keep, bool)
        if len(new) != len(table) or len(stays) != len(table):
            raise InputError(f"The table has {len(table):,} rows. Give a label for each.")
        changed = stays & (new != table.y.to_numpy())
        texts = table.original[table.label].astype("str")
        cells = pd.DataFrame({"class": table.y, "text": texts, "row": rows})
        spellings = cells.groupby(["class", "text"])["row"].agg(["first", "size"])
        usual = spellings.sort_values("size", kind="stable").groupby("class")["first"].last()
        donors = usual.reindex(new[changed])
        if donors.hasnans:
            raise InputError(f"The table has no class {donors.index[donors.isna()][0]!r}.")
        dropped = np.setdiff1d(
            np.arange(len(table.cells.lines)), np.append(rows[stays], table.cells.unlabelled)
        )
        return cls(rows[changed], donors.to_numpy(np.intp), dropped)

    def applied_to(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that stay, and for each the row from which it takes its label."""
        sources = np.arange(n_rows)
        sources[self.relabelled] = self.donors
        return np.delete(np.arange(n_rows), self.dropped), np.delete(sources, self.dropped)
