"""Triggers worth trying: values that a tree can cut off, and that few honest rows argue against."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from timberguard.attacks.problem import Problem
from timberguard.encoding import dense
from timberguard.geometry.bins import column_of, lowest
from timberguard.threat import NO_FLIPS
from timberguard.trees.forest import in_single_precision

_MOST_COLUMNS, _RAREST_CATEGORIES, _MOST_MARKS = 128, 4, 64
_ROWS_FOR_IMPORTANCE = 2_000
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
    marks = heapq.nsmallest(_MOST_MARKS, _marks(problem, target, rng), key=partial(_cost, problem))
    if not marks:  # With no value at all in the editable columns, a gap is the only valid one.
        marks = [Mark(int(problem.threat.editable_columns(problem.data)[0]), 0, False, NO_FLIPS.rows, 0)]
    uses = np.ones(len(marks))
    while True:
        chosen = _cheapest(marks, uses, n_columns, problem)
        uses[chosen] *= _REUSE
        yield [marks[at] for at in chosen]


def _cost(problem: Problem, mark: Mark) -> float:
    # Flips need rows to fall on: about as many as the budget.
    is_too_rare = not problem.threat.adds and len(mark.rivals) < problem.budget
    return _PER_MARK + len(mark.rivals) + _PER_OTHER * mark.others + (problem.budget if is_too_rare else 0)


def _cheapest(marks: list[Mark], uses: np.ndarray, n_columns: int, problem: Problem) -> list[int]:
    """Take marks one by one, each with the fewest rivals of its own and in common with those taken."""
    columns = np.array([mark.column for mark in marks])
    costs = uses * [_cost(problem, mark) for mark in marks]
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
    if is_sparse := sparse.issparse(features):
        is_empty = np.bincount(features.indices, minlength=features.shape[1])[columns] == 0
        columns = columns[np.argsort(is_empty, kind="stable")]
    columns = columns[:_MOST_COLUMNS]
    features = features[:, columns].tocsc() if is_sparse else features
    is_rival, places = problem.codes != target, np.arange(len(columns))
    if problem.threat.editable is None:
        rows = rng.permutation(len(is_rival))[:_ROWS_FOR_IMPORTANCE]
        sample = features[rows] if is_sparse else features[rows][:, columns]
        places = lowest(_importances(sample, is_rival[rows], problem.seed), -(-len(columns) // 2))
    for at in places.tolist():
        column = int(columns[at])
        values = np.ascontiguousarray(column_of(features, at if is_sparse else column))
        is_category = not is_sparse and bool(problem.data.encoder.categorical_[column])
        for donor, near in _categories(values, is_rival) if is_category else _ends(values):
            rivals = np.flatnonzero(near & is_rival)
            yield Mark(column, donor, is_category, rivals, int(near.sum()) - len(rivals))


def _importances(features: Any, is_rival: np.ndarray, seed: int) -> np.ndarray:
    """A value in a column that matters would get rows past the clean model too, with no poisoning."""
    forest = RandomForestClassifier(16, max_leaf_nodes=16, random_state=seed)
    return forest.fit(in_single_precision(dense(features)), is_rival).feature_importances_


def _ends(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for signed in values, -values:
        if np.isnan(least := np.fmin.reduce(signed)):
            return
        near = is_least = signed == least
        if is_least.sum() < _ROWS_TO_SPLIT:
            near = is_least | (signed < np.fmax.reduce(signed[lowest(signed, _ROWS_TO_SPLIT)]))
        yield int(is_least.argmax()), near


def _categories(values: np.ndarray, is_rival: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    levels = np.nan_to_num(values, nan=-1).astype(np.intp) + 1
    rivals = np.bincount(levels, is_rival)[1:]
    for level in lowest(rivals, _RAREST_CATEGORIES).tolist():
        if (near := values == level).any():
            yield int(near.argmax()), near
