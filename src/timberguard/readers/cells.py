"""A file's cells before they have a meaning: named columns, less the lines that hold no data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.limits import check_limit, check_shape
from timberguard.readers.spelling import MISSING_AMONG_VALUES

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
    answers: Sequence[str] = ()
    """The columns that the file declares to be filled in by whoever gave the label."""
    annotators: Sequence[str] = ()
    """The file's columns of labels, if it has one per annotator. The rows here are then its votes."""
    sparse: Any = None
    """The features of a wide LIBSVM file, which are not among the columns."""
    first_feature: int = 1
    metadata: dict[bytes, bytes] | None = None
    """Parquet's own."""
    quoted: bool = True
    """Whether quotes enclose cells."""
    stamp: tuple[int, int] = (0, 0)
    """The file's size and time of change."""
    unlabelled: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    """The positions of the rows that have no label yet."""
    positions: pd.Index | None = None
    """If these are only some of the file's rows, their positions in it."""

    def where(self, row: Any) -> str:
        return f"row {row if self.positions is None else self.positions[row]} (line {self.lines[row]})"

    def labelled(self) -> Self:
        """The rows from which a table is read, so that the others sway no type and no spelling."""
        if not len(self.unlabelled):
            return self
        return self.take(np.delete(np.arange(len(self.lines)), self.unlabelled))

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            columns={name: taken(column, rows) for name, column in self.columns.items()},
            lines=self.lines[rows],
            sparse=None if self.sparse is None else self.sparse[rows],
            unlabelled=self.unlabelled[:0],
            positions=pd.Index(rows) if self.positions is None else self.positions[rows],
        )


def gather(
    names: Sequence[str] | None,
    arrays: Sequence[Any],
    lines: np.ndarray,
    notes: list[str],
    *,
    from_sheet: bool = False,
) -> Cells:
    """Name the columns. A sheet loses the rows that are empty, repeat the header or total the others."""
    check_shape(len(lines), len(arrays))
    cells = Cells({}, lines, notes, has_header=names is not None)
    header, repeats = {}, Counter[str]()
    for place, (text, array) in enumerate(zip(chain(names or [], repeat("")), arrays, strict=False), 1):
        name = stem = text.strip() or f"column_{place}"
        while name in header:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        cells.columns[name] = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
        header[name] = text.strip()
    cells.unnamed = [name for name in header if not header[name]]
    if from_sheet:
        _skip_rows_without_data(cells, header)
    if not (len(cells.lines) and cells.columns):
        raise InputError("The file has no rows of data.")
    for name, column in cells.columns.items():
        if column.type in (WRITTEN, pa.string()):
            sizes = np.asarray(pc.binary_length(column).fill_null(0))
            check_limit("bytes in a cell", sizes.max(), f"Column {name!r}, in {cells.where(sizes.argmax())},")
    return cells


def _skip_rows_without_data(cells: Cells, header: dict[str, str]) -> None:
    _skip(cells, "empty", (blank(column) for column in cells.columns.values()))
    _skip(cells, "repeated header", (_holds(column, header[name]) for name, column in cells.columns.items()))
    first = next((column for column in cells.columns.values() if not blank(column[-1:]).all()), None)
    if first is not None and _TOTAL.fullmatch(word := str(first[-1]).strip()):
        totals = _holds(first, word)  # A word that other rows have too is a value.
        _skip(cells, "totals", [totals & (totals.sum() == 1)])


def column_of(values: Sequence[Any]) -> pa.Array:
    """Cells that each have a type, as a column of that type if they share it, and otherwise as text."""
    texts = {value.strip().casefold() for value in values if isinstance(value, str)}
    types = set(map(type, values)) - {str}
    if types and texts <= MISSING_AMONG_VALUES and (types <= {int, float} or types == {bool}):
        with suppress(OverflowError, pa.ArrowInvalid):  # Whole numbers that are too long stay as written.
            typed = pa.array([None if isinstance(value, str) else value for value in values])
            with suppress(pa.ArrowInvalid):
                return typed if types == {bool} else typed.cast(pa.int64())  # a workbook stores 7 as 7.0
            return typed
    if not types and any(re.fullmatch(r"0\d++", text) for text in texts):  # stored as text to keep its zeros
        return pa.array([value or None for value in values], pa.string())
    return pa.array(list(map(text_of, values)), WRITTEN)


def text_of(value: Any) -> str:
    """A number as text that is read back the same, whatever the decimal mark of the text around it."""
    if not isinstance(value, float):
        return str(value)
    return f"{value}0" if re.search(r"^-?[1-9]\d{0,2}\.\d{3}$", str(value)) else str(value).removesuffix(".0")


def taken(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    if "_view" not in str(column.type):
        return column.take(rows)
    values = column.to_pylist()  # Arrow cannot take from a type that holds views.
    return pa.chunked_array([[values[row] for row in rows]], column.type)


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
