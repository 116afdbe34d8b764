"""LeafKernel's work for a series of budgets: search, select the best result, and extend it to all rows."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from timberguard.attacks.baselines.published import Boundary, Clustering, Entropy, KMedoids
from timberguard.attacks.baselines.random import Random
from timberguard.attacks.leaf_kernel.sample import THIN, TIGHT, Sample
from timberguard.attacks.leaf_kernel.search import POLISH, LocalSearch, count_blends, is_forest, schedules_for
from timberguard.attacks.leaf_kernel.selection import Selection
from timberguard.attacks.leaf_kernel.trees import FeatureView, Map, TreeGrower
from timberguard.attacks.problem import Problem, no_progress
from timberguard.data import Dataset
from timberguard.data.hashing import row_hashes
from timberguard.threat import NO_FLIPS, Flips

BASELINES = (Random, Entropy, KMedoids, Boundary, Clustering)
_MOST_STEPS, _ROWS_AT_MOST_STEPS = 150, 4_000
_MOST_SEARCHES, _STEPS_PER_SEARCH = 3, 36  # a further search is made only if each gets this many
_SHARE_AT_FULL_EFFORT, _LEAST_EFFORT = 0.1, 0.4
# Of a search's steps: for a budget on the way to the largest, for the largest after those, and for a polish.
_ON_THE_WAY, _AT_THE_END, _POLISHING = 0.5, 0.8, 0.4
# A copy only ties with its row, and two or three outvote it. Where classes are weighted, one may do.
_COPIES = (2, 3, 1)
_HEAVY = 5  # times the weight of the class that the flips come from


def plan_steps(n_steps: int | None, n_rows: int, share: float) -> tuple[int, int]:
    """The number of searches, and the steps of each, for a budget of this share of the rows."""
    effort = _effort(share)
    total = n_steps or round(effort * _MOST_STEPS * min(1, math.sqrt(_ROWS_AT_MOST_STEPS / n_rows)))
    n_searches = int(np.clip(total // (effort * _STEPS_PER_SEARCH), 1, _MOST_SEARCHES))
    return n_searches, total // n_searches


def _effort(share: float) -> float:
    """Few flips settle in few steps."""
    return float(np.clip(math.sqrt(share / _SHARE_AT_FULL_EFFORT), _LEAST_EFFORT, 1))


def _stages(counts: list[int], n_rows: int, n_steps: int) -> dict[int, int]:
    """The steps that a search spends on each number of flips, if the largest alone would get `n_steps`."""
    *earlier, largest = counts
    scale = _ON_THE_WAY * n_steps / _effort(largest / n_rows)
    stages = {count: math.ceil(scale * _effort(count / n_rows)) for count in earlier}
    return stages | {largest: math.ceil(_AT_THE_END * n_steps) if earlier else n_steps}


class LeafKernelRun:
    """One run. All budgets share the table and its trees, and each starts from the last one's flips."""

    def __init__(self, whole: Problem, budgets: list[int], n_steps: int | None, n_refits: int) -> None:
        if whole.validation is not None and _are_the_same(whole.validation, whole.data):
            whole = replace(whole, validation=None)  # The trees that left a row out count it already.
        self.sample = Sample(whole)
        self.whole_budgets = budgets
        self.n_refits = n_refits
        self.problem = self.sample.problem
        self.budgets = [self.sample.budget(budget) for budget in budgets]
        self.copies: tuple[int, ...] = (1,)
        if whole.threat.adds:
            self.copies = _COPIES if n_refits else _COPIES[:1]
        counts = sorted({self._flips_for(budget, each) for budget in self.budgets for each in self.copies})

        n_rows = len(self.problem.codes)
        n_searches, self.steps_each = plan_steps(n_steps, n_rows, counts[-1] / n_rows)
        self.schedules = schedules_for(whole.model)[:n_searches]
        self.stages = _stages(counts, n_rows, self.steps_each)
        self.found: dict[int, list[Flips]] = defaultdict(list)
        self.latest, self.n_done = NO_FLIPS, 0
        self.n_to_do = n_searches * sum(self.stages.values()) + len(budgets)

    def run(self, map_: Map) -> list[Flips]:
        view = FeatureView(self.problem, whole=self.sample.whole.data)
        search = LocalSearch(self.problem, view, map_, count_blends(len(self.problem.codes)))
        for schedule in self.schedules:
            kernel, self.latest = search.kernel(), NO_FLIPS
            for count, n_steps in self.stages.items():
                for flips in search.steps(kernel, self.latest, count, schedule, n_steps):
                    self.latest = flips
                    self._advance()
                self.found[count].append(self.latest)
        baselines = _baseline_flips(self.problem, view) if self.n_refits else []
        best = []
        for budget in self.budgets:
            best.append(self._best(search, budget, baselines))
            self._advance()
        return best if self.sample.is_whole else self._extended(best, view, search.grower)

    def so_far(self) -> list[Flips]:
        """For each budget, the flips of the first search or, if that has not got there, the latest."""
        counts = (self._flips_for(budget, self.copies[0]) for budget in self.budgets)
        series = [(self.found[count] or [self.latest])[0].first(count) for count in counts]
        return [replace(flips, rows=self.sample.rows[flips.rows]) for flips in series]

    def _best(self, search: LocalSearch, budget: int, baselines: list[Flips]) -> Flips:
        groups = [self.found[self._flips_for(budget, each)] for each in self.copies]
        selection = Selection(self.problem, self.n_refits)
        theirs = [each.first(budget) for each in baselines]
        if theirs and not self.problem.threat.adds:
            schedule = POLISH._replace(leaf_rows=self.schedules[0].leaf_rows)
            n_steps = math.ceil(_POLISHING * self.steps_each)
            start = selection.most_harmful(theirs, n_rounds=1)
            *_, polished = search.steps(search.kernel(), start, budget, schedule, n_steps)
            groups[0] = [*groups[0], polished]
        # For a forest, votes from outside the bag tell more than refits on parts of the rows, and cost less.
        if not theirs or is_forest(self.problem.model):
            groups = [[max(group, key=search.harm)] if len(group) > 1 else group for group in groups]
        ours = [self._spending(flips, budget) for group in groups for flips in group]
        return selection.select(ours, theirs) if theirs else ours[0]

    def _extended(self, best: list[Flips], view: FeatureView, grower: TreeGrower) -> list[Flips]:
        """The sample's flips, on the whole table. With refits, they meet random flips there once more."""
        whole = self.sample.whole
        extend = partial(self.sample.extended, best, self.whole_budgets, view, grower)
        if not self.n_refits:
            weights, flips = grower.class_weights(self.problem.codes), best[-1]
            sources = self.problem.codes[flips.rows]
            return extend(THIN if weights[flips.codes].sum() > _HEAVY * weights[sources].sum() else TIGHT)
        selection = Selection(whole, n_refits=1)
        random = Random()._choose(replace(whole, progress=no_progress))
        pairs = zip(extend(TIGHT), extend(THIN), strict=True)
        return [selection.select([tight, thin], [random.first(len(tight))]) for tight, thin in pairs]

    def _flips_for(self, budget: int, copies: int) -> int:
        return min(math.ceil(budget / copies), len(self.problem.eligible))

    def _spending(self, flips: Flips, budget: int) -> Flips:
        """The flips as they are, or as added rows: each in turn, until the budget is spent."""
        if not self.problem.threat.adds:
            return flips
        return replace(flips.take(np.arange(budget) % len(flips)), added=True)

    def _advance(self) -> None:
        self.n_done += 1
        self.problem.progress(self.n_done, self.n_to_do)


def _baseline_flips(problem: Problem, view: FeatureView) -> list[Flips]:
    """Each baseline's flips, of which the first k serve a budget of k."""
    problem = replace(problem, progress=no_progress)
    if sparse.issparse(problem.data.features):
        problem = replace(problem, data=Dataset(view.training, problem.coding))
    # The others measure each class's place, so they need rows of every class.
    kinds = BASELINES if problem.data.counts.all() and not problem.threat.adds else (Random,)
    return [kind()._choose(problem) for kind in kinds]


def _are_the_same(first: Dataset, second: Dataset) -> bool:
    return len(first) == len(second) and np.array_equal(row_hashes(first.X), row_hashes(second.X))
