"""Rows as points, for the defenses that measure distances."""

import numpy as np
from scipy import sparse

from timberguard.data import Dataset
from timberguard.geometry.neighbours import Points, unit_features
from timberguard.geometry.points import place
from timberguard.models.cost import Size

_WIDEST_DENSE = 256


def points_of(data: Dataset) -> Points:
    """The papers' scaling to the unit cube. Texts and wide sparse rows get their main directions instead."""
    is_sparse = sparse.issparse(data.X) or data.X.ndim == 1
    if not is_sparse or data.features.shape[1] <= _WIDEST_DENSE:
        return unit_features(data.X)
    placement = place(data.features)
    return placement.points[placement.item].astype(np.float64)


def neighbour_seconds(size: Size) -> float:
    return size.rows * min(size.rows, 10_000) * (3e-9 + 6e-11 * size.features)
