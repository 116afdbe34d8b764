"""Quick views of an encoded table, dense or sparse: single columns, and all columns as ranked bins."""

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


def binned(values: np.ndarray, is_category: bool, n_bins: int = MISSING) -> np.ndarray:
    """Each value's bin, as a byte. Numbers get up to `n_bins` quantile bins, in rising order.

    The 254 commonest categories get a bin each, and the others share one.
    """
    gaps = np.isnan(values)
    if is_category:
        levels = np.where(gaps, 0, values).astype(np.intp)
        sizes = np.bincount(levels)
        commonest = np.sort(lowest(-sizes, MISSING - 1))
        bin_of_level = np.full(len(sizes), len(commonest))
        bin_of_level[commonest] = np.arange(len(commonest))
        bins = bin_of_level[levels]
    else:
        sample = values[:: -(-len(values) // _ROWS_FOR_EDGES)]
        sample = np.sort(sample[~np.isnan(sample)])
        edges = np.unique(sample)
        if len(edges) >= n_bins:
            edges = np.unique(sample[np.arange(1, n_bins) * len(sample) // n_bins])
        bins = np.searchsorted(edges, values)
    return np.where(gaps, MISSING, bins).astype(np.uint8)


class Bins:
    """A table's columns in bins. Of a sparse table, only the columns that are most often filled."""

    def __init__(self, data: Dataset) -> None:
        features, self.is_category = data.features, data.encoder.categorical_
        if sparse.issparse(features):
            features = features[:, filled_columns(features, _MOST_SPARSE_COLUMNS)].tocsc()
            self.is_category = np.zeros(features.shape[1], dtype=bool)
        self.codes = [
            binned(np.ascontiguousarray(column_of(features, at)), is_category)
            for at, is_category in enumerate(self.is_category)
        ]
        sizes = np.array([np.bincount(each, minlength=MISSING + 1)[:MISSING] for each in self.codes])
        middles = (sizes.cumsum(axis=1) - sizes / 2) / sizes.sum(axis=1, keepdims=True).clip(1)
        self.ranks = np.c_[middles, np.full(len(middles), 0.5)]  # [column, bin], from 0 to 1; a gap is at 0.5

    def distances(self, centre: int) -> np.ndarray:
        """Each row's squared distance from one. Two categories lie as far apart as one-hot codes do."""
        total = np.zeros(len(self.codes[0]), dtype=np.float32)
        for codes, ranks, is_category in zip(self.codes, self.ranks, self.is_category, strict=True):
            own = codes[centre]
            steps = 2.0 * (np.arange(len(ranks)) != own) if is_category else np.square(ranks - ranks[own])
            total += steps.astype(np.float32).take(codes)
        return total


_KNOWN: WeakKeyDictionary[Any, Bins] = WeakKeyDictionary()


def bins_of(data: Dataset) -> Bins:
    """Computed once for a table: all its labellings share one encoder."""
    if data.encoder not in _KNOWN:
        _KNOWN[data.encoder] = Bins(data)
    return _KNOWN[data.encoder]
