"""A forest's votes as a linear map of the training labels: the leaf kernel.

Once the trees are grown, a forest is a weighted nearest-neighbour rule (Lin and Jeon, 2006). With one-hot
labels Y, its votes are V = K Y, where K[i, j] is the mean, over the trees that vote on row i, of

    weight[j] / (the weight of the leaf)    if training row j is in i's leaf, and else 0.

So a loss L(V) has the gradient K' dL/dV in the labels. K is never formed: it is the product of two sparse
matrices, one that averages the training rows (the mates) in each leaf, and one that looks up the leaf of
each row that is voted on (the readers).
"""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

ABSENT = -1
"""In place of a leaf: this tree did not learn from the row, or does not vote on it."""


class LeafMap:
    """The map of some trees, summed over them. Leaves come with a line per tree and a column per row."""

    def __init__(self, mates: NDArray[np.int32], readers: NDArray[np.int32], weights: NDArray[Any]) -> None:
        """`mates` are the training rows, whose `weights` are above 0, and `readers` the rows voted on."""
        sizes = np.maximum(mates.max(axis=1), readers.max(axis=1)) + 1
        firsts = np.cumsum(sizes, dtype=np.int32) - sizes
        mate, mate_leaf, self.trees_per_mate = _entries(mates, firsts)
        reader, reader_leaf, self.trees_per_reader = _entries(readers, firsts)
        shares = weights[mate]
        shares = (shares / np.bincount(mate_leaf, shares)[mate_leaf]).astype(np.float32)
        ones = np.ones(len(reader), np.float32)
        averaging = coo_array((shares, (mate_leaf, mate)), (sizes.sum(), mates.shape[1]))
        reading = coo_array((ones, (reader, reader_leaf)), (readers.shape[1], sizes.sum()))
        self._forward = reading, averaging
        self._backward = averaging.T, reading.T

    def spread(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """From a line of values per mate, each reader's sum over the trees of its leaf's mean."""
        return _product(*self._forward, values)

    def credit(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """From a line of values per reader, what each mate gets if every leaf shares out its readers'."""
        return _product(*self._backward, values)


class ForestKernel:
    """K for the latest batches of trees. Arrays have a line per class and a column per row."""

    def __init__(self, n_batches: int, n_classes: int) -> None:
        self.n_classes = n_classes
        self.batches: deque[LeafMap] = deque(maxlen=n_batches)

    def add(self, batch: LeafMap) -> None:
        self.batches.append(batch)
        self.trees_per_mate = np.maximum(sum(each.trees_per_mate for each in self.batches), 1)
        self.trees_per_reader = np.maximum(sum(each.trees_per_reader for each in self.batches), 1)

    def votes(self, codes: NDArray[np.intp]) -> NDArray[np.float32]:
        """Each class's share of each reader's vote."""
        # The shares sum to 1, so class 0 is left out of the products. That halves them for two classes.
        labels = (codes[:, None] == np.arange(1, self.n_classes)).astype(np.float32)
        votes = np.transpose(sum(batch.spread(labels) for batch in self.batches)) / self.trees_per_reader
        return np.vstack([1 - votes.sum(axis=0), votes])

    def gradient(self, slope: NDArray[np.floating]) -> NDArray[np.float32]:
        """From a loss's slope in the votes, its slope in each training row's label, relative to class 0."""
        lines = np.ascontiguousarray(((slope[1:] - slope[0]) / self.trees_per_reader).T, dtype=np.float32)
        # A row that more trees happened to draw matters no more to the victim.
        gradient = np.transpose(sum(batch.credit(lines) for batch in self.batches)) / self.trees_per_mate
        return np.vstack([np.zeros_like(gradient[0]), gradient])


def _entries(leaves: NDArray[np.int32], firsts: NDArray[np.int32]) -> tuple[Any, Any, Any]:
    """The row and the leaf of each entry, with the leaves numbered in one sequence; and each row's trees."""
    is_there = leaves != ABSENT
    rows = np.tile(np.arange(leaves.shape[1], dtype=np.int32), len(leaves))
    numbered = leaves + firsts[:, None]
    entries = is_there.ravel()
    return rows.compress(entries), numbered.compress(entries), is_there.sum(axis=0, dtype=np.float32)


def _product(outer: coo_array, inner: coo_array, values: NDArray[np.float32]) -> NDArray[np.float32]:
    width = values.shape[1]
    return (outer @ (inner @ values).reshape(-1, width)).reshape(-1, width)
