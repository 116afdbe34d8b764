"""The search for the best condition on a column, as in subgroup discovery.

Every condition is a cut: it keeps the rows that lie lowest along an axis, such as a column, its negative, or
the indicator of some categories. So one sort and one running sum rate all the cuts of an axis at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from timberguard.rules.rule import Condition, Operator

_MOST_CATEGORIES = 3


class Axis(NamedTuple):
    """A condition without its threshold. `levels` are the category codes of "in" and "not in"."""

    column: int
    operator: Operator
    levels: tuple[float, ...] = ()

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """From the column's encoded values, numbers that are lowest where the condition holds."""
        if self.operator in ("<=", ">"):
            return values if self.operator == "<=" else -values
        is_member = np.isin(values, self.levels) if self.levels else np.isnan(values)
        return np.where(is_member, -1.0, 0.0) if self.operator in ("in", "missing") else is_member


class Cut(NamedTuple):
    """The rows whose coordinate on an axis is below `bound`."""

    axis: Axis
    bound: float

    def condition(self, X: Any) -> Condition:
        column, operator, levels = self.axis
        thresholds = {"<=": np.nextafter(self.bound, -np.inf), ">": -self.bound}
        return Condition.of(X, column, operator, thresholds.get(operator, levels))


class Cuts:
    """All cuts of some rows. Arrays are [axis, k], where cut k keeps the k + 1 lowest rows."""

    def __init__(self, axes: list[Axis], coordinates: np.ndarray) -> None:
        self.axes = axes
        self.order = np.argsort(coordinates, axis=1)
        self.sorted = np.take_along_axis(coordinates, self.order, axis=1)
        # A cut lies between two different values. Gaps sort last, so no threshold keeps them.
        self.is_valid = np.diff(self.sorted, append=np.nan) > 0

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """The total weight of the rows that each cut keeps."""
        return weights[self.order].cumsum(axis=1)

    def cut(self, axis: int, k: int) -> Cut:
        return Cut(self.axes[axis], float(self.sorted[axis, k : k + 2].mean()))


def best_cut(
    column: int,
    values: np.ndarray,
    is_category: bool,
    wanted: np.ndarray,
    others: np.ndarray,
    quality: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[float, Cut]:
    """The highest quality of any cut of one column, and that cut. Without any, the quality is -inf.

    Each row has a weight among the `wanted` rows or among the `others`. `quality` is a function of the two
    weights that a cut keeps: its true positives and its false positives.
    """
    is_known, axes = ~np.isnan(values), []
    if not is_known.all():
        axes += [Axis(column, "missing"), Axis(column, "present")]
    if is_category:
        levels, codes = np.unique(values[is_known], return_inverse=True)
        hits, misses = np.bincount(codes, wanted[is_known]), np.bincount(codes, others[is_known])
        purest = levels[np.argsort(-hits / (hits + misses + 1), kind="stable")]
        axes += [Axis(column, "in", tuple(purest[:count])) for count in range(1, _MOST_CATEGORIES + 1)]
    else:
        axes += [Axis(column, "<="), Axis(column, ">")]
    cuts = Cuts(axes, np.array([axis.coordinates(values) for axis in axes], dtype=np.float64))
    qualities = np.where(cuts.is_valid, quality(cuts.sums(wanted), cuts.sums(others)), -np.inf)
    return qualities.max(), cuts.cut(*divmod(int(qualities.argmax()), len(values)))
