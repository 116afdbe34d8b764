"""The three indicators as the risk paper's authors' code discretises them. For reproduction only.

Its cut-offs are the only ones published, and flag three quarters of clean Spambase. Its slips are left out:
position measures the other centre too, one small group does not lower k for the rest, a row is excluded
from its neighbours by position, and a distance of zero is the riskiest.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.cluster import HDBSCAN

from timberguard.diagnostics.indicators import boundary_distances, unit_range
from timberguard.errors import InputError
from timberguard.geometry.neighbours import Codes, Neighbours, Points, class_centres, nearest_neighbours
from timberguard.geometry.scaling import unit_features

MOST_ROWS = 20_000
"""HDBSCAN's time grows with the square of the rows."""
_SMALLEST_GROUP = 5

Flags = NDArray[np.bool_]


class BandRules:
    """The rules for one table. What does not depend on the labels is computed once.

    `n_neighbors` counts the row itself.
    """

    def __init__(self, X: Any, n_neighbors: int = 50, seed: int = 0) -> None:
        if len(X) > MOST_ROWS:
            raise InputError(f"The reference's rules take at most {MOST_ROWS:,} rows, not {len(X):,}.")
        self.points, self.seed = unit_features(X), seed
        self.groups = [
            (rows, nearest_neighbours(self.points[rows], n_neighbors - 1)) for rows in self._group()
        ]

    def flags(self, codes: Codes) -> pd.DataFrame:
        """A column of flags per indicator."""
        if codes.max() != 1:
            raise InputError(f"The reference's rules need two classes, not {codes.max() + 1}.")
        neighborhood = np.zeros(len(codes), dtype=bool)
        for rows, neighbours in self.groups:
            neighborhood[rows] = _neighborhood(codes[rows], neighbours)
        boundary = _reverse(boundary_distances(self.points, codes)) >= 0.81
        position = _position(self.points, codes, self.seed)
        return pd.DataFrame({"boundary": boundary, "neighborhood": neighborhood, "position": position})

    def _group(self) -> list[NDArray[np.intp]]:
        """The rows of each HDBSCAN cluster. All noise is one group."""
        if len(self.points) <= _SMALLEST_GROUP:
            return [np.arange(len(self.points))]
        clusters = HDBSCAN(min_cluster_size=_SMALLEST_GROUP, copy=True).fit_predict(self.points)
        return [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]


def _position(points: Points, codes: Codes, seed: int) -> Flags:
    distances, rows = cdist(points, class_centres(points, codes, seed)), np.arange(len(codes))
    near_other = _reverse(distances[rows, 1 - codes])
    return (unit_range(distances[rows, codes]) <= 0.175) & (near_other >= 0.82)


def _neighborhood(codes: Codes, neighbours: Neighbours) -> Flags:
    agrees = codes[neighbours.rows] == codes[:, None]
    u = unit_range(_mean_distance(neighbours.distances, agrees, codes))
    v = _reciprocal(_mean_distance(neighbours.distances, ~agrees, codes))
    return ((u <= 0.32) & (v <= 0.11)) | ((u >= 0.047) & (u <= 0.17) & (v <= 0.32))


def _mean_distance(distances: NDArray[np.float64], chosen: Flags, codes: Codes) -> NDArray[np.float64]:
    """To each row's chosen neighbours. With none, the largest such distance among the rows of its label."""
    distances, counts = distances * chosen, chosen.sum(axis=1)
    largest = np.array([distances[codes == code].max(initial=0) for code in (0, 1)])
    return np.divide(distances.sum(axis=1), counts, out=largest[codes], where=counts > 0)


def _reverse(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled = unit_range(distances)
    return scaled.max() - scaled


def _reciprocal(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled = unit_range(distances)
    return unit_range(1 / np.maximum(scaled, scaled[scaled > 0].min(initial=1)))
