"""A file's cells before they have a meaning: named columns, less the lines that hold no data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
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
    written = [name.strip() for name, _ in zip_longest(names or [], arrays, fillvalue="")]
    chunked = (pa.chunked_array([array] if isinstance(array, pa.Array) else array) for array in arrays)
    columns = dict(zip(_distinct(written), chunked, strict=False))
    cells = Cells(columns, lines, notes, names is not None)
    cells.unnamed = [name for name, text in zip(columns, written, strict=False) if not text]
    _skip(cells, "empty", lambda name, column: blank(column))
    header = dict(zip(columns, written, strict=False))
    _skip(cells, "repeated header", lambda name, column: _holds(column, header[name]))
    if _ends_in_total(cells):
        _skip(cells, "totals", lambda name, column: cells.lines == cells.lines[-1])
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


def _distinct(names: Sequence[str]) -> list[str]:
    names = [name or f"column_{place}" for place, name in enumerate(names, 1)]
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _skip(cells: Cells, what: str, fits: Callable[[str, pa.ChunkedArray], np.ndarray]) -> None:
    """Remove the rows in which every cell fits."""
    rows = np.ones(len(cells.lines), dtype=bool)
    for name, column in cells.columns.items():
        if not (rows := rows & fits(name, column)).any():
            return
    cells.columns = {name: column.filter(~rows) for name, column in cells.columns.items()}
    cells.lines = cells.lines[~rows]
    cells.notes.append(f"Skipped {rows.sum():,} {what} row(s).")


def _ends_in_total(cells: Cells) -> bool:
    """Whether the last row alone starts with a word for a total."""
    first = next((column for column in cells.columns.values() if not blank(column[-1:]).all()), None)
    word = "" if first is None else str(first[-1]).strip()
    return bool(_TOTAL.fullmatch(word)) and _holds(first, word).sum() == 1
