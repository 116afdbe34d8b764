"""The containers that users' rows arrive in."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from timberguard.encoding.memory import dense
from timberguard.errors import InputError

_LIBRARY = "timberguard.library"


def as_rows(X: Any) -> Any:
    """X as a model takes it: a pandas frame, a 2-D array, a CSR matrix, or a Series of documents.

    A document is a text or a dict. The result is never empty, and is not a copy unless it must be.
    """
    rows = X.tocsr() if sparse.issparse(X) else _in_pandas(X)
    if not (sparse.issparse(rows) or isinstance(rows, pd.DataFrame)):
        if _holds_documents(rows):
            return rows if isinstance(rows, pd.Series) else pd.Series(rows, dtype=object)
        rows = _as_array(rows)
    if rows.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but has shape {rows.shape}. "
            "Reshape your data, with X.reshape(-1, 1) if it is a single feature."
        )
    for size, kind in zip(rows.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(f"X has 0 {kind}(s) (shape={rows.shape}) while a minimum of 1 is required.")
    return rows


def as_table(X: Any) -> pd.DataFrame | np.ndarray:
    """X as a frame or a dense 2-D array. Documents become one column of text."""
    rows = as_rows(X)
    if isinstance(rows, pd.Series):
        return rows.map(str, na_action="ignore").to_frame("text" if rows.name is None else rows.name)
    return dense(rows)


def with_columns(rows: Any, names: list[Any] | None) -> Any:
    """A frame with the training columns, in their order. Rows without names go by position."""
    if names is None or not isinstance(rows, pd.DataFrame) or rows.columns.tolist() == names:
        return rows
    if absent := [name for name in names if name not in rows.columns]:
        raise InputError(f"X lacks the column {absent[0]!r}, which the training rows had.")
    return rows[names]


def library_of(rows: Any) -> str | None:
    """The library, such as Polars, from whose frame `as_rows` made these rows or their whole."""
    return rows.attrs.get(_LIBRARY) if isinstance(rows, pd.DataFrame) else None


def in_library(frame: pd.DataFrame, library: Any) -> Any:
    """A pandas frame as that library's."""
    return nw.from_arrow(nw.from_native(frame.reset_index(drop=True)).to_arrow(), backend=library).to_native()


def take_rows(X: Any, positions: ArrayLike) -> Any:
    """The rows of X at these positions (or under this mask), in X's own kind of container."""
    rows = np.asarray(positions)
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(X, pd.Index | pd.api.extensions.ExtensionArray):
        return X[rows]
    foreign = _foreign(X)
    return np.asarray(X)[rows] if foreign is None else foreign[rows].to_native()


def _foreign(X: Any) -> Any:
    """narwhals' view of a frame or series that is not pandas', else None."""
    if isinstance(X, np.ndarray | pd.DataFrame | pd.Series | list | tuple):
        return None
    wrapped = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    return None if wrapped is X else wrapped


def _in_pandas(X: Any) -> Any:
    foreign = _foreign(X)
    if foreign is None:
        return X
    converted = foreign.to_pandas()
    converted.attrs[_LIBRARY] = foreign.implementation.value
    return converted


def _holds_documents(X: Any) -> bool:
    if not (isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1):
        return False
    present = (each for each in X if not (np.ndim(each) == 0 and pd.isna(each)))
    return isinstance(next(present, None), str | Mapping)


def _as_array(X: Any) -> np.ndarray:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X must all have the same length.") from error
    # NumPy turns the numbers in a mixed list into text; objects keep their types.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
