"""The structure of a `CertifiedForest`. Nothing in this file is ever handed a suspect label."""

from dataclasses import dataclass, replace
from math import ceil, log2, sqrt
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd

from timberguard.defenses.hashing import row_hashes
from timberguard.diagnostics.geometry import thread_pools
from timberguard.encoding import FeatureEncoder, LabelCoding, take_rows
from timberguard.errors import InputError

_SAMPLE_ROWS = 20_000
_SAMPLE_ROWS_PER_LEAF = 20
_FEATURE_SHARE = 0.7  # of each tree after the first, so that the trees differ
_GUIDE_WEIGHT = 4.0  # of the trusted rows' opinion, beside directions of length 1


@dataclass(frozen=True)
class Tree:
    """One many-way split: a row goes to the leaf whose centre is nearest to its projection."""

    axes: np.ndarray | None
    """Principal axes by features, or None where there are too few features to need any."""
    centres: np.ndarray

    def apply(self, features: np.ndarray, opinion: np.ndarray) -> np.ndarray:
        return KDTree(self.centres).query(_project(features, self.axes, opinion))[1]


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
        hashes = row_hashes(X)
        n_distinct = len(np.unique(hashes))
        self.n_leaves = min(n_leaves or _default_leaves(n_distinct), n_distinct)
        sample = _sample(hashes, weights, max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_LEAF * self.n_leaves))
        self._encoder = FeatureEncoder("onehot", scale="quantile", impute=True).fit(take_rows(X, sample))
        encoded = self._encoder.transform(X)
        self._scaler = StandardScaler().set_output(transform="default").fit(encoded[sample])
        features = self._scaler.transform(encoded, copy=False)

        self._guide = None if trusted is None else self._fit_guide(trusted, seed)
        opinion = self._opinion(features)

        self.trees: list[Tree] = []
        self.leaves = np.empty((len(features), n_trees), dtype=np.int32)
        rng = np.random.default_rng(seed)
        for position in range(n_trees):
            share = _FEATURE_SHARE if position else 1.0
            # With more threads, sums run in another order and k-means can end elsewhere.
            with thread_pools().limit(limits=1):
                tree = _grow(features[sample], opinion[sample], self.n_leaves, share, rng)
            tree, self.leaves[:, position] = _without_empty_leaves(tree, features, opinion)
            self.trees.append(tree)

    def apply(self, X: Any) -> np.ndarray:
        """Rows by trees: the leaf that each row falls in."""
        features = self._features(X)
        opinion = self._opinion(features)
        return np.column_stack([tree.apply(features, opinion) for tree in self.trees])

    def _features(self, X: Any) -> np.ndarray:
        return self._scaler.transform(self._encoder.transform(X), copy=False)

    def _fit_guide(self, trusted: tuple[Any, Any], seed: int) -> ExtraTreesClassifier:
        if not isinstance(trusted, tuple | list) or len(trusted) != 2:
            raise InputError("trusted must be a pair (X, y) of rows and their right labels.")
        features, codes = self._features(trusted[0]), LabelCoding(trusted[1]).codes
        if len(features) != len(codes):
            raise InputError(f"There are {len(features)} trusted rows, but {len(codes)} trusted labels.")
        return ExtraTreesClassifier(50, min_samples_leaf=2, random_state=seed).fit(features, codes)

    def _opinion(self, features: np.ndarray) -> np.ndarray:
        if self._guide is None:
            return np.empty((len(features), 0))
        return _GUIDE_WEIGHT * self._guide.predict_proba(features)


def _sample(hashes: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows in hash order, so that row order does not matter and a weight acts as a repeat."""
    order = np.argsort(hashes, kind="stable")
    ends = weights[order].cumsum()
    size = min(most, max(len(order), round(ends[-1])))
    return order[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]


def _default_leaves(n_rows: int) -> int:
    """Large leaves are dear to turn, so their number grows slowly; a small table gets 5 rows a leaf."""
    return min(max(8, round(sqrt(n_rows) / 8)), max(2, n_rows // 5))


def _grow(
    features: np.ndarray, opinion: np.ndarray, n_leaves: int, share: float, rng: np.random.Generator
) -> Tree:
    seed = int(rng.integers(2**32))
    n_features = features.shape[1]
    n_axes = max(3, ceil(1.5 * log2(n_leaves)))
    axes = None
    if n_features > n_axes:
        kept = rng.permutation(n_features) < max(n_axes, share * n_features)
        axes = randomized_svd(features * kept, n_axes, n_oversamples=20, random_state=seed)[2]
    points = _project(features, axes, opinion)
    n_clusters = min(n_leaves, len(np.unique(points.round(6), axis=0)))
    restarts = 10 if share == 1 else 1
    return Tree(axes, KMeans(n_clusters, n_init=restarts, random_state=seed).fit(points).cluster_centers_)


def _project(features: np.ndarray, axes: np.ndarray | None, opinion: np.ndarray) -> np.ndarray:
    """The direction along the main axes: how far a row lies from the mean says little of its class."""
    if axes is not None:
        # Unlike a matrix product, einsum rounds a row the same way whatever rows come with it.
        features = np.einsum("rf,af->ra", np.ascontiguousarray(features), np.ascontiguousarray(axes))
        features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)
    else:
        features = features / sqrt(features.shape[1])
    return np.hstack([features, opinion])


def _without_empty_leaves(tree: Tree, features: np.ndarray, opinion: np.ndarray) -> tuple[Tree, np.ndarray]:
    leaves = tree.apply(features, opinion)
    used = np.unique(leaves)
    if len(used) == len(tree.centres):
        return tree, leaves
    return _without_empty_leaves(replace(tree, centres=tree.centres[used]), features, opinion)
