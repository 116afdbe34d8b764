"""Indicators of poisoning (Bena et al., 2025). Each gives every row a risk from 0 to 1, in input order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from timberguard.data import Dataset
from timberguard.errors import check_count
from timberguard.geometry.neighbours import Codes, Points, nearest_neighbours, svm_scores
from timberguard.geometry.scaling import unit_features

Risks = NDArray[np.float64]


def boundary(X: Any, y: Any, *, C: float = 1.0) -> Risks:
    """High near the boundary of a linear SVM, whose regularisation is `C`."""
    return _measure(X, y, lambda points, codes: -boundary_distances(points, codes, C))


def neighborhood(X: Any, y: Any, *, n_neighbors: int = 10) -> Risks:
    """High if a row's nearest rows with its own label are far, and those with other labels are near."""
    check_count("n_neighbors", n_neighbors)
    return _measure(X, y, lambda points, codes: _neighbour_ratio(points, codes, n_neighbors))


def position(X: Any, y: Any) -> Risks:
    """High far from the mean of the row's own class, and near that of another."""
    return _measure(X, y, _centre_ratio)


@dataclass(frozen=True, eq=False)
class Oracle:
    """The indicator that knows the flips: 1 at the positions `rows`, and 0 elsewhere."""

    rows: ArrayLike

    def __call__(self, X: Any, y: Any) -> Risks:
        return np.isin(np.arange(len(y)), self.rows).astype(np.float64)


def boundary_distances(points: Points, codes: Codes, C: float = 1.0) -> NDArray[np.float64]:
    """Half the lead of the best class over the next: with two classes, the size of the decision value."""
    runner_up, best = np.sort(svm_scores(points, codes, C=C), axis=1)[:, -2:].T
    return (best - runner_up) / 2


def unit_range(values: NDArray[np.float64]) -> Risks:
    """The values stretched to run from 0 to 1, or zeros if they are all equal."""
    return (values - values.min()) / (np.ptp(values) or 1.0)


def _measure(X: Any, y: Any, measure: Callable[[Points, Codes], NDArray[np.float64]]) -> Risks:
    codes, points = Dataset.of(X, y).codes, unit_features(X)
    return unit_range(measure(points, codes)) if codes.any() else np.zeros(len(codes))


def _neighbour_ratio(points: Points, codes: Codes, k: int) -> NDArray[np.float64]:
    ratios = np.full(len(codes), 0.5)  # The only row of its class has nothing to be compared with.
    for code in np.flatnonzero(np.bincount(codes) > 1):
        members, others = points[codes == code], points[codes != code]
        to_own = nearest_neighbours(members, k).distances.mean(axis=1)
        to_other = nearest_neighbours(others, k, members).distances.mean(axis=1)
        ratios[codes == code] = _ratio(to_own, to_other)
    return ratios


def _centre_ratio(points: Points, codes: Codes) -> NDArray[np.float64]:
    distances = cdist(points, [points[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    own = np.arange(len(codes)), codes
    to_own = distances[own]
    distances[own] = np.inf
    return _ratio(to_own, distances.min(axis=1))


def _ratio(to_own: NDArray[np.float64], to_other: NDArray[np.float64]) -> NDArray[np.float64]:
    total = to_own + to_other
    return np.divide(to_own, total, out=np.full(len(total), 0.5), where=total > 0)
