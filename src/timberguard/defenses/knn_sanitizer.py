"""Label sanitization by nearest neighbours (Paudice, Muñoz-González and Lupu, 2018)."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import mode

from timberguard.data import Dataset
from timberguard.defenses.base import Defense, check_share, counted_rows
from timberguard.errors import check_count
from timberguard.geometry.neighbours import nearest_neighbours
from timberguard.geometry.points import unit_points
from timberguard.models.cost import Size

_NEIGHBOURS_AT_ONCE = 12
# Under each table's encoder, which all its labellings share and which ends with it.
_SEARCHES: WeakKeyDictionary[Any, dict[tuple[int, bytes], NDArray[np.intp]]] = WeakKeyDictionary()


class KNNSanitizer(Defense):
    """Give each row the label that its neighbours agree on, then fit.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        The model to fit. By default, a decision tree.
    n_neighbors : int
        How many other rows are asked.
    threshold : float
        The share of them that must agree.
    n_rounds : int
        How often all rows are relabelled, each time from the last round's labels.

    Attributes
    ----------
    labels_ : the training labels after sanitization, in y's own type
    caught_ : bool array, true for each relabelled row
    changes_ : DataFrame with the `row`, `label` and `new_label` of each, under X's index
    estimator_ : the fitted copy of `estimator`
    """

    def __init__(
        self, estimator: Any = None, n_neighbors: int = 8, threshold: float = 0.75, n_rounds: int = 1
    ) -> None:
        self.estimator = estimator
        self.n_neighbors = n_neighbors
        self.threshold = threshold
        self.n_rounds = n_rounds

    def cost(self, size: Size) -> float:
        return 0.01 + neighbour_seconds(size) + super().cost(size)

    def _fit(self, data: Dataset) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_rounds", self.n_rounds)
        check_share("threshold", self.threshold)
        codes, counted = data.codes.copy(), counted_rows(data)
        neighbours = _neighbours(data, counted, self.n_neighbors)
        if neighbours.size:
            for _ in range(self.n_rounds):
                codes[counted] = _relabel(codes[counted], codes[neighbours], self.threshold)

        self.labels_ = data.labels.like_y(codes)
        self.caught_ = codes != data.codes
        rows = np.flatnonzero(self.caught_)
        before, after = data.labels.decode(data.codes[rows]), data.labels.decode(codes[rows])
        self.changes_ = pd.DataFrame({"row": rows, "label": before, "new_label": after}, data.index[rows])
        self.model_ = self._fit_model(data.relabelled(codes))


def neighbour_seconds(size: Size) -> float:
    return size.rows * min(size.rows, 10_000) * (3e-9 + 6e-11 * size.features)


def _neighbours(data: Dataset, rows: NDArray[np.intp], k: int) -> NDArray[np.intp]:
    """For each of these rows, the positions of the `k` nearest others. One search serves a whole grid."""
    searches = _SEARCHES.setdefault(data.encoder, {})
    searched = max(k, _NEIGHBOURS_AT_ONCE)
    key = searched, rows.tobytes()
    if key not in searches:
        searches[key] = rows[nearest_neighbours(unit_points(data)[rows], searched).rows]
    return searches[key][:, :k]


def _relabel(
    codes: NDArray[np.intp], neighbour_codes: NDArray[np.intp], threshold: float
) -> NDArray[np.intp]:
    commonest, support = mode(neighbour_codes, axis=1)
    own_support = (neighbour_codes == codes[:, None]).sum(axis=1)
    is_outvoted = (support / neighbour_codes.shape[1] >= threshold) & (support > own_support)
    # A class that would lose every row is rare or scattered, and flips alone do not explain that.
    return np.where(is_outvoted & np.isin(codes, codes[~is_outvoted]), commonest, codes)
