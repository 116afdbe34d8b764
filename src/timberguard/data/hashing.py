"""A hash of each row's features: blind to labels, to the other rows and to dtypes."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_complex_dtype, is_numeric_dtype
from pandas.util import hash_array
from scipy import sparse

from timberguard.encoding.columns import names_of
from timberguard.errors import InputError

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # hash_array maps 0 to 0; adding this keeps zeros mixing


def row_hashes(X: Any) -> np.ndarray:
    """One uint64 per row, the same in every process and for every dtype that holds the same values."""
    if sparse.issparse(X):
        return _sparse_hashes(X)
    frame = pd.DataFrame(X, copy=False)
    hashes = np.zeros(len(frame), dtype=np.uint64)
    for _, column in frame.items():
        hashes = hash_array(hashes + _GOLDEN) ^ _column_hashes(column)
    return hashes


def id_hashes(*columns: np.ndarray) -> np.ndarray:
    """One int64 per row, from its ids as text, so that 7, 7.0 and "7" are one. It is 0 if it has none."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        seen, distinct = pd.factorize(column)
        own = hash_array(names_of(pd.Index(distinct)).to_numpy(), categorize=False)
        hashes = hash_array(hashes) ^ np.append(own, np.uint64(0))[seen]
    return hashes.view(np.int64)


def salted(hashes: np.ndarray, seed: int) -> np.ndarray:
    """The hashes mixed anew. Each seed orders them independently."""
    return hash_array(hashes ^ hash_array(np.array([seed], dtype=np.uint64) + _GOLDEN))


def hash_parts(hashes: np.ndarray, n_parts: int, function: int = 0) -> np.ndarray:
    """Each row's part, from 0 to n_parts - 1. Each `function` number cuts the rows independently."""
    return (salted(hashes, function) % np.uint64(n_parts)).astype(np.intp)


def _sparse_hashes(X: Any) -> np.ndarray:
    cells = X.tocoo(copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    places = hash_array(cells.col.astype(np.uint64) + _GOLDEN)
    hashes = np.zeros(X.shape[0], dtype=np.uint64)
    np.add.at(hashes, cells.row, hash_array(places ^ _number_hashes(cells.data.astype(np.float64))))
    return hashes


def _column_hashes(column: pd.Series) -> np.ndarray:
    if is_complex_dtype(column):
        raise InputError(f"Complex data not supported: column {column.name!r}.")
    if is_numeric_dtype(column):
        return _number_hashes(column.to_numpy(np.float64, na_value=np.nan))
    codes, values = pd.factorize(column.astype(object))
    numbers = np.array([value if isinstance(value, Real | np.bool_) else np.nan for value in values], float)
    texts = hash_array(np.array([str(value) for value in values], dtype=object))
    known = np.where(np.isnan(numbers), texts, _number_hashes(numbers))
    return np.append(known, _number_hashes(np.array([np.nan])))[codes]  # a missing value's code is -1


def _number_hashes(numbers: np.ndarray) -> np.ndarray:
    # Zero and NaN each have several bit patterns.
    return hash_array(np.where(np.isnan(numbers), np.nan, numbers + 0.0))
