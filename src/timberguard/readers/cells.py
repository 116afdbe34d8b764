"""A file's cells before they have a meaning: named columns, less the lines that hold no data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.limits import check_limit, check_shape

WRITTEN = pa.large_string()
"""The type of text that may mean anything. A format that declares its types gives any other."""
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


@dataclass
class Cells:
    columns: dict[str, pa.ChunkedArray]
    """Every column of the file, in its order."""
    lines: np.ndarray
    """The line on which each row starts, from 1."""
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    unnamed: Sequence[str] = ()
    index: Sequence[str] = ()
    """The columns that the file declares to be names of rows."""
    sparse: Any = None
    """The features of a wide LIBSVM file, which are not among the columns."""
    first_feature: int = 1
    quoted: bool = True
    """Whether quotes enclose cells."""
    stamp: tuple[int, int] = (0, 0)
    """The file's size and time of change."""

    def where(self, row: Any) -> str:
        return f"row {row} (line {self.lines[row]})"


def gather(names: Sequence[str] | None, arrays: Sequence[Any], lines: np.ndarray, notes: list[str]) -> Cells:
    """Name the columns, and remove the rows that are empty, repeat the header or total the others."""
    check_shape(len(lines), len(arrays))
    cells, header, repeats = Cells({}, lines, notes, names is not None), {}, Counter[str]()
    for place, (text, array) in enumerate(zip(chain(names or [], repeat("")), arrays, strict=False), 1):
        name = stem = text.strip() or f"column_{place}"
        while name in header:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        cells.columns[name], header[name] = pa.chunked_array(array), text.strip()
    cells.unnamed = [name for name in header if not header[name]]
    _skip(cells, "empty", (blank(column) for column in cells.columns.values()))
    _skip(cells, "repeated header", (_holds(column, header[name]) for name, column in cells.columns.items()))
    first = next((column for column in cells.columns.values() if not blank(column[-1:]).all()), None)
    if first is not None and _TOTAL.fullmatch(word := str(first[-1]).strip()):
        totals = _holds(first, word)  # A word that other rows have too is a value.
        _skip(cells, "totals", [totals & (totals.sum() == 1)])
    if not len(cells.lines):
        raise InputError("The file has no rows of data.")
    for name, column in cells.columns.items():
        if column.type in (WRITTEN, pa.string()):
            sizes = np.asarray(pc.binary_length(column).fill_null(0))
            check_limit("bytes in a cell", sizes.max(), f"Column {name!r}, in {cells.where(sizes.argmax())},")
    return cells


def blank(column: pa.ChunkedArray) -> np.ndarray:
    """Which cells hold nothing."""
    return _holds(column, "") | np.asarray(column.is_null(nan_is_null=True))


def _holds(column: pa.ChunkedArray, text: str) -> np.ndarray:
    if column.type not in (WRITTEN, pa.string()):
        return np.zeros(len(column), dtype=bool)
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), text).fill_null(False))


def _skip(cells: Cells, what: str, masks: Iterable[np.ndarray]) -> None:
    """Remove the rows that are in every mask."""
    rows = np.ones(len(cells.lines), dtype=bool)
    for mask in masks:
        if not (rows := rows & mask).any():
            return
    cells.columns = {name: column.filter(~rows) for name, column in cells.columns.items()}
    cells.lines = cells.lines[~rows]
    cells.notes.append(f"Skipped {rows.sum():,} {what} row(s).")
