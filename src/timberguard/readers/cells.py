"""A file's cells before they have a meaning: named columns, less the lines that hold no data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.limits import check_shape

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum|summe|gesamt|totaal|totale):?\s*", re.IGNORECASE)


@dataclass
class Cells:
    columns: dict[str, pa.Array]
    """Text as written, or values of the type that the format gave them."""
    lines: np.ndarray
    """The line on which each row starts, from 1."""
    notes: list[str]
    has_header: bool = True
    unnamed: frozenset[str] = frozenset()


def gather(
    names: Sequence[str] | None, arrays: Sequence[pa.Array], lines: np.ndarray, notes: list[str]
) -> Cells:
    """Name the columns, and remove the rows that are empty, repeat the header or total the others."""
    check_shape(len(arrays[0]) if arrays else 0, len(arrays))
    written = [name.strip() for name, _ in zip_longest(names or [], arrays, fillvalue="")]
    columns = dict(zip(_distinct(written), map(flat, arrays), strict=False))
    unnamed = [name for name, text in zip(columns, written, strict=False) if not text]
    for name in unnamed:
        if blank(columns[name]).all():
            del columns[name]
    for what, find_rows in [("empty", _empty), ("repeated header", _repeated_header), ("totals", _totals)]:
        if columns and (rows := find_rows(columns)).any():
            columns = {name: column.filter(~rows) for name, column in columns.items()}
            lines = lines[~rows]
            notes.append(f"Skipped {rows.sum():,} {what} row(s).")
    if not any(map(len, columns.values())):
        raise InputError("The file has no rows of data.")
    return Cells(columns, lines, notes, names is not None, frozenset(unnamed if names else ()))


def is_text(column: pa.Array) -> bool:
    return pa.types.is_large_string(column.type)


def as_text(column: pa.Array) -> pa.Array:
    return column.cast(pa.large_string())


def refuse_nested(name: str, column: pa.Array) -> None:
    if pa.types.is_nested(column.type):
        raise InputError(f"Column {name!r} holds {column.type} values. Leave it out with --drop.")


def blank(column: pa.Array) -> np.ndarray:
    """Which cells hold nothing."""
    if is_text(column):
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))
    return np.asarray(column.is_null(nan_is_null=True))


def flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if column.type in (pa.string(), pa.string_view(), pa.null()):
        column = as_text(column)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _distinct(names: Sequence[str]) -> list[str]:
    names = [name or f"column_{place}" for place, name in enumerate(names, 1)]
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _empty(columns: dict[str, pa.Array]) -> np.ndarray:
    rows = np.array(True)
    for column in columns.values():
        if not (rows := rows & blank(column)).any():
            break
    return rows


def _repeated_header(columns: dict[str, pa.Array]) -> np.ndarray:
    rows = np.array(True)
    for name, column in columns.items():
        same = is_text(column) and np.asarray(
            pc.equal(pc.utf8_trim_whitespace(column), name).fill_null(False)
        )
        if not (rows := rows & same).any():
            break
    return rows


def _totals(columns: dict[str, pa.Array]) -> np.ndarray:
    """The last row, if it is called a total and one of its numbers is the sum of those above."""
    rows = np.zeros(len(next(iter(columns.values()))), dtype=bool)
    if len(rows) > 2 and any(_TOTAL.fullmatch(str(column[-1])) for column in columns.values()):
        for column in columns.values():
            numbers = pd.to_numeric(pd.Series(column.to_pylist(), dtype="str"), errors="coerce")
            rows[-1] |= numbers.iloc[-1] != 0 and np.isclose(numbers.iloc[:-1].sum(), numbers.iloc[-1])
    return rows
