"""What the reporters reveal of the other columns: which describe a reporter, and which name the item.

Rows are *votes* if several reporters label each item, and each does so once.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from timberguard.data.guessing import names
from timberguard.data.hashing import row_hashes

Name = TypeVar("Name", bound=Hashable)
Codes = NDArray[np.intp]
"""For each row, the number of its value among the distinct ones."""

_FEWEST_ITEMS = 20
_NEARLY_ALL = 0.9
_FIRST_ROWS = 100


def names_reporters(column: pd.Series) -> bool:
    if not names.is_named(column.name, names.REPORTER) or types.is_bool_dtype(column):
        return False
    has_fractions = types.is_float_dtype(column) and (column % 1 > 0).any()
    return column.nunique() > 1 and not has_fractions


def names_items(column: pd.Series) -> bool:
    """A `question` may be the question's own words, and not its number."""
    if not names.is_named(column.name, names.ITEM):
        return False
    return not column.head(_FIRST_ROWS).astype("str").str.contains(r"\S \S+ \S").any()


def annotator_columns(columns: Iterable[Name], read: Callable[[Name], pd.Series]) -> list[Name]:
    """The columns that each hold one annotator's labels: named so, and with values in common."""
    others = names.REPORTER, names.LABELLING
    named = [
        name
        for name in columns
        if names.is_named(name, names.ANNOTATOR) and not any(names.is_named(name, other) for other in others)
    ]
    # As text, since a gap turns whole numbers into floats.
    values = {
        name: set(read(name).dropna().astype("str").str.lower().str.removesuffix(".0")) - {""}
        for name in named
    }
    holders = Counter(value for held in values.values() for value in held)
    shared = {value for value, count in holders.items() if count > 1}
    alike = [name for name in named if 0 < len(values[name]) <= 2 * len(values[name] & shared)]
    if len(alike) < 2:
        return []
    # Beside them, a numbered one counts whatever it holds: its labels may just be very different.
    return [name for name in named if name in alike or any(map(str.isdigit, str(name)))]


class ReportedRows:
    """The rows that name their reporter, with each column as codes."""

    def __init__(self, X: pd.DataFrame, reporters: NDArray[Any]) -> None:
        is_named = pd.notna(reporters)
        self._who = _codes(reporters[is_named])
        self._columns = {name: _codes(column[is_named]) for name, column in X.items()}

    def of_the_reporter(self) -> list[Hashable]:
        """The columns that are the same on all of a reporter's rows, such as their city.

        Such a column may also be a feature by which cases are dealt out. So it counts only if it singles
        reporters out, or if it is all that sets the votes for an item apart.
        """
        if not _repeats(self._who):
            return []
        fixed = [name for name, codes in self._columns.items() if codes.any() and _follows(codes, self._who)]
        others = {name: codes for name, codes in self._columns.items() if name not in fixed}
        if fixed and others and self._are_votes(_distinct_rows(others)):
            return fixed
        return [name for name in fixed if _count(self._columns[name]) > _count(self._who) / 2]

    def item_column(self, without: list[Hashable]) -> Hashable | None:
        """The column that names the item of each vote, unless equal features show it anyway.

        Most other columns must follow from it; half are enough if it is named like an item.
        """
        columns = {name: codes for name, codes in self._columns.items() if name not in without}
        for name in sorted(columns, key=lambda name: _item_preference(name, columns[name])):
            if not self._are_votes(columns[name]):
                continue
            others = [codes for other, codes in columns.items() if other != name and codes.any()]
            following = sum(_follows(codes, columns[name]) for codes in others)
            if names.is_named(name, names.ITEM) and following >= len(others) / 2:
                return name
            if names.is_named(name, names.ID) and not others:
                return name
            if following > len(others) / 2:
                return None if following == len(others) else name
        return None

    def _are_votes(self, items: Codes) -> bool:
        if _count(items) < _FEWEST_ITEMS or not _repeats(items):
            return False
        pairs = pd.unique(items * _count(self._who) + self._who)
        return len(pairs) >= _NEARLY_ALL * len(items)


def _item_preference(name: Hashable, codes: Codes) -> tuple[bool, int, str]:
    return not names.is_named(name, names.ITEM), -_count(codes), str(name)


def _codes(values: Any) -> Codes:
    """By hash, which also takes cells that pandas cannot compare."""
    return pd.factorize(row_hashes(values))[0]


def _distinct_rows(columns: Mapping[Hashable, Codes]) -> Codes:
    return _codes(np.column_stack(list(columns.values())))


def _count(codes: Codes) -> int:
    return int(codes.max(initial=-1)) + 1


def _repeats(codes: Codes) -> bool:
    """Whether most rows share their value with another."""
    return bool(len(codes) and np.mean(np.bincount(codes)[codes] > 1) > 0.5)


def _follows(codes: Codes, key: Codes) -> bool:
    """Whether rows with one key always have one value."""
    value_of_key = np.empty(_count(key), np.intp)
    value_of_key[key] = codes
    return np.array_equal(value_of_key[key], codes)
