"""Every row that a guard was ever given. A row's *position* is its place in the order of arrival."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.data.dataset import Guesses
from timberguard.guarding.state.files import Files
from timberguard.guarding.state.layout import Layout

Positions = NDArray[np.intp]
ENTRY_TYPES = {
    "position": np.int64,
    "key": np.int64,
    "content": np.int64,
    "reporter": np.int64,
    "code": np.int16,
    "batch": np.int32,
    "is_revision": np.bool_,
}
NOBODY = 0
"""The hash of a reporter who is not known."""


class Ledger:
    """Only a few numbers for each row are in memory. The rows themselves are read when they are needed.

    Attributes
    ----------
    key, content, reporter : hashes of each row's id, features and reporter
    code : its label's place among the guard's classes
    batch : when it came. The history is batch 0.
    is_revision : an earlier row has its key, with another label or other features
    """

    def __init__(self, files: Files, parts: Sequence[str], layout: Layout) -> None:
        self._files, self._parts, self.layout = files, parts, layout
        tables = [files.read(part, list(ENTRY_TYPES)) for part in parts]
        self._starts = np.cumsum([0, *map(len, tables)])

        def column(name: str) -> np.ndarray:
            chunks = [chunk for table in tables for chunk in table[name].chunks]
            return pa.chunked_array(chunks, pa.from_numpy_dtype(ENTRY_TYPES[name])).to_numpy()

        # A row is stored again when it gains a column, and its last line counts.
        positions = column("position")
        self._line = np.zeros(positions.max(initial=-1) + 1, np.intp)
        np.maximum.at(self._line, positions, np.arange(len(positions)))
        lines = slice(None) if len(self._line) == len(positions) else self._line
        self.key, self.content, self.reporter, self.code, self.batch, self.is_revision = (
            column(name)[lines] for name in list(ENTRY_TYPES)[1:]
        )

    def __len__(self) -> int:
        return len(self.key)

    def latest(self, keys: NDArray[np.int64]) -> Positions:
        """The last position that has each of these distinct keys, or -1."""
        places, found = pd.Index(keys).get_indexer(pd.Index(self.key)), np.full(len(keys), -1)
        np.maximum.at(found, places[places >= 0], np.flatnonzero(places >= 0))
        return found

    def first_of_each_class(self) -> Positions:
        return pd.Series(self.code).drop_duplicates().index.to_numpy()

    def superseded(self, held: Positions) -> Positions:
        """The rows that have a later revision which is not held."""
        rows = np.flatnonzero(among(self.key, self.key[self.is_revision]))
        accepted = pd.Series(np.where(np.isin(rows, held), -1, rows))
        return rows[rows < accepted.groupby(self.key[rows]).transform("max").to_numpy()]

    def read(self, positions: Positions) -> Dataset:
        """These rows, in this order."""
        by_part: dict[str, list[pa.Table]] = {}
        for part, chunk in self.chunks(positions):
            by_part.setdefault(part, []).append(chunk.drop_columns(list(ENTRY_TYPES)))
        order = np.argsort(np.argsort(self._line[positions]))
        data = self.layout.from_arrow(list(map(pa.concat_tables, by_part.values())), order)
        return replace(data, guesses=Guesses(left_out=dict.fromkeys(self.layout.left_out, "")))

    def chunks(self, positions: Positions, suffix: str = "") -> Iterator[tuple[str, pa.Table]]:
        """These distinct rows as they are stored, with the name of their part. `suffix` reads its twin."""
        lines = np.sort(self._line[positions])
        by_part = np.split(lines, lines.searchsorted(self._starts[1:-1]))
        for part, start, own in zip(self._parts, self._starts, by_part, strict=False):
            if len(own):
                yield from ((part, chunk) for chunk in self._files.chunks(part + suffix, own - start))

    def schemas(self, suffix: str) -> list[pa.Schema]:
        return [self._files.schema(part + suffix) for part in self._parts]

    def in_stored_order(self, positions: Positions) -> Positions:
        return positions[np.argsort(self._line[positions])]


def among(hashes: NDArray[np.int64], wanted: NDArray[np.int64] | list[int]) -> NDArray[np.bool_]:
    """`np.isin`, which would sort the ledger."""
    return pd.Index(hashes, copy=False).isin(np.asarray(wanted, np.int64))
