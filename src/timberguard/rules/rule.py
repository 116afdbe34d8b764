"""Readable rules: conditions in the user's own column names and values, which `DataFrame.eval` can run."""

import keyword
import math
import operator as operators
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy import sparse

from timberguard.encoding import as_rows, as_table
from timberguard.encoding.columns import Category, Quantity, learn_column

Operator = Literal["<=", ">", "==", "in", "not in", "missing", "present", "contains"]

_COMPARISONS = {"<=": operators.le, ">": operators.gt, "==": operators.eq}
_ROUND_SECONDS = (86_400, 3_600, 60, 1)


@dataclass(frozen=True)
class Condition:
    """A test of one column. A gap meets only "missing" and "not in"."""

    column: Hashable
    """The name in a frame, or the position in an array."""
    operator: Operator
    value: Any
    """In the user's terms: a number, a date, a duration, a tuple of categories or of words, or None."""
    text: str
    _position: int = field(repr=False, compare=False)
    _reading: Quantity | Category = field(repr=False, compare=False)
    _number: float = field(default=np.nan, repr=False, compare=False)

    @classmethod
    def of(cls, X: Any, position: int, operator: Operator, encoded: Any = None) -> Self:
        """The test of a column of X that is stated in `FeatureEncoder`'s numbers, as a search finds it.

        `encoded` is a threshold, a value, or for "in" and "not in" several category codes. A threshold
        becomes the roundest one that parts the rows of X in the same way.
        """
        X = as_rows(X)
        cells = _cells(X, position)
        name = _name(X, position)
        quoted, reading = _quoted(name), learn_column(cells)
        if operator in ("missing", "present"):
            test = "isna" if operator == "missing" else "notna"
            return cls(name, operator, None, f"{quoted}.{test}()", position, reading)
        numbers = reading.read(cells)
        if isinstance(reading, Category):
            compare = _COMPARISONS.get(operator)
            chosen = compare(numbers, encoded) if compare else np.isin(numbers, encoded)
            levels = tuple(reading.levels[code] for code in np.unique(numbers[chosen]).astype(int))
            values = tuple(cells[chosen].iloc[np.argsort(numbers[chosen])].drop_duplicates().tolist())
            operator = "not in" if operator == "not in" else "in"
            text = _membership(quoted, cells[chosen], values, operator)
            return cls(name, operator, values, text, position, Category(levels))
        bounds = (encoded, encoded) if operator == "==" else _gap_around(numbers, encoded)
        value, number, text = _comparison(quoted, cells, reading.kind, operator, *bounds)
        if getattr(cells.dtype, "na_value", None) is pd.NA:  # Or a gap would give NA, not False.
            text += f" and {quoted}.notna()"
        return cls(name, operator, value, text, position, reading, number)

    @classmethod
    def of_words(cls, X: Any, position: int, words: tuple[str, ...]) -> Self:
        """The test that a column of text holds any of these words, in any case."""
        X = _in_columns(X)
        name = _name(X, position)
        text = f"{_quoted(name)}.str.contains(r'{_any_of(words)}', case=False, na=False)"
        return cls(name, "contains", words, text, position, Category(words))

    def mask(self, X: Any) -> NDArray[np.bool_]:
        """Which rows meet it. A frame's column is found by name, an array's by position."""
        X = _in_columns(X)
        names = X.columns.tolist() if isinstance(X, pd.DataFrame) else []
        cells = _cells(X, names.index(self.column) if names.count(self.column) == 1 else self._position)
        if self.operator in ("missing", "present"):
            return cells.isna().to_numpy() == (self.operator == "missing")
        if self.operator == "contains":
            return cells.astype("str").str.contains(_any_of(self.value), case=False, na=False).to_numpy()
        if self.operator in ("in", "not in"):
            return (self._reading.read(cells) >= 0) == (self.operator == "in")
        return _COMPARISONS[self.operator](self._reading.read(cells), self._number)


@dataclass(frozen=True)
class Rule:
    """The rows that meet all of some conditions. `str(rule)` is an expression for `DataFrame.eval`.

    Columns of an array appear as `0`, `1`, ..., which `pd.DataFrame(X).eval` understands. The few names
    that pandas cannot quote, such as one with a line break, appear as `@X["name"]`. Free text is a column
    with the name of its Series, or else `text`.
    """

    conditions: tuple[Condition, ...]

    def mask(self, X: Any) -> NDArray[np.bool_]:
        met = np.ones(as_rows(X).shape[0], dtype=bool)
        for condition in self.conditions:
            met &= condition.mask(X)
        return met

    def __str__(self) -> str:
        return " and ".join(condition.text for condition in self.conditions) or "True"


def _in_columns(X: Any) -> Any:
    rows = as_rows(X)
    return as_table(rows) if rows.ndim == 1 else rows


def _name(X: Any, position: int) -> Hashable:
    return X.columns[position] if isinstance(X, pd.DataFrame) else position


def _any_of(words: tuple[str, ...]) -> str:
    """A pattern for whole words. Arrow knows a word's boundary only in ASCII, and some scripts mark none."""
    if all(word.isascii() for word in words):
        return rf"\b(?:{'|'.join(words)})\b"
    return "|".join(rf"\b{word}\b" if word.isascii() else word for word in words)


def _cells(X: Any, position: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    return pd.Series(X[:, [position]].toarray()[:, 0] if sparse.issparse(X) else X[:, position])


def _quoted(name: Hashable) -> str:
    text = str(name)
    # Python folds an identifier such as "µg" into another, and pandas reads "inf" as a number.
    misread = text in ("inf", "Inf") or (text.isidentifier() and not unicodedata.is_normalized("NFKC", text))
    if misread or not text.replace("\xa0", " ").isprintable():
        return f"@X[{_literal(name)}]"
    is_plain = text.isidentifier() and not keyword.iskeyword(text)
    return text if is_plain else "`" + text.replace("`", "``") + "`"


def _literal(value: Any) -> str:
    """The parser of `eval` looks for backticks before it looks for quotes."""
    return repr(value.item() if isinstance(value, np.generic) else value).replace("`", r"\x60")


def _membership(quoted: str, cells: pd.Series, values: tuple[Any, ...], operator: str) -> str:
    if not all(isinstance(value, str | int | float | np.number) for value in values):
        quoted, values = f"{quoted}.astype('str')", tuple(cells.astype("str").unique())
    if len(values) == 1 and getattr(cells.dtype, "na_value", None) is not pd.NA:
        return f"{quoted} {'==' if operator == 'in' else '!='} {_literal(values[0])}"
    return f"{quoted} {operator} [{', '.join(map(_literal, values))}]"


def _gap_around(numbers: np.ndarray, threshold: float) -> tuple[float, float]:
    """The nearest values at or below a threshold, and above it."""
    below, above = numbers[numbers <= threshold], numbers[numbers > threshold]
    return below.max() if len(below) else threshold, above.min() if len(above) else threshold


def _comparison(
    quoted: str, cells: pd.Series, kind: str, operator: str, low: float, high: float
) -> tuple[Any, float, str]:
    """The roundest value from `low` up to but without `high`: as the user's, as a number, and tested."""
    low, high = float(low), float(high)
    if kind.startswith(("date", "timedelta")):
        rounded = (math.ceil(low / unit) * unit for unit in _ROUND_SECONDS)
        seconds = next((s for s in rounded if s == low or s < high), (low + high) / 2)
        return _time_comparison(quoted, cells, kind, operator, seconds)
    # pandas compares a column of narrow floats in their own precision.
    narrow = getattr(cells.dtype, "numpy_dtype", cells.dtype)
    stored = narrow.type if narrow in (np.float16, np.float32) else float
    fitting = (value for value in _roundings(low, high) if stored(value) == low or low < stored(value) < high)
    value: float = next(fitting, low)
    number = float(stored(value))
    if kind == "boolean" and operator == "==":
        value = bool(value)
    elif value.is_integer() and abs(value) < 2**53:
        value = int(value)
    subject = f"{quoted}.astype('float')" if kind == "decimal" else quoted
    return value, number, f"{subject} {operator} {value!r}"


def _roundings(low: float, high: float) -> Iterator[float]:
    """Ever longer decimals near `low`, and near the middle of the gap."""
    yield 0.0
    for digits in range(1, 17):
        for value in low, (low + high) / 2:
            yield float(f"{value:.{digits}g}")


def _time_comparison(
    quoted: str, cells: pd.Series, kind: str, operator: str, seconds: float
) -> tuple[Any, float, str]:
    value: Any = pd.Timedelta(microseconds=round(seconds * 1e6))
    if kind.startswith("timedelta"):
        is_native, dtype = types.is_timedelta64_dtype(cells), "timedelta64[us]"
    else:
        zone = getattr(cells.dropna().iloc[0], "tzinfo", None)
        value = (pd.Timestamp(0, tz="UTC").as_unit("us") + value).tz_convert(zone)
        is_native = types.is_datetime64_any_dtype(cells) and kind != "date"
        dtype = "datetime64[us]" if zone is None else "datetime64[us, UTC]"
    subject = quoted if is_native else f"{quoted}.astype({dtype!r})"
    shown = repr(str(value).removesuffix(" 00:00:00"))
    if operator == "==":  # `eval` reads text as a date only beside < and >.
        return value, seconds, f"{subject}.between({shown}, {shown})"
    return value, seconds, f"{subject} {operator} {shown}"
