"""Where rows lie: their neighbours, their distance from a linear boundary, and the classes' centres.

Every function takes complete, scaled numbers, as `unit_features` gives them, and labels as codes from 0.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import LinearSVC

from timberguard.geometry.one_thread import one_thread

Points = NDArray[np.floating]
Codes = NDArray[np.intp]

EXACT_ROWS = 20_000
"""Neighbours are exact among this many rows. Among more, each query searches only the cells near it."""
_ROWS_PER_CELL = 250
_CELLS_SEARCHED = 6
_SAMPLE_PER_CELL = 30
_ROWS_THAT_NAME_A_CENTRE = 10


class Neighbours(NamedTuple):
    """A line per query, the nearest first."""

    distances: NDArray[np.float64]
    rows: NDArray[np.intp]


def nearest_neighbours(points: Points, k: int, queries: Points | None = None) -> Neighbours:
    """The `k` points nearest to each query, by Euclidean distance; all of them if there are fewer.

    Without `queries`, the neighbours of each point among the others. A point is left out by its position,
    so its duplicates count.
    """
    if queries is not None:
        return _search(points, min(k, len(points)), queries)
    found = _search(points, min(k + 1, len(points)), points)
    is_self = found.rows == np.arange(len(points))[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)  # Its duplicates crowded it out, so drop the farthest.
    shape = len(points), found.rows.shape[1] - 1
    return Neighbours(found.distances[~is_self].reshape(shape), found.rows[~is_self].reshape(shape))


def svm_scores(points: Points, codes: Codes, *, C: float = 1.0) -> NDArray[np.float64]:
    """A linear SVM's decision value for each row and class: positive on that class's side.

    With two classes the columns are -f and f. A class without rows has minus infinity.
    """
    present = np.unique(codes)
    scores = np.full((len(points), present[-1] + 1), -np.inf)
    if len(present) == 1:
        scores[:, present] = 0.0
        return scores
    with _repeatable():  # The primal solver draws no random numbers.
        values = LinearSVC(C=C, dual=False, random_state=0).fit(points, codes).decision_function(points)
    scores[:, present] = np.column_stack([-values, values]) if values.ndim == 1 else values
    return scores


def class_centres(points: Points, codes: Codes, seed: int) -> Points:
    """A centre per class code: those of k-means, each given to the class that the rows nearest it carry."""
    n_classes = int(codes.max()) + 1
    with _repeatable():
        centres = KMeans(n_classes, n_init=1, random_state=seed).fit(points).cluster_centers_
    nearest = _search_exactly(points, min(_ROWS_THAT_NAME_A_CENTRE, len(points)), centres).rows
    support = np.array([np.bincount(codes[rows], minlength=n_classes) for rows in nearest])
    _, centre_of_class = linear_sum_assignment(support.T, maximize=True)
    return centres[centre_of_class]


def _search(points: Points, k: int, queries: Points) -> Neighbours:
    if k == 0 or len(queries) == 0:
        return Neighbours(np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp))
    if len(points) <= EXACT_ROWS or len(queries) <= _ROWS_PER_CELL:
        return _search_exactly(points, k, queries)
    return _search_near_cells(points, k, queries)


def _search_exactly(points: Points, k: int, queries: Points) -> Neighbours:
    with _repeatable():
        return Neighbours(*NearestNeighbors(n_neighbors=k).fit(points).kneighbors(queries))


def _search_near_cells(points: Points, k: int, queries: Points) -> Neighbours:
    """An inverted file index: each query is compared with the points of its nearest k-means cells."""
    centres = _cell_centres(points)
    cell_of_point = _search_exactly(centres, 1, points).rows[:, 0]
    cells_of_query = _search_exactly(centres, min(_CELLS_SEARCHED, len(centres)), queries).rows
    best = Neighbours(np.full((len(queries), k), np.inf), np.zeros((len(queries), k), dtype=np.intp))
    for cell in np.unique(cell_of_point):
        # A cell this large is nearly all duplicates, and any of them will do.
        members = np.flatnonzero(cell_of_point == cell)[: max(k, 20 * _ROWS_PER_CELL)]
        asking = np.flatnonzero(cells_of_query == cell) // cells_of_query.shape[1]
        if len(asking):
            found = _search_exactly(points[members], min(k, len(members)), queries[asking])
            _keep_nearest(best, asking, Neighbours(found.distances, members[found.rows]))
    short = np.flatnonzero(np.isinf(best.distances[:, -1]))
    if len(short):
        best.distances[short], best.rows[short] = _search_exactly(points, k, queries[short])
    return best


def _cell_centres(points: Points) -> Points:
    n_cells = len(points) // _ROWS_PER_CELL
    sample = np.random.default_rng(0).choice(points, n_cells * _SAMPLE_PER_CELL, replace=False)
    with _repeatable():
        kmeans = KMeans(n_cells, init="random", n_init=1, max_iter=10, random_state=0).fit(sample)
    return np.unique(kmeans.cluster_centers_, axis=0)


def _keep_nearest(best: Neighbours, queries: NDArray[np.intp], found: Neighbours) -> None:
    distances = np.hstack([best.distances[queries], found.distances])
    order = distances.argsort(axis=1, kind="stable")[:, : best.rows.shape[1]]
    best.distances[queries] = np.take_along_axis(distances, order, axis=1)
    best.rows[queries] = np.take_along_axis(np.hstack([best.rows[queries], found.rows]), order, axis=1)


@contextmanager
def _repeatable() -> Iterator[None]:
    """One thread, as scikit-learn's ties and rounding depend on their number. Rough fits are good enough."""
    with one_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
