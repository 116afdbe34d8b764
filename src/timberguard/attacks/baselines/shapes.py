"""Attacks of a plain shape: regions, the ends of a column, whole classes.

They need neither the model nor much time, and each seed gives another shape. A solid patch of flipped rows
looks like an honest one, so they are what gets past a defense that waits for evidence.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Problem
from timberguard.errors import InputError, check_count, unknown
from timberguard.geometry.bins import bins_of, column_of, lowest
from timberguard.threat import Flips
from timberguard.threat.edits import column_names

_SIDES = ("low", "high")
_COLUMNS_TRIED = 20


class Shape(Attack):
    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        return 0.005 + 1e-7 * n_rows


class Region(Shape):
    """Flip the eligible rows nearest to a random one, on rank-scaled features.

    Their target is the allowed class that has the nearest row.

    Parameters
    ----------
    pockets : int
        The number of such regions. They grow in turn.
    """

    def __init__(self, pockets: int = 1, *, random_state: Any = 0) -> None:
        self.pockets = pockets
        self.random_state = random_state

    def check_parameters(self) -> None:
        check_count("pockets", self.pockets)

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        return 0.005 + n_features * (2e-4 + n_rows * (5e-8 + 3e-9 * self.pockets))

    def _choose(self, problem: Problem) -> Flips:
        bins = bins_of(problem.data)
        rows, codes = [], []
        for centre in np.random.default_rng(problem.seed).choice(problem.eligible, self.pockets):
            distances = bins.distances(centre)
            nearest = np.full(problem.n_classes, np.inf, dtype=distances.dtype)
            np.minimum.at(nearest, problem.codes, distances)
            rows.append(problem.eligible[lowest(distances[problem.eligible], problem.budget)])
            codes.append(_first_allowed(problem, rows[-1], nearest))
            problem.progress(len(rows), self.pockets)
        in_turn = Flips(np.ravel(rows, order="F"), np.ravel(codes, order="F"))
        return in_turn.take(np.flatnonzero(~pd.Index(in_turn.rows).duplicated())[: problem.budget])


class Extremes(Shape):
    """Flip the eligible rows that are lowest or highest in one column, or are of one category.

    A second, random column breaks ties. The rows get one target, drawn from those allowed.

    Parameters
    ----------
    column : name or position, optional
        By default a random one.
    side : "low" or "high", optional
        By default a random one. A column of categories has no sides: a random row's category is taken.
    """

    def __init__(self, column: Any = None, side: str | None = None, *, random_state: Any = 0) -> None:
        self.column = column
        self.side = side
        self.random_state = random_state

    def check_parameters(self) -> None:
        if self.side is not None and self.side not in _SIDES:
            raise unknown("side", self.side, _SIDES)

    def _choose(self, problem: Problem) -> Flips:
        rng = np.random.default_rng(problem.seed)
        first = _order_in(problem, self._column(problem, rng), self.side, rng)
        second = _order_in(problem, _varying_column(problem, rng), None, rng)
        near = np.flatnonzero(first <= first[lowest(first, problem.budget)[-1]])
        rows = problem.eligible[near[np.lexsort([second[near], first[near]])[: problem.budget]]]
        problem.progress(1, 1)
        return Flips(rows, _first_allowed(problem, rows, rng.random(problem.n_classes)))

    def _column(self, problem: Problem, rng: np.random.Generator) -> int:
        if self.column is None:
            return _varying_column(problem, rng)
        if self.column not in (names := column_names(problem.X)):
            raise unknown("column", self.column, names)
        return names.index(self.column)


class WholeClasses(Shape):
    """Flip all the rows of the smallest class, then of the next, and so on, to the largest allowed class.

    The goal's class, if it has one, comes first. A class that is mostly out of reach comes last.

    Parameters
    ----------
    share : float
        How much of each class to flip before moving on. Most models lose a class at about 0.7.
    """

    def __init__(self, share: float = 1.0, *, random_state: Any = 0) -> None:
        self.share = share
        self.random_state = random_state

    def check_parameters(self) -> None:
        if not (isinstance(self.share, int | float) and 0 < self.share <= 1):
            raise InputError(f"share must be above 0 and at most 1, not {self.share!r}.")

    def _choose(self, problem: Problem) -> Flips:
        rows = np.random.default_rng(problem.seed).permutation(problem.eligible)
        codes, sizes = problem.codes[rows], problem.data.counts
        is_safe = 2 * np.bincount(codes, minlength=len(sizes)) <= sizes
        is_aside = problem.data.classes != getattr(problem.goal, "label", None)
        turns = np.argsort(np.lexsort([sizes, is_safe, is_aside]))
        is_spare = pd.Series(codes).groupby(codes).cumcount().to_numpy() >= self.share * sizes[codes]
        rows = rows[lowest(turns[codes] + len(sizes) * is_spare, problem.budget)]
        problem.progress(1, 1)
        return Flips(rows, _first_allowed(problem, rows, -turns))


def _first_allowed(problem: Problem, rows: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """For each row, the lowest rated of the targets that is not its own class."""
    best = problem.targets[lowest(ratings[problem.targets], 2)]
    return np.where(problem.codes[rows] == best[0], best[-1], best[0])


def _varying_column(problem: Problem, rng: np.random.Generator) -> int:
    features = problem.data.features
    # In a sparse table a column is drawn as often as it is filled.
    pool = features.indices if sparse.issparse(features) and features.nnz else np.arange(features.shape[1])
    for column in rng.choice(pool, _COLUMNS_TRIED).tolist():
        if len(pd.unique(column_of(features, column)[problem.eligible[:1000]])) > 1:
            break
    return column


def _order_in(problem: Problem, column: int, side: str | None, rng: np.random.Generator) -> np.ndarray:
    """A number for each eligible row, lowest for those to flip. Gaps come last."""
    features = problem.data.features
    values = column_of(features, column)[problem.eligible]
    if not sparse.issparse(features) and problem.data.encoder.categorical_[column]:
        values = np.nan_to_num(values, nan=-1)
        return (values - rng.choice(values)) % (values.max() + 2)
    return np.nan_to_num(values if (side or rng.choice(_SIDES)) == "low" else -values, nan=np.inf)
