"""Triggers worth trying: values that a tree can cut off, and that few honest rows argue against."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from timberguard.attacks.columns import column_of, lowest
from timberguard.attacks.problem import Problem

_MOST_COLUMNS, _RAREST_CATEGORIES = 256, 4
_ROWS_TO_SPLIT = 20  # boosters keep about this many rows in a leaf
# A mark costs 1 for each rival. Rows of the target class count a little, as they hide the added ones.
_PER_MARK, _PER_OTHER, _PER_SHARED = 5, 0.1, 10
_REUSE = 3.0  # each use of a mark in an earlier trigger multiplies its cost by this


class Mark(NamedTuple):
    """One value of a trigger: a column's lowest or highest, or a category."""

    column: int
    donor: int  # a row that holds it
    is_category: bool
    rivals: np.ndarray  # the honest rows, not of the target class, that a tree would cut off with it
    others: int  # the number of such rows of the target class

    def distances(self, features: Any) -> np.ndarray:
        values = column_of(features, self.column)
        gaps = np.abs(values - values[self.donor])
        return (gaps != 0).astype(np.float64) if self.is_category else np.nan_to_num(gaps, nan=np.inf)


def triggers(problem: Problem, target: int, n_columns: int, rng: np.random.Generator) -> Iterator[list[Mark]]:
    """Triggers without end, the most promising first."""
    marks = list(_marks(problem, target, rng))
    uses = np.ones(len(marks))
    while True:
        chosen = _cheapest(marks, uses, n_columns, problem)
        uses[chosen] *= _REUSE
        yield [marks[at] for at in chosen]


def _cheapest(marks: list[Mark], uses: np.ndarray, n_columns: int, problem: Problem) -> list[int]:
    """Take marks one by one, each with the fewest rivals of its own and in common with those taken."""
    sizes = np.array([len(mark.rivals) + _PER_OTHER * mark.others for mark in marks])
    if not problem.threat.adds:  # Flips need rows to fall on: about as many as the budget.
        sizes = sizes + problem.budget * np.array([len(mark.rivals) < problem.budget for mark in marks])
    columns = np.array([mark.column for mark in marks])
    costs = (sizes + _PER_MARK) * uses
    chosen: list[int] = []
    in_common = np.ones(len(problem.data), dtype=bool)
    while len(chosen) < n_columns and np.isfinite(costs).any():
        shared = np.array([in_common[mark.rivals].sum() for mark in marks]) if chosen else 0
        chosen.append(int((costs + _PER_SHARED * shared * uses).argmin()))
        costs[columns == columns[chosen[-1]]] = np.inf
        in_common &= np.bincount(marks[chosen[-1]].rivals, minlength=len(in_common)) > 0
    return chosen


def _marks(problem: Problem, target: int, rng: np.random.Generator) -> Iterator[Mark]:
    features = problem.data.features
    columns = rng.permutation(problem.threat.editable_columns(problem.data))
    if sparse.issparse(features):
        columns = columns[np.argsort(~np.isin(columns, features.indices), kind="stable")]
    is_rival, marks = problem.codes != target, []
    for column in columns[:_MOST_COLUMNS].tolist():
        values = np.ascontiguousarray(column_of(features, column))
        is_category = not sparse.issparse(features) and bool(problem.data.encoder.categorical_[column])
        for donor, near in _categories(values, is_rival) if is_category else _ends(values):
            rivals = np.flatnonzero(near & is_rival)
            marks.append(Mark(column, donor, is_category, rivals, int(near.sum()) - len(rivals)))
    # With no value at all in these columns, a gap is the only valid one.
    yield from marks or [Mark(int(columns[0]), 0, False, np.flatnonzero(is_rival), 0)]


def _ends(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for signed in values, -values:
        first = lowest(signed, _ROWS_TO_SPLIT)
        if len(first := first[~np.isnan(signed[first])]):
            near = signed < signed[first[-1]]
            yield int(first[0]), near if near.any() else signed == signed[first[0]]


def _categories(values: np.ndarray, is_rival: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    levels = np.nan_to_num(values, nan=-1).astype(np.intp) + 1
    rivals = np.bincount(levels, is_rival)[1:]
    for level in lowest(rivals, _RAREST_CATEGORIES).tolist():
        if (near := values == level).any():
            yield int(near.argmax()), near
