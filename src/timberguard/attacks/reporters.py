"""Which reporters an attacker would take over.

Size alone misleads: a few flips where nobody else reports do more than many among honest rows. So a greedy
forward selection compares sets of reporters by LeafKernel's out-of-bag loss. Its trees are not the victim,
so cross-validation of the user's model chooses among the few best sets.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from timberguard.attacks.leaf_kernel.search import LocalSearch, flip_gains
from timberguard.attacks.leaf_kernel.selection import Selection
from timberguard.attacks.leaf_kernel.trees import FeatureView
from timberguard.attacks.problem import Problem
from timberguard.geometry.bins import lowest
from timberguard.threat import NO_FLIPS, Flips

_MOST_ROWS = 20_000
_BATCHES, _TREES_PER_BATCH, _SHARE, _LEAF_ROWS = 16, 2, 0.5, 3
_WIDTH_OF_THE_LOSS, _WIDTH_OF_THE_SLOPE = 0.1, 0.3  # of the smooth step from a right answer to a wrong one
_SHORTLIST, _MOST_ROUNDS, _MOST_DIRECTIONS = 24, 5, 3
_FINALISTS, _FOLDS = 3, 3


class _Plan(NamedTuple):
    loss: float
    reporters: list[int]
    is_largest: bool
    source: int | None
    flips: Flips  # in the sample


def of_the_largest(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Those of these rows that belong to the reporters who have most of them. Without reporters, all."""
    if problem.threat.compromised is None:
        return rows
    owners = problem.threat.owners(len(problem.data))[0][rows]
    return rows[np.isin(owners, lowest(-np.bincount(owners), problem.threat.compromised))]


def of_the_worst(problem: Problem) -> np.ndarray:
    """The eligible rows of the reporters who can do most harm."""
    assert problem.threat.compromised is not None
    owners = problem.threat.owners(len(problem.data))[0]
    if len(np.unique(owners[problem.eligible])) <= problem.threat.compromised:
        return problem.eligible
    search = _ReporterSearch(problem, owners)
    sizes = np.bincount(problem.codes[problem.eligible])
    # Flips in opposite directions can cancel, so each large class is also tried alone.
    sources = lowest(-sizes, min(_MOST_DIRECTIONS, int(np.count_nonzero(sizes)))).tolist()
    directions = [None, *sources] if len(sources) > 1 else [None]
    plans = [plan for source in directions for plan in search.plans(source, problem.threat.compromised)]
    plans.sort(key=lambda plan: -plan.loss)
    # The largest reporters are always a finalist.
    largest = next(plan for plan in plans if plan.is_largest)
    finalists = [largest, *[plan for plan in plans if plan is not largest][: _FINALISTS - 1]]
    plan = plans[0]
    if problem.chosen is None:
        worst = Selection(search.problem, _FOLDS).most_harmful([each.flips for each in finalists], _FOLDS)
        plan = next(each for each in finalists if each.flips is worst)
    rows = problem.eligible[np.isin(owners[problem.eligible], plan.reporters)]
    one_way = rows[problem.codes[rows] == plan.source]
    # Under a budget that binds, the attack chooses among the rows by itself.
    return one_way if 0 < len(one_way) < problem.budget else rows


class _ReporterSearch:
    """Rates sets of reporters on a sample of the rows."""

    def __init__(self, whole: Problem, owners: np.ndarray) -> None:
        rng = np.random.default_rng(whole.seed)
        rows = np.sort(rng.permutation(len(owners))[:_MOST_ROWS])
        budget = math.ceil(whole.budget * len(rows) / len(owners))
        self.problem = problem = replace(whole.on_rows(rows), budget=budget, validation=None)
        self.owners = owners[rows]
        self.sizes = np.bincount(owners[whole.eligible], minlength=owners.max() + 1)

        aimed_at = None if whole.chosen is None else whole.chosen.X
        search = LocalSearch(problem, FeatureView(problem, whole=whole.data, aimed_at=aimed_at), map)
        self.loss, self.kernel = search.loss, search.kernel(_BATCHES)
        for batch in range(_BATCHES):
            codes = problem.codes
            if batch % 2:  # Trees grown after some reporters have lied find where those work alone.
                lies = rng.integers(2, size=len(self.sizes))[self.owners]
                codes = (codes + lies) % problem.n_classes
            self.kernel.add(search.grower.grow(codes, _TREES_PER_BATCH, _SHARE, _LEAF_ROWS))

    def plans(self, source: int | None, count: int) -> list[_Plan]:
        """The largest reporters, and the sets that a search finds from nobody and from the very largest."""
        rows = self.problem.eligible
        if source is not None:
            rows = rows[self.problem.codes[rows] == source]
        count = min(count, int(np.count_nonzero(self.sizes)))
        largest = self._ranked(rows, None)[:count].tolist()
        found = [self._extended([], count, rows), self._extended(largest[:1], count, rows)]
        gains = self._gains(NO_FLIPS, rows)
        plans: list[_Plan] = []
        for reporters in dict.fromkeys(tuple(sorted(each)) for each in [largest, *found]):
            flips = self._flips(list(reporters), rows, gains)
            is_largest = set(reporters) == set(largest)
            plans.append(_Plan(self._loss(flips), list(reporters), is_largest, source, flips))
        return plans

    def _extended(self, taken: list[int], count: int, rows: np.ndarray) -> list[int]:
        """Add the reporters that raise the loss most, one at a time or, if many, in batches."""
        gains = self._gains(NO_FLIPS, rows)
        while len(taken) < count:
            gains = self._gains(self._flips(taken, rows, gains), rows)
            order = self._ranked(rows, gains.max(axis=0).clip(0))
            order = order[~np.isin(order, taken) & (self.sizes[order] > 0)]
            losses = [self._loss(self._flips([*taken, each], rows, gains)) for each in order[:_SHORTLIST]]
            order[:_SHORTLIST] = order[np.argsort(np.negative(losses), kind="stable")]
            taken = [*taken, *order[: math.ceil(count / _MOST_ROUNDS)].tolist()][:count]
        return taken

    def _ranked(self, rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """All reporters, by the falling weight of their share of these rows, and then by size."""
        return np.lexsort([-self.sizes, -np.bincount(self.owners[rows], weights, len(self.sizes))])

    def _flips(self, reporters: list[int], rows: np.ndarray, gains: np.ndarray) -> Flips:
        """The budget, spent on the best of these reporters' rows."""
        theirs = np.flatnonzero(np.isin(self.owners[rows], reporters))
        best = theirs[lowest(-gains[:, theirs].max(axis=0), self.problem.budget)]
        return Flips(rows[best], self.problem.targets[gains[:, best].argmax(axis=0)])

    def _votes(self, flips: Flips) -> np.ndarray:
        return self.kernel.votes(self.problem.coding.flipped(flips.rows, flips.codes))

    def _loss(self, flips: Flips) -> float:
        return float(self.loss.by_row(self._votes(flips), _WIDTH_OF_THE_LOSS).sum())

    def _gains(self, made: Flips, rows: np.ndarray) -> np.ndarray:
        slope = self.loss.slope(self._votes(made), _WIDTH_OF_THE_SLOPE, margin=0)
        return flip_gains(self.problem, self.kernel.gradient(slope), rows)
