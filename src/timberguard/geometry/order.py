"""An order of rows and columns that depends on their contents alone."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy import sparse

Hashes = NDArray[np.uint64]


class Order(NamedTuple):
    point: NDArray[np.intp]
    """For each row, its number among the distinct rows."""
    rows: NDArray[np.intp]
    """A row for each of those numbers."""
    columns: NDArray[np.intp]


def content_order(values: Any) -> Order:
    """Sort the distinct rows and the columns of a float64 matrix, dense or sparse, by hashes.

    Sums of hashes ignore order. Rows and columns are hashed in turn, each salted with the other's hashes,
    which parts columns that hold the same values in different rows.
    """
    rows = np.zeros(values.shape[0], np.uint64)
    columns = _column_hashes(values, rows)
    columns = _column_hashes(values, _row_hashes(values, columns))
    order = np.argsort(columns, kind="stable")
    # Salted by position, so that no two columns are alike, and only identical rows share a hash.
    places = hash_array(np.argsort(order).astype(np.uint64) + np.uint64(1))
    _, firsts, point = np.unique(_row_hashes(values, places), return_index=True, return_inverse=True)
    return Order(point, firsts, order)


def _row_hashes(values: Any, salts: Hashes) -> Hashes:
    sums = np.zeros(values.shape[0], np.uint64)
    if sparse.issparse(values):
        cells = values.tocoo()
        np.add.at(sums, cells.row, _hashes(cells.data, salts[cells.col]))
        return sums
    for column, salt in zip(values.T, salts, strict=True):
        sums += _hashes(column, salt)
    return sums


def _column_hashes(values: Any, salts: Hashes) -> Hashes:
    if sparse.issparse(values):
        return _row_hashes(values.T, salts)
    return np.array([_hashes(column, salts).sum() for column in values.T], np.uint64)


def _hashes(values: NDArray[np.float64], salts: Any) -> Hashes:
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)  # One NaN, and one zero.
    return hash_array(hash_array(bits) + salts)
