"""Rows put together from the values of other rows. Values are copied, so the new rows are valid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.encoding import take_rows

Edits = Mapping[int, np.ndarray]
"""For each edited column's position, the row that donates its value to each edited row."""


def column_names(X: Any) -> list[Any]:
    """A frame's column names, or an array's positions. Documents have none."""
    return [] if X.ndim == 1 else list(getattr(X, "columns", range(X.shape[1])))


def value_at(X: Any, row: int, column: int) -> Any:
    value = X.iat[row, column] if isinstance(X, pd.DataFrame) else X[row, column]
    return value.item() if isinstance(value, np.number | np.bool_) else value


def edited(rows: Any, edits: Edits, donors: Any) -> Any:
    """These rows, with the values of the edited columns taken from the table `donors`."""
    if not edits:
        return rows
    if sparse.issparse(rows):
        columns = np.fromiter(edits, dtype=np.intp)
        values = [donors[givers][:, [column]] for column, givers in edits.items()]
        order = np.arange(rows.shape[1])
        order[columns] = rows.shape[1] + np.arange(len(columns))
        return sparse.hstack([rows, *values], format="csr")[:, order]
    if isinstance(rows, pd.DataFrame):
        rows = rows.copy(deep=False)
        for column, givers in edits.items():
            rows.isetitem(column, pd.DataFrame(donors).iloc[givers, column].set_axis(rows.index))
        return rows
    donors = np.asarray(donors)
    rows = rows.astype(np.result_type(rows, donors))
    for column, givers in edits.items():
        rows[:, column] = donors[givers, column]
    return rows


def copies(X: Any, rows: np.ndarray, edits: Edits) -> Any:
    """Edited copies of these rows of X."""
    return edited(take_rows(X, rows), edits, X)


def with_trigger(rows: Any, trigger_donors: Mapping[int, int], X: Any) -> Any:
    """A copy of `rows` in which each column of a trigger holds the value of its donor, a row of X."""
    donors = take_rows(X, list(trigger_donors.values()))
    edits = {column: np.full(rows.shape[0], at) for at, column in enumerate(trigger_donors)}
    return edited(rows, edits, donors)


def stacked(X: Any, below: Any) -> Any:
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.concat([X, below])
    return sparse.vstack([X, below], format="csr") if sparse.issparse(X) else np.vstack([X, below])


def longer_index(index: pd.Index, copied: np.ndarray) -> pd.Index:
    """Whole numbers count on. Under any other index, a copy keeps the name of its row."""
    if index.dtype.kind not in "iu":
        return index.append(index[copied])
    return index.append(pd.RangeIndex(index.max() + 1, index.max() + 1 + len(copied), name=index.name))
