"""Column types that follow from one member's rows alone.

A frame's types belong to all its rows. One new category renumbers the others, and one word in a column of
numbers turns it into text: either would let one reporter change every member.
"""

from typing import Any, Self

import pandas as pd
from pandas.api.types import infer_dtype, is_object_dtype

_NUMBERS = {"integer", "floating", "mixed-integer-float", "boolean"}


class OwnTypes:
    """Gives any frame the categories that these rows hold, and reads their numbers as numbers."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._types = {
            position: dtype
            for position, (_, column) in enumerate(rows.items())
            if (dtype := _own_type(column)) is not None
        }
        self._next: Any = None

    def followed_by(self, encoder: Any) -> Self:
        self._next = encoder
        return self

    def transform(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            X = X.copy(deep=False)
            for position, dtype in self._types.items():
                X.isetitem(position, _cast(X.iloc[:, position], dtype))
        return X if self._next is None else self._next.transform(X)


def _own_type(column: pd.Series) -> Any:
    """None where the column's type says nothing of other rows."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.dtype.ordered:
            return column.cat.remove_unused_categories().dtype
        return pd.Categorical(column.dropna().unique().tolist()).dtype
    if is_object_dtype(column) and column.notna().any() and infer_dtype(column) in _NUMBERS:
        return float
    return None


def _cast(column: pd.Series, dtype: Any) -> Any:
    """A value that the type lacks becomes a missing one."""
    if dtype is float:
        return pd.to_numeric(column, errors="coerce").astype(float).array
    return pd.Categorical.from_codes(dtype.categories.get_indexer(column.astype(object)), dtype=dtype)
