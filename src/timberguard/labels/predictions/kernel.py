"""Kernel ridge regression that leaves each point out."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

from timberguard.geometry.points import Points

Floats = NDArray[np.float32]

_LANDMARKS = (64, 600)
KERNEL_CELLS = 50_000_000
"""Large tables get fewer landmarks, so that the basis takes 200 MB."""
_CHUNK_ROWS = 4096


class KernelSmoother:
    """A fine and a broad fit on Nystroem coordinates. New targets cost two matrix products."""

    def __init__(self, points: Points, rng: np.random.Generator, cells: int = KERNEL_CELLS) -> None:
        self.basis, self._variances = _principal_axes(_nystroem(points, rng, cells))
        self.penalties = np.array([1, max(30, len(points) / 100)], np.float32)
        self._gains = 1 / (self._variances[:, None] + self.penalties)
        self._leverages = np.vstack([np.square(rows) @ self._gains for rows in chunks(self.basis)])

    def predict(self, targets: Floats) -> Floats:
        """For centred targets (points, classes): (penalties, points, classes)."""
        loadings = (targets.T @ self.basis).T
        fits = self.basis @ np.hstack([gains[:, None] * loadings for gains in self._gains.T])
        leverages = self._leverages.T[:, :, None]
        return (np.stack(np.hsplit(fits, len(self.penalties))) - leverages * targets) / (1 - leverages)

    def predict_weighted(self, targets: Floats, weights: Floats, wanted: NDArray[np.intp]) -> Floats:
        """The same for the wanted points, when the points teach with these weights, from 0 to 1."""
        gram = np.diag(self._variances).astype(np.float64)
        for lines in chunks(np.flatnonzero(weights < 1)):
            rows = self.basis[lines] * np.sqrt(1 - weights[lines, None])
            gram -= rows.T @ rows
        loadings = ((targets * weights[:, None]).T @ self.basis).T
        identity, fits = np.eye(len(gram)), []
        for penalty in self.penalties:
            # The share of the variances covers the rounding of the subtraction.
            root = linalg.cholesky(gram + np.diag(penalty + 1e-4 * self._variances))
            whitening = linalg.solve_triangular(root, identity).astype(np.float32)
            slopes, parts = whitening @ (whitening.T @ loadings), []
            for lines in chunks(wanted):
                rows, leverages = self.basis[lines], weights[lines, None]
                is_training = leverages[:, 0] > 0
                leverages[is_training] *= np.square(rows[is_training] @ whitening).sum(axis=1, keepdims=True)
                parts.append((rows @ slopes - leverages * targets[lines]) / (1 - leverages))
            fits.append(np.vstack(parts))
        return np.stack(fits)


def chunks(matrix: np.ndarray) -> list[np.ndarray]:
    return [matrix[start : start + _CHUNK_ROWS] for start in range(0, len(matrix), _CHUNK_ROWS)]


def _nystroem(points: Points, rng: np.random.Generator, cells: int) -> Floats:
    """Coordinates whose inner products approximate a Gaussian kernel, at half the median squared distance."""
    count = min(len(points), int(np.clip(cells // len(points), *_LANDMARKS)))
    landmarks = points[rng.choice(len(points), count, replace=False)]
    between = euclidean_distances(landmarks.astype(np.float64), squared=True)
    width = float(np.median(between[between > 0])) / 2 if between.any() else 1
    identity = np.eye(count)
    root = linalg.cholesky(np.exp(-between / width) + 1e-3 * identity)
    whitening = linalg.solve_triangular(root, identity).astype(np.float32)
    coordinates = np.empty((len(points), count), np.float32)
    for rows, out in zip(chunks(points), chunks(coordinates), strict=True):
        np.matmul(gaussian(rows, landmarks, width), whitening, out=out)
    return coordinates


def gaussian(rows: Points, others: Points, width: float) -> Floats:
    """exp(-squared distance / width), for each pair."""
    exponents = rows @ (others.T * np.float32(2 / width))
    exponents -= np.square(rows).sum(axis=1, keepdims=True) / np.float32(width)
    exponents -= np.square(others).sum(axis=1) / np.float32(width)
    # Capped, because subnormal floats slow later products down many times.
    return np.exp(exponents.clip(-20, 0, out=exponents), out=exponents)


def _principal_axes(coordinates: Floats) -> tuple[Floats, Floats]:
    """Centre and rotate in place, so that a ridge fit needs no solving; and each column's sum of squares."""
    coordinates -= coordinates.mean(axis=0, dtype=np.float64).astype(np.float32)
    variances, rotation = np.linalg.eigh(coordinates.T @ coordinates)
    for rows in chunks(coordinates):
        rows[:] = rows @ rotation
    return coordinates, variances.clip(0)
