"""Randomised trees, as a record of which points share a leaf."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import ExtraTreeClassifier

from timberguard.geometry.points import Points
from timberguard.labels.predictions.kernel import Floats

_TREES = 48
_LEAF_ROWS = 3
_MOST_GROWN = 20_000


class LeafSmoother:
    """The mean over a point's leaf mates, in the trees that were grown without it.

    Attributes
    ----------
    leaves : (trees, points)
    """

    def __init__(self, points: Points, codes: NDArray[np.intp], rng: np.random.Generator) -> None:
        size = max(1, min(len(points) // 2, _MOST_GROWN))
        # In a large table nearly every point is new to every tree, so half the trees serve as well.
        count = _TREES if size < _MOST_GROWN else _TREES // 2
        self.leaves = np.empty((count, len(points)), np.uint16)
        self._unseen = np.ones((count, len(points)), bool)
        for pair in range(0, count, 2):
            both = np.resize(rng.choice(len(points), min(2 * size, len(points)), replace=False), (2, size))
            for at, grown in enumerate(both, pair):
                tree = ExtraTreeClassifier(min_samples_leaf=_LEAF_ROWS, random_state=rng.integers(2**31))
                tree.fit(points[grown], codes[grown], check_input=False)
                self.leaves[at] = tree.tree_.apply(points)
                self._unseen[at, grown] = False

    def predict(self, targets: Floats, weights: Floats) -> Floats:
        """For centred targets (points, classes), which teach with these weights."""
        own = np.column_stack([targets * weights[:, None], weights])
        ones, steps = np.ones(len(own), np.float32), np.arange(len(own) + 1, dtype=np.int32)
        total, shares = np.zeros_like(own), np.zeros(len(own), np.float32)
        for leaves, unseen in zip(self.leaves, self._unseen, strict=True):
            members = sparse.csc_array((ones, leaves.astype(np.int32), steps))
            sums = (members @ own).take(leaves, axis=0)
            mates = sums[:, -1] - weights
            share = (unseen & (mates > 0.01)) / mates.clip(0.01)
            sums *= share[:, None]
            total += sums
            shares += share
        total -= own * shares[:, None]
        return total[:, :-1] / total[:, -1:].clip(1)
