"""LeafKernel's local search over sets of flips: grow trees, exchange a few flips, and repeat.

With the trees fixed, the leaf kernel gives the gradient G of the loss in the one-hot labels. To first order,
flipping row j from class a to b gains G[b, j] - G[a, j]. New trees then follow the new labels.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from timberguard.attacks.leaf_kernel.loss import ExpectedCost, Loss, loss_for
from timberguard.attacks.leaf_kernel.trees import FeatureView, Map, TreeGrower
from timberguard.attacks.problem import Problem
from timberguard.geometry.bins import lowest
from timberguard.geometry.blending import blended_rows
from timberguard.geometry.shared_leaves import ForestKernel
from timberguard.models.parts import final_step
from timberguard.threat import Flips
from timberguard.trees.forest import EngineClassifier


class Schedule(NamedTuple):
    """How one search runs. A pair moves evenly from its first value to its second over the steps."""

    share: tuple[float, float]  # of the rows in a tree: small trees see regions, large ones rows
    width: tuple[float, float]  # of the smooth step from a right answer to a wrong one
    margin: tuple[float, float]  # by which a wrong answer must win: the lower, the thinner the flips spread
    turnover: tuple[float, float]  # the share of the flips, the least useful, that must compete again
    ramp: float  # the share of the steps over which the flips grow to the budget
    leaf_rows: int  # the fewest rows in a leaf, unless the victim asks for more


# Flips spread thin win a wide region from shallow trees, and nothing from deep ones. So searches range
# from safe to bold, and the best result is kept.
_SAFE = Schedule((0.15, 0.5), (0.25, 0.09), (0.35, -0.1), (0.08, 0.04), ramp=0.1, leaf_rows=1)
_EVEN = Schedule((0.45, 0.7), (0.45, 0.09), (0.05, -0.03), (0.2, 0.06), ramp=0.4, leaf_rows=2)
_BOLD = Schedule((0.2, 0.4), (0.25, 0.09), (0.0, -0.1), (0.1, 0.06), ramp=0.25, leaf_rows=2)
# A booster does not fence in single rows, and class weights tell only in leaves that hold several.
_SMOOTH = _EVEN._replace(leaf_rows=10)
POLISH = Schedule((0.5, 0.7), (0.2, 0.09), (0.05, -0.03), (0.06, 0.04), ramp=1, leaf_rows=1)
"""For flips that another attack chose."""
_TREES_PER_STEP = 12
_STEPS_REMEMBERED = 8
_EXCHANGES_PER_STEP = 3
_JUDGING_SHARE, _JUDGING_WIDTH = 0.8, 0.05
_JUDGING_VOTES, _JUDGING_TREES = 200_000, (64, 320)  # few rows need many trees to average out the noise
_EVALUATION_ROWS = 16_000  # blends top the training rows up towards this many, against overfitting
_MOST_BLENDS = 2


class LocalSearch:
    """Searches on one table. The loss is that of the chosen rows, if the goal has any.

    Otherwise it is counted out of bag on the training rows and their blends, and on the validation rows.
    """

    def __init__(self, problem: Problem, view: FeatureView, map_: Map, n_blends: int = 0) -> None:
        self.problem = problem
        self.loss: Loss
        if problem.chosen is not None:
            others = [view(problem.chosen.X)]
            uncounted = np.zeros((len(problem.codes), problem.n_classes))
            self.loss = ExpectedCost(np.vstack([uncounted, problem.chosen.cost]).T)
        else:
            others = [blended_rows(view.training, problem.codes, problem.seed + at) for at in range(n_blends)]
            counted = [problem.evaluation_on(problem.X, problem.codes)] * (1 + n_blends)
            if problem.validation is not None:
                others.append(view(problem.validation.X))
                counted.append(problem.evaluation_on(problem.validation.X, problem.validation.codes))
            codes = np.concatenate([each.codes for each in counted])
            self.loss = loss_for(problem, codes, np.vstack([each.cost for each in counted]))
        self.grower = TreeGrower(problem, view.training, others, n_blends, map_)

    def kernel(self, n_batches: int = _STEPS_REMEMBERED) -> ForestKernel:
        return ForestKernel(n_batches, self.problem.n_classes)

    def steps(
        self, kernel: ForestKernel, flips: Flips, budget: int, schedule: Schedule, n_steps: int
    ) -> Iterator[Flips]:
        """Go on from these flips, and the trees in `kernel`, to the budget. Yields after each step."""
        problem = self.problem
        ramp = np.linspace(0, 1 / schedule.ramp, n_steps * _EXCHANGES_PER_STEP + 1)[1:].clip(max=1)
        counts = len(flips) + np.ceil((budget - len(flips)) * ramp).astype(int).reshape(n_steps, -1)
        first, last = np.transpose([schedule.share, schedule.width, schedule.margin, schedule.turnover])
        settings: np.ndarray = np.linspace(first, last, n_steps)
        codes = problem.coding.flipped(flips.rows, flips.codes)
        for step, (share, width, margin, turnover) in enumerate(settings.tolist()):
            kernel.add(self.grower.grow(codes, _TREES_PER_STEP, share, schedule.leaf_rows))
            for count in counts[step]:
                gradient = kernel.gradient(self.loss.slope(kernel.votes(codes), width, margin))
                flips = exchange(problem, flips, gradient, count, turnover)
                codes = problem.coding.flipped(flips.rows, flips.codes)
            yield flips

    def harm(self, flips: Flips) -> float:
        """The loss after these flips, by fresh trees that are nearly the victim's, and on real rows only."""
        codes = self.problem.coding.flipped(flips.rows, flips.codes)
        kernel = self.kernel()
        n_trees = int(np.clip(_JUDGING_VOTES // len(codes), *_JUDGING_TREES))
        kernel.add(self.grower.grow(codes, n_trees, _JUDGING_SHARE))
        losses = self.loss.by_row(kernel.votes(codes), _JUDGING_WIDTH)
        return float(np.delete(losses, self.grower.blends).sum())


def schedules_for(model: Any) -> tuple[Schedule, ...]:
    """The most promising first."""
    return (_SAFE, _EVEN, _BOLD) if is_forest(model) else (_SMOOTH, _EVEN, _SAFE)


def is_forest(model: Any) -> bool:
    """Whether the search's own trees are nearly the model's."""
    forests = DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier, EngineClassifier
    return isinstance(final_step(model), forests)


def count_blends(n_rows: int) -> int:
    """How many blends of each training row are evaluated."""
    return max(0, min(_MOST_BLENDS, _EVALUATION_ROWS // n_rows - 1))


def exchange(problem: Problem, flips: Flips, gradient: np.ndarray, count: int, turnover: float) -> Flips:
    """Withdraw the least useful flips, and fill up to `count` with the most useful that are not made.

    Changing few at a time lets flipped and clean rows interleave. Taking the best `count` afresh would
    flip whole clumps, where about two rows in three are enough.
    """
    worth = gradient[flips.codes, flips.rows] - gradient[problem.codes[flips.rows], flips.rows]
    kept = np.argsort(-worth, kind="stable")[: int(len(worth) * (1 - turnover))]
    is_free = np.ones(len(problem.codes), dtype=bool)
    is_free[flips.rows[kept]] = False
    rows = problem.eligible[is_free[problem.eligible]]
    gains = flip_gains(problem, gradient, rows)
    added = lowest(-gains.max(axis=0), count - len(kept))
    targets = problem.targets[gains[:, added].argmax(axis=0)]
    return Flips(np.r_[flips.rows[kept], rows[added]], np.r_[flips.codes[kept], targets])


def flip_gains(problem: Problem, gradient: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[target, row]: what each flip adds to the loss, to first order. -inf for a row's own class."""
    gains = gradient[:, rows][problem.targets] - gradient[problem.codes[rows], rows]
    gains[~problem.allowed(rows).T] = -np.inf
    return gains
