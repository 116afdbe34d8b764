"""The containers that users' rows arrive in."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse

from timberguard.encoding.memory import dense
from timberguard.errors import InputError

# Another library's frame is held in pandas. These attributes follow it through any choice of rows or columns.
_LIBRARY, _SCHEMA = "timberguard.library", "timberguard.schema"
# NumPy has one kind of gap, so the last bit of a NaN says that it was a NaN and no null, much as in R.
_NAN_MARK = 1
_EXACT_IN_FLOATS = 2**53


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
    """A pandas frame as that library's. If `as_rows` made it, it gets back its types and its NaNs."""
    stored = bytes.fromhex(frame.attrs.get(_SCHEMA, ""))
    types = {field.name: field.type for field in pa.ipc.read_schema(pa.py_buffer(stored))} if stored else {}
    table = pa.table({str(name): _in_arrow(column, types.get(str(name))) for name, column in frame.items()})
    # An Enum's values are the column's own, since a certified model narrows them to each member's rows.
    enums = [
        nw.col(str(name)).cast(nw.Enum(dtype.categories.tolist()))
        for name, dtype in frame.dtypes.items()
        if library == "polars" and str(name) in types and getattr(dtype, "ordered", False)
    ]
    return nw.from_arrow(table, backend=library).with_columns(enums).to_native()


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
    if isinstance(converted, pd.Series):
        return converted
    table = foreign.to_arrow()
    for name in set(table.column_names) & set(converted.columns):  # An Arrow table may hold a pandas index.
        if (values := _without_loss(table[name], converted[name])) is not None:
            converted[name] = values
    # As text, because pandas copies and compares the attributes at every step.
    schema = table.schema.remove_metadata().serialize().to_pybytes().hex()
    converted.attrs |= {_LIBRARY: foreign.implementation.value, _SCHEMA: schema}
    return converted


def _without_loss(original: pa.ChunkedArray, converted: pd.Series) -> Any:
    """Other values for a column of which pandas' floats have lost something, else None."""
    if pa.types.is_floating(original.type) and converted.isna().sum() > original.null_count:
        numbers = original.to_numpy().copy()
        _bits(numbers)[np.isnan(numbers) & original.is_valid().to_numpy()] |= _NAN_MARK
        return numbers
    is_widened = pa.types.is_integer(original.type) and original.null_count
    if is_widened and converted.abs().max() >= _EXACT_IN_FLOATS:
        return pd.arrays.ArrowExtensionArray(original)
    return None


def _in_arrow(column: pd.Series, kind: pa.DataType | None) -> Any:
    if kind is None:
        return pa.array(column)
    if pa.types.is_floating(kind):
        numbers = column.to_numpy()
        return pa.array(numbers, kind, mask=np.isnan(numbers) & (_bits(numbers) & _NAN_MARK == 0))
    return pa.array(column).cast(kind)


def _bits(numbers: np.ndarray) -> np.ndarray:
    return numbers.view(f"u{numbers.itemsize}")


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
