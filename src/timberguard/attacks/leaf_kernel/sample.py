"""On a large table LeafKernel searches a sample, and then routes all rows through the sample's trees."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from timberguard.attacks.leaf_kernel.trees import FeatureView, TreeGrower
from timberguard.attacks.problem import Problem
from timberguard.encoding import take_rows
from timberguard.engine.growth import find_leaves
from timberguard.scoring.measure import Measure
from timberguard.threat import Flips

USUAL_ROWS, _MOST_ROWS = 20_000, 100_000
_FEWEST_OF_A_KIND = 400
WORTH_SAMPLING = 2.5  # times the sample's size
_TREES, _SHARE = 16, 0.7
_ROWS_AT_ONCE = 32_768


class Spread(NamedTuple):
    """How closely the flips of the whole table follow the sample's."""

    leaf_rows: int
    power: float  # of the leaf mates' share of flips, to which a row's chance is proportional


# Averaging over trees blurs a region's edge, where flips are too thin to win. A high power restores it.
TIGHT = Spread(leaf_rows=2, power=4)
# Flips to a heavily weighted class win even where they are few, and are wasted in clumps.
THIN = Spread(leaf_rows=20, power=0.3)


class Sample:
    """The rows to search, which are all of a small table, and the task on them."""

    def __init__(self, whole: Problem) -> None:
        self.whole = self.problem = whole
        self.rows = _drawn(whole)
        self.is_whole = len(self.rows) == len(whole.codes)
        if not self.is_whole:
            self.problem = whole.on_rows(self.rows)
            self.problem = replace(self.problem, budget=self.budget(whole.budget))
        if (held := whole.validation) is not None and len(held) > USUAL_ROWS:
            rows = np.random.default_rng(whole.seed).choice(len(held), USUAL_ROWS, replace=False)
            self.problem = replace(self.problem, validation=held.take(np.sort(rows)))

    def budget(self, whole_budget: int) -> int:
        """As large a share of the sample's eligible rows."""
        return math.ceil(whole_budget * len(self.problem.eligible) / len(self.whole.eligible))

    def extended(
        self, series: list[Flips], budgets: list[int], view: FeatureView, grower: TreeGrower, spread: Spread
    ) -> list[Flips]:
        """For each set of flips in the sample, one that spends its budget alike on the whole table.

        The more of a row's eligible leaf mates were flipped, the likelier it is to be.
        """
        whole = self.whole
        forests = [_Densities(self.problem, grower, flips, spread) for flips in series]
        estimates: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in series]
        for part in np.array_split(whole.eligible, math.ceil(len(whole.eligible) / _ROWS_AT_ONCE)):
            rows = view(take_rows(whole.X, part))
            for found, forest in zip(estimates, forests, strict=True):
                found.append(forest.at(rows))
        return [
            self._drawn_flips(flips, budget, *map(np.concatenate, zip(*found, strict=True)))
            for flips, budget, found in zip(series, budgets, estimates, strict=True)
        ]

    def _drawn_flips(self, like: Flips, budget: int, chances: np.ndarray, targets: np.ndarray) -> Flips:
        """Priority sampling: the rows with the largest chance / u, for u uniform in (0, 1]."""
        whole, rng = self.whole, np.random.default_rng(self.whole.seed)
        n_distinct = min(math.ceil(budget * len(np.unique(like.rows)) / len(like)), len(chances))
        priority = (chances.astype(np.float64) + 1e-12) / (1 - rng.random(len(chances)))
        best = np.resize(np.argsort(-priority, kind="stable")[:n_distinct], budget)
        rows, codes = whole.eligible[best], targets[best].astype(np.intp)
        is_unchanged = codes == whole.codes[rows]
        codes[is_unchanged] = whole.targets[whole.allowed(rows[is_unchanged]).argmax(axis=1)]
        return Flips(rows, codes, added=like.added)


class _Densities:
    """Trees on the eligible rows, after some flips. A leaf holds the share that got each target."""

    def __init__(self, problem: Problem, grower: TreeGrower, flips: Flips, spread: Spread) -> None:
        codes = problem.coding.flipped(flips.rows, flips.codes)
        self.targets, self.power = problem.targets, spread.power
        is_eligible = np.isin(np.arange(len(codes)), problem.eligible)
        self.trees, _ = grower.trees(codes, _TREES, _SHARE, spread.leaf_rows, is_eligible)
        got = np.where(codes != problem.codes, codes, -1)[problem.eligible]
        rows, self.shares = grower.rows[problem.eligible], []
        for tree, leaves in zip(self.trees, grower.leaves(self.trees, rows), strict=True):
            counts = [np.bincount(leaves[got == target], minlength=len(tree.left)) for target in self.targets]
            sizes = np.bincount(leaves, minlength=len(tree.left)).clip(1)
            self.shares.append(np.transpose(counts / sizes).astype(np.float32, order="C"))

    def at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its relative chance of a flip, and its leaf mates' commonest target."""
        pairs = zip(self.trees, self.shares, strict=True)
        shares = np.mean([each.take(find_leaves(tree, rows), axis=0) for tree, each in pairs], axis=0)
        return shares.sum(axis=1) ** self.power, self.targets[shares.argmax(axis=1)].astype(np.int32)


def _drawn(problem: Problem) -> np.ndarray:
    """A uniform sample, larger where the rows that matter are rare, with a row of each kind."""
    n_rows, goal = len(problem.codes), problem.goal
    if n_rows <= WORTH_SAMPLING * USUAL_ROWS:
        return np.arange(n_rows)
    assert isinstance(goal, Measure)
    counted = goal.counted_rows(problem.X)
    if goal.label is not None:
        counted = counted & (problem.codes == problem.coding.code_of(goal.label))
    rarest = max(1, min(len(problem.eligible), counted.sum(), np.sort(problem.data.counts)[-2]))
    size = int(np.clip(_FEWEST_OF_A_KIND * n_rows / rarest, USUAL_ROWS, _MOST_ROWS))
    if n_rows <= WORTH_SAMPLING * size:
        return np.arange(n_rows)
    order = np.random.default_rng(problem.seed).permutation(n_rows)
    weighs = np.ones(n_rows, bool) if problem.data.weights is None else problem.data.weights > 0
    # A kind is a class, with one bit each for having weight, being counted and being eligible.
    kinds = 8 * problem.codes + 4 * weighs + 2 * counted + np.isin(np.arange(n_rows), problem.eligible)
    return np.union1d(order[:size], order[np.unique(kinds[order], return_index=True)[1]])
