"""The structure of a `CertifiedForest`: k-means clusters of the rows' principal components.

Nothing in this file is ever handed a suspect label. If there are trusted rows, the class probabilities of
a forest fitted on them, the guide, are further coordinates to cluster.
"""

from dataclasses import dataclass, replace
from math import ceil, log2
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils.extmath import randomized_svd, row_norms

from timberguard.encoding import LabelCoding, take_rows
from timberguard.errors import InputError
from timberguard.geometry.blocks import hashes_of, in_blocks
from timberguard.geometry.one_thread import one_thread
from timberguard.geometry.scaling import TableScaler

_SAMPLE_ROWS = 20_000
_SAMPLE_ROWS_PER_LEAF = 20
_FEATURE_SHARE = 0.7  # of each tree after the first, so that the trees differ
_GUIDE_WEIGHT = 4.0  # of the guide's probabilities, beside projections of length 1
_GRID = 2.0**16
_DISTANCES_AT_ONCE = 2**17
_CORE = 0.25  # of the spread: rows this near the middle keep their distance from it

# The default number of leaves lies between these. The fewest, by rows, leave room for ten classes or so.
_FEWEST_LEAVES = {10: 2, 40: 8, 240: 8, 720: 24, 10_000: 24, 100_000: 64}
_MOST_LEAVES, _ROWS_FOR_MOST = 256, 3300


@dataclass(frozen=True)
class Projection:
    """A row's place along the principal axes."""

    axes: np.ndarray
    """Features by axes."""
    middle: np.ndarray
    spread: float
    """The rows' mean squared distance from the middle."""

    @classmethod
    def of(cls, features: Any, n_leaves: int, kept: np.ndarray, seed: int) -> "Projection":
        """More leaves can make use of more axes. Only the `kept` features count."""
        n_axes = min(max(3, ceil(2 * log2(n_leaves))), *features.shape)
        features = features @ sparse.diags_array(kept.astype(float))
        axes = randomized_svd(features, n_axes, n_oversamples=20, random_state=seed)[2].T
        points = features @ axes
        return cls(np.ascontiguousarray(axes), points.mean(axis=0), points.var(axis=0).sum())

    def apply(self, features: Any) -> np.ndarray:
        # Unlike a dense matrix product, these round a row the same way whatever rows come with it.
        if sparse.issparse(features):
            points = features @ self.axes - self.middle
        else:
            points = np.einsum("rf,fa->ra", np.ascontiguousarray(features), self.axes) - self.middle
        # Far from the middle, a row's direction says more of its class than its distance does.
        return points / np.sqrt(row_norms(points, squared=True) + _CORE * self.spread + 1e-12)[:, None]


@dataclass(frozen=True)
class CentroidTree:
    """One many-way split: a row goes to the leaf whose centre is nearest to its projection."""

    projection: Projection
    centres: np.ndarray

    def apply(self, features: Any, guidance: np.ndarray) -> np.ndarray:
        points = _on_grid(np.hstack([self.projection.apply(features), guidance]))
        centres = _on_grid(self.centres)
        # The nearest centre c is the one with the largest x.c - |c|^2 / 2.
        halves = row_norms(centres, squared=True) / 2
        step = max(1, _DISTANCES_AT_ONCE // len(centres))
        nearest = np.empty(len(points), dtype=np.int32)
        for start in range(0, len(points), step):
            closeness = points[start : start + step] @ centres.T
            nearest[start : start + step] = np.subtract(closeness, halves, out=closeness).argmax(axis=1)
        return nearest


class Structure:
    """Trees grown from the features, and from the labels of trusted rows if there are any.

    `leaves` holds each training row's leaf in each tree. No leaf is empty, so no prediction needs a
    fallback, which would have to come from somewhere other than the leaf's own counts.
    """

    def __init__(
        self,
        X: Any,
        weights: np.ndarray,
        trusted: tuple[Any, Any] | None,
        n_trees: int,
        n_leaves: int | None,
        seed: int,
    ) -> None:
        most_rows = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_LEAF * (n_leaves or 0))
        rows, n_distinct = _sample(hashes_of(X), weights, most_rows)
        sample = take_rows(X, rows)
        self._scaler = TableScaler(sample)
        features = self._scaler.transform(sample)
        self._guide = None if trusted is None else self._fit_guide(trusted, seed)
        guidance = self._guidance(features)
        rng = np.random.default_rng(seed)

        # With more threads, sums run in another order and k-means can end elsewhere.
        with one_thread():
            self.n_leaves = min(n_leaves or _default_leaves(features, n_distinct, seed), n_distinct)
            self.trees = [
                _grow(features, guidance, self.n_leaves, _FEATURE_SHARE if position else 1.0, rng)
                for position in range(n_trees)
            ]
        self.leaves = self.apply(X)
        for position, tree in enumerate(self.trees):
            is_used = np.bincount(self.leaves[:, position], minlength=len(tree.centres)) > 0
            self.trees[position] = replace(tree, centres=tree.centres[is_used])
            self.leaves[:, position] = (is_used.cumsum() - 1)[self.leaves[:, position]]

    def apply(self, X: Any) -> np.ndarray:
        """Rows by trees: the leaf that each row falls in."""
        leaves = []
        for features in map(self._scaler.transform, in_blocks(X)):
            guidance = self._guidance(features)
            leaves.append(np.column_stack([tree.apply(features, guidance) for tree in self.trees]))
        return np.concatenate(leaves)

    def _fit_guide(self, trusted: tuple[Any, Any], seed: int) -> ExtraTreesClassifier:
        if not isinstance(trusted, tuple | list) or len(trusted) != 2:
            raise InputError("trusted must be a pair (X, y) of rows and their right labels.")
        features, codes = self._scaler.transform(trusted[0]), LabelCoding(trusted[1]).codes
        if features.shape[0] != len(codes):
            raise InputError(f"There are {features.shape[0]} trusted rows, but {len(codes)} trusted labels.")
        return ExtraTreesClassifier(50, min_samples_leaf=2, random_state=seed).fit(features, codes)

    def _guidance(self, features: Any) -> np.ndarray:
        if self._guide is None:
            return np.empty((features.shape[0], 0))
        return _GUIDE_WEIGHT * self._guide.predict_proba(features)


def _sample(hashes: np.ndarray, weights: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """Evenly spaced rows in hash order, and the number of distinct rows.

    So row order does not matter, and a weight acts as a repeat.
    """
    order = np.argsort(hashes)
    ends = weights[order].cumsum()
    size = min(most, max(len(order), round(ends[-1])))
    rows = order[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]
    return rows, 1 + int(np.count_nonzero(np.diff(hashes[order])))


def _default_leaves(features: Any, n_rows: int, seed: int) -> int:
    """Small leaves are cheap to turn, and pay only as far as the axes hold what sets the rows apart.

    The number of classes would be a good guide too, but a flip can change it.
    """
    finest = ceil(_MOST_LEAVES * min(n_rows / _ROWS_FOR_MOST, 1) ** 1.5)
    middle = np.asarray(features.mean(axis=0)).ravel()
    whole = row_norms(features, squared=True).mean() - middle @ middle
    held = Projection.of(features, finest, np.ones(len(middle)), seed).spread / max(whole, 1e-12)
    fewest = np.interp(n_rows, list(_FEWEST_LEAVES), list(_FEWEST_LEAVES.values()))
    return round(max(fewest, finest * min(held, 1) ** 5))


def _grow(
    features: Any, guidance: np.ndarray, n_leaves: int, share: float, rng: np.random.Generator
) -> CentroidTree:
    seed, n_features = int(rng.integers(2**32)), features.shape[1]
    kept = rng.permutation(n_features) < max(3, share * n_features)
    projection = Projection.of(features, n_leaves, kept, seed)
    points = np.hstack([projection.apply(features), guidance])
    n_clusters = min(n_leaves, len(np.unique(_on_grid(points), axis=0)))
    # Where the first centres fall matters only if there are few.
    restarts = int(np.clip(100 // n_clusters, 1, 10)) if share == 1 else 1
    clusters = KMeans(n_clusters, n_init=restarts, max_iter=50, random_state=seed).fit(points)
    return CentroidTree(projection, clusters.cluster_centers_)


def _on_grid(points: np.ndarray) -> np.ndarray:
    """Whole numbers, whose distances are exact in any order of summing. So ties fall the same way."""
    return np.rint(points * _GRID)
