"""The containers that users' rows arrive in."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from timberguard.errors import InputError


def as_table(X: Any) -> pd.DataFrame | np.ndarray:
    """X as a frame if it is one, else as a 2-D array; never empty, and not copied unless it must be."""
    table = X if isinstance(X, pd.DataFrame) else _as_array(X)
    if table.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but has shape {table.shape}. "
            "Reshape your data, with X.reshape(-1, 1) if it is a single feature."
        )
    for size, kind in zip(table.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(f"X has 0 {kind}(s) (shape={table.shape}) while a minimum of 1 is required.")
    return table


def as_rows(X: Any) -> Any:
    """X as a model takes it: a table as `as_table` gives it, but a sparse matrix stays sparse."""
    return X.tocsr() if sparse.issparse(X) else as_table(X)


def _as_array(X: Any) -> np.ndarray:
    if sparse.issparse(X):
        return X.toarray()
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X must all have the same length.") from error
    # NumPy turns the numbers in a mixed list into text; objects keep their types.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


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
    return np.asarray(X)[rows]
