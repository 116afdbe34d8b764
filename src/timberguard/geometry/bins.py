"""Quick views of an encoded table, dense or sparse: single columns, and all columns as ranked bins."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from timberguard.data import Dataset

MISSING = 255
"""The bin of a gap. The bins of values come before it."""

_ROWS_FOR_EDGES = 50_000
_MOST_SPARSE_COLUMNS = 256


def column_of(features: Any, column: int) -> np.ndarray:
    return features[:, [column]].toarray().ravel() if sparse.issparse(features) else features[:, column]


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` lowest values, in rising order. Ties go to the lowest position."""
    if count >= len(values):
        return np.argsort(values, kind="stable")
    near = np.flatnonzero(~(values > np.partition(values, count)[count]))
    return near[np.argsort(values[near], kind="stable")[:count]]


def filled_columns(features: Any, count: int) -> np.ndarray:
    """The columns of a sparse table that are most often filled."""
    return np.sort(lowest(-np.bincount(features.indices, minlength=features.shape[1]), count))


@dataclass(frozen=True, eq=False)
class Bins:
    """A byte for each value. Of a sparse table, only the columns that are most often filled are kept."""

    columns: np.ndarray  # positions in the table
    is_category: np.ndarray
    codes: np.ndarray  # [column, row]
    edges: list[np.ndarray]  # each bin's category, or its highest number; one more bin holds the rest
    ranks: np.ndarray  # [column, bin]: the middle of the bin, as a share of the rows; a gap is at 0.5

    def distances(self, centre: int) -> np.ndarray:
        """Each row's squared distance from one. Two categories lie as far apart as one-hot codes do."""
        total = np.zeros(self.codes.shape[1], dtype=np.float32)
        for codes, ranks, is_category in zip(self.codes, self.ranks, self.is_category, strict=True):
            own = codes[centre]
            steps = 2.0 * (np.arange(len(ranks)) != own) if is_category else np.square(ranks - ranks[own])
            total += steps.astype(np.float32).take(codes)
        return total


_KNOWN: WeakKeyDictionary[Any, Bins] = WeakKeyDictionary()


def bins_of(data: Dataset) -> Bins:
    """Computed once for a table: all its labellings share one encoder."""
    if data.encoder not in _KNOWN:
        _KNOWN[data.encoder] = _binned(data)
    return _KNOWN[data.encoder]


def _binned(data: Dataset) -> Bins:
    features, columns = data.features, np.arange(data.features.shape[1])
    if sparse.issparse(features):
        columns = filled_columns(features, _MOST_SPARSE_COLUMNS)
        features, is_category = features[:, columns].tocsc(), np.zeros(len(columns), dtype=bool)
    else:
        is_category = data.encoder.categorical_
    codes, edges = np.empty((len(columns), len(data)), dtype=np.uint8), []
    for at in range(len(columns)):
        values = np.ascontiguousarray(column_of(features, at))
        own, codes[at] = _category_bins(values) if is_category[at] else _number_bins(values)
        codes[at, np.isnan(values)] = MISSING
        edges.append(own)
    sizes = np.array([np.bincount(each, minlength=MISSING + 1)[:MISSING] for each in codes])
    ranks = (sizes.cumsum(axis=1) - sizes / 2) / sizes.sum(axis=1, keepdims=True).clip(1)
    return Bins(columns, is_category, codes, edges, np.c_[ranks, np.full(len(columns), 0.5)])


def _number_bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sample = values[:: -(-len(values) // _ROWS_FOR_EDGES)]
    sample = np.sort(sample[~np.isnan(sample)])
    edges = np.unique(sample)
    if len(edges) >= MISSING:
        edges = np.unique(sample[np.arange(1, MISSING) * len(sample) // MISSING])
    return edges, np.searchsorted(edges, values)


def _category_bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    levels = np.nan_to_num(values).astype(np.intp)
    sizes = np.bincount(levels)
    commonest = np.sort(lowest(-sizes, MISSING - 1))
    bins = np.full(len(sizes), len(commonest))
    bins[commonest] = np.arange(len(commonest))
    return commonest, bins[levels]
