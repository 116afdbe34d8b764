"""How one column of a frame becomes numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from timberguard.errors import InputError

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean"}
_DATE_KINDS = {"datetime64", "datetime", "date"}
_DURATION_KINDS = {"timedelta64", "timedelta"}
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")  # in nanoseconds, a difference could not reach 9999-12-31


@dataclass(frozen=True)
class Quantity:
    """A column of numbers, or of dates or durations in seconds."""

    kind: str

    def read(self, column: pd.Series) -> np.ndarray:
        try:
            if self.kind in _DATE_KINDS:
                column = (pd.to_datetime(column, utc=True) - _EPOCH).dt.total_seconds()
            elif self.kind in _DURATION_KINDS:
                column = pd.to_timedelta(column).dt.total_seconds()
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        except (ValueError, TypeError) as error:
            raise InputError(f"Column {column.name!r} held no text in training, but now: {error}") from error


@dataclass(frozen=True)
class Category:
    """A column of names, read as positions in `levels`: -1 if unseen, NaN if missing."""

    levels: tuple[str, ...]

    def read(self, column: pd.Series) -> np.ndarray:
        seen, names = _factorize(column)
        return np.append(pd.Index(self.levels, dtype=object).get_indexer(names), np.nan)[seen]


def learn_column(column: pd.Series) -> Quantity | Category:
    """The reading that suits a training column."""
    if types.is_complex_dtype(column):
        raise InputError(f"Complex data not supported (column {column.name!r}).")
    kind = types.infer_dtype(column)
    if kind in _NUMBER_KINDS | _DATE_KINDS | _DURATION_KINDS:
        return Quantity(kind)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return Category(tuple(names_of(column.dtype.categories).unique()))
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype.kind in "iuf":
        return Category(tuple(names_of(pd.Index(column.dropna().unique().tolist()).sort_values()).unique()))
    return Category(tuple(sorted(set(_factorize(column)[1]))))


def _factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        seen, values = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"Column {column.name!r} must hold one number or text per row: {error}") from error
    return seen, names_of(values)


def names_of(values: pd.Index) -> pd.Index:
    """Values as text, which sorts whatever their types. 1.0 is 1: a gap turns integers into floats."""
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return pd.Index([str(value) for value in whole], dtype=object)
