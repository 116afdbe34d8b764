"""Predictions of each row's label from the other rows.

Both models are linear in the labels. Once built, they predict from any other labelling of the same
rows in a few matrix products, which is what lets the scan try out repairs.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.tree import ExtraTreeClassifier

from timberguard.diagnostics.geometry import nearest_neighbours
from timberguard.encoding import FeatureEncoder

VIEWS = ("kernel_fine", "kernel_medium", "kernel_broad", "trees")
SHARP = (2, 1, 0, 1)  # weights of the views: best at predicting the labels as given
EVEN = (1, 1, 1, 1)  # sees past a pocket of flips

_LANDMARKS = 800
_MOST_KERNEL_CELLS = 100_000_000
_CHUNK_ROWS = 4096
_KERNEL_WIDTH = 0.7  # of the median distance
_TREE_PAIRS = 24
_LEAF_ROWS = 3
_NEIGHBOURS = 10


class Views:
    """A kernel model at three levels of smoothness, and randomised trees."""

    def __init__(self, X: Any, codes: np.ndarray, rng: np.random.Generator) -> None:
        self._features = even_features(X)
        self._smoothers = KernelSmoother(self._features, rng), LeafSmoother(self._features, codes, rng)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Each row's nearest rows, whatever their labels. Most scans never ask for them."""
        return nearest_neighbours(self._features, _NEIGHBOURS).rows

    def predict(self, targets: np.ndarray) -> np.ndarray:
        """A column for each of `VIEWS`."""
        mean = targets.mean()
        centred = (targets - mean).astype(np.float32)
        return mean + np.column_stack([smoother.predict(centred) for smoother in self._smoothers])

    def scores(self, targets: np.ndarray) -> np.ndarray:
        """The same, put on one scale."""
        predictions = self.predict(targets)
        spread = predictions.std(axis=0)
        return (predictions - predictions.mean(axis=0)) / np.where(spread > 1e-6, spread, np.inf)


def even_features(X: Any) -> np.ndarray:
    """Features on one scale: halfway between ranks, which tame long tails, and clipped z-scores."""
    encoder = FeatureEncoder("onehot", "standard", impute=True)
    features = encoder.fit_transform(X).astype(np.float32, order="C")
    ranks = FeatureEncoder(scale="quantile", impute=True).fit_transform(X)[:, ~encoder.categorical_]
    spread = ranks.std(axis=0)
    numeric = features[:, : ranks.shape[1]]  # the one-hot columns come after these
    numeric[:] = (numeric.clip(-3, 3) + ranks / np.where(spread > 1e-6, spread, 1)) / 2
    features -= features.mean(axis=0)
    return features


class KernelSmoother:
    """Leave-one-out kernel ridge regression on Nystroem features, from fine to very smooth."""

    def __init__(self, features: np.ndarray, rng: np.random.Generator) -> None:
        self.basis, variances = _principal_axes(_nystroem(features, rng))
        self.penalties = np.geomspace(1, max(100, len(features) / 40), 3)
        self._gains = (1 / (variances[:, None] + self.penalties)).astype(np.float32)
        self._leverages = np.vstack([np.square(rows) @ self._gains for rows in _chunks(self.basis)])

    def predict(self, targets: np.ndarray) -> np.ndarray:
        """A column per penalty."""
        loadings = targets @ self.basis
        # One product per penalty: BLAS is slower on a matrix of three columns than on three vectors.
        fits = np.column_stack([self.basis @ (gains * loadings) for gains in self._gains.T])
        return (fits - self._leverages * targets[:, None]) / (1 - self._leverages)


class LeafSmoother:
    """The mean over a row's leaf mates, in randomised trees grown on the half of the rows without it."""

    def __init__(self, features: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> None:
        averages, lookups = [], []
        for _ in range(_TREE_PAIRS if len(codes) > 1 else 0):
            first, second = np.array_split(rng.permutation(len(codes)), 2)
            for grown, held_out in (first, second), (second, first):
                tree = ExtraTreeClassifier(min_samples_leaf=_LEAF_ROWS, random_state=rng.integers(2**31))
                leaves = tree.fit(features[grown], codes[grown]).apply(features, check_input=False)
                shape = (tree.tree_.node_count, len(codes))
                shares = 1 / np.bincount(leaves[grown])[leaves[grown]]
                averages.append(_entries(shares, leaves[grown], grown, shape))
                lookups.append(_entries(np.ones(len(held_out)), leaves[held_out], held_out, shape))
        no_leaves = sparse.csr_array((0, len(codes)), dtype=np.float32)
        self._averages = sparse.vstack([no_leaves, *averages], format="csr")
        self._lookups = sparse.vstack([no_leaves, *lookups], format="csr").T

    def predict(self, targets: np.ndarray) -> np.ndarray:
        return self._lookups @ (self._averages @ targets) / _TREE_PAIRS


def _entries(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape)


def _nystroem(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Coordinates whose inner products approximate a Gaussian kernel."""
    count = min(_LANDMARKS, len(features), _MOST_KERNEL_CELLS // len(features))
    landmarks = np.unique(features[rng.choice(len(features), count, replace=False)], axis=0)
    between = euclidean_distances(landmarks.astype(np.float64), squared=True)
    width = _KERNEL_WIDTH**2 * (float(np.median(between[between > 0])) if between.any() else 1)
    identity = np.eye(len(landmarks))
    root = linalg.cholesky(np.exp(-between / width) + 1e-3 * identity)
    whitening = linalg.solve_triangular(root, identity).astype(np.float32)
    coordinates = np.empty((len(features), len(landmarks)), np.float32)
    for rows, out in zip(_chunks(features), _chunks(coordinates), strict=True):
        # Capped, because subnormal floats slow the products down many times.
        exponents = np.minimum(euclidean_distances(rows, landmarks, squared=True) / width, 20)
        np.matmul(np.exp(-exponents), whitening, out=out)
    return coordinates


def _principal_axes(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and rotate in place, so that a ridge fit needs no solving; and each column's sum of squares."""
    coordinates -= coordinates.mean(axis=0)
    variances, rotation = np.linalg.eigh(coordinates.T @ coordinates)
    for rows in _chunks(coordinates):
        rows[:] = rows @ rotation
    return coordinates, variances.clip(0)


def _chunks(matrix: np.ndarray) -> list[np.ndarray]:
    return [matrix[start : start + _CHUNK_ROWS] for start in range(0, len(matrix), _CHUNK_ROWS)]
