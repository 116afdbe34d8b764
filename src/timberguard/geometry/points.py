"""Any table, text included, as dense points among which distances can be measured. No label is read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, as_table
from timberguard.encoding.features import MOST_INDICATORS
from timberguard.encoding.prose import is_prose, terms
from timberguard.geometry.order import content_order
from timberguard.geometry.scaling import ColumnScaler, unit_features

Points = NDArray[np.float32]

_TOPICS = 64
"""Text and wide sparse matrices are reduced to this many directions."""
_WIDEST_DENSE = 256


class Placement(NamedTuple):
    points: Points
    """A line for each distinct row, in an order that depends on the contents alone."""
    point: NDArray[np.intp]
    """For each row of the table, its line."""
    origins: NDArray[np.intp]
    """For each column of `points`, a number for the column of the table from which it comes."""


def place(X: Any) -> Placement:
    if sparse.issparse(X) and X.shape[1] > _WIDEST_DENSE:
        return _place_sparse(X)
    table = as_table(X)
    encoder = FeatureEncoder(copy=False)
    values = encoder.fit_transform(table)
    point, rows, columns = content_order(values)
    blocks: list[Points] = []
    widths: list[int] = []  # of the points' columns, how many belong to each origin
    for position in columns:
        column = values[rows, position]
        if not encoder.categorical_[position]:
            blocks.append(_numbers(column))
        elif is_prose(text := _column(table, position).iloc[rows]):
            blocks.append(_words(text))
            widths += [1] * blocks[-1].shape[1]  # Each topic counts as a column of its own.
            continue
        else:
            blocks.append(_indicators(column))
        widths.append(blocks[-1].shape[1])
    del values
    return Placement(np.hstack(blocks), point, np.repeat(np.arange(len(widths)), widths))


def unit_points(data: Dataset) -> NDArray[np.float64]:
    """The rows in the unit cube. Texts and wide sparse rows get their main directions instead."""
    is_sparse = sparse.issparse(data.X) or data.X.ndim == 1
    if not is_sparse or data.features.shape[1] <= _WIDEST_DENSE:
        return unit_features(data.X)
    placement = place(data.features)
    return placement.points[placement.point].astype(np.float64)


def _place_sparse(X: Any) -> Placement:
    values = FeatureEncoder(impute=True, keep_sparse=True).fit_transform(X)
    point, rows, columns = content_order(values)
    values = values[rows][:, columns].sorted_indices()
    values.data = np.arcsinh(values.data)  # Tames counts, and leaves TF-IDF nearly as it is.
    points = _topics(values)
    return Placement(points, point, np.arange(points.shape[1]))


def _column(table: Any, position: int) -> pd.Series:
    return table.iloc[:, position] if isinstance(table, pd.DataFrame) else pd.Series(table[:, position])


def _numbers(column: NDArray[np.float64]) -> Points:
    """A gap lies at the mean, and is marked in a column of its own."""
    gaps = np.isnan(column)
    known = column[~gaps]
    scaled = np.zeros(len(column), np.float32)
    if len(known) and known.min() < known.max():
        scaled[~gaps] = ColumnScaler(known).transform(known)
    return np.column_stack([scaled, gaps]) if gaps.any() else scaled[:, None]


def _indicators(column: NDArray[np.float64]) -> Points:
    codes = np.nan_to_num(column, nan=-1)
    levels, counts = np.unique(codes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
    return (codes[:, None] == levels[commonest]).astype(np.float32)


def _words(column: pd.Series) -> Points:
    text = column.astype(object).where(column.notna(), "").astype(str)
    return _topics(TfidfVectorizer(analyzer=terms, sublinear_tf=True).fit_transform(text))


def _topics(matrix: Any) -> Points:
    """Latent semantic analysis. A text weighs as much as four columns of numbers."""
    unit_rows = normalize(matrix).astype(np.float32)
    left, sizes, _ = randomized_svd(unit_rows, min(_TOPICS, *matrix.shape), n_iter=3, random_state=0)
    return np.ascontiguousarray(2 * normalize(left * sizes), np.float32)
