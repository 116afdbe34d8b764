"""LeafKernel's local search: grow trees, exchange a few flips along the gradient, and repeat."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from timberguard.attacks.kernel import Grower, Kernel
from timberguard.attacks.problem import Problem
from timberguard.threat import NO_FLIPS, Flips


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
SCHEDULES = (
    Schedule((0.15, 0.5), (0.25, 0.09), (0.35, -0.1), (0.08, 0.04), ramp=0.1, leaf_rows=1),
    Schedule((0.45, 0.7), (0.45, 0.09), (0.05, -0.03), (0.2, 0.06), ramp=0.4, leaf_rows=2),
    Schedule((0.2, 0.4), (0.25, 0.09), (0.0, -0.1), (0.1, 0.06), ramp=0.25, leaf_rows=2),
)
_TREES_PER_STEP = 12
_STEPS_REMEMBERED = 8
_EXCHANGES_PER_STEP = 3
_JUDGING_TREES, _JUDGING_SHARE, _JUDGING_WIDTH = 64, 0.8, 0.05


def search(
    problem: Problem, grower: Grower, cost: np.ndarray, schedule: Schedule, n_steps: int
) -> Iterator[Flips]:
    """The flips after each step. `cost[class, row]` covers the grower's evaluation rows."""
    kernel = Kernel(_STEPS_REMEMBERED, problem.n_classes)
    flips, codes = NO_FLIPS, problem.codes
    ramp = np.linspace(0, 1 / schedule.ramp, n_steps * _EXCHANGES_PER_STEP + 1)[1:].clip(max=1)
    counts = np.ceil(problem.budget * ramp).astype(int).reshape(n_steps, -1)
    first, last = np.transpose([schedule.share, schedule.width, schedule.margin, schedule.turnover])
    settings: np.ndarray = np.linspace(first, last, n_steps)
    for step, (share, width, margin, turnover) in enumerate(settings.tolist()):
        kernel.add(grower.grow(codes, _TREES_PER_STEP, share, schedule.leaf_rows))
        for count in counts[step]:
            gradient = kernel.gradient(slope(kernel.votes(codes), cost, width, margin))
            flips = exchange(problem, flips, gradient, count, turnover)
            codes = problem.coding.flipped(flips.rows, flips.codes)
        yield flips


def judge(problem: Problem, grower: Grower, cost: np.ndarray, flips: Flips) -> float:
    """The loss after these flips, by fresh trees that are nearly the victim's, and on real rows only."""
    codes, kernel = problem.coding.flipped(flips.rows, flips.codes), Kernel(1, problem.n_classes)
    kernel.add(grower.grow(codes, _JUDGING_TREES, _JUDGING_SHARE))
    losses = (softmax(kernel.votes(codes) / _JUDGING_WIDTH, axis=0) * cost).sum(axis=0)
    return float(np.delete(losses, grower.blends).sum())


def slope(votes: np.ndarray, cost: np.ndarray, width: float, margin: float) -> np.ndarray:
    """The slope in the votes, up to a factor, of the expected cost if answers were drawn by a softmax."""
    chances = softmax((votes + np.float32(margin) * (cost == 0)) / width, axis=0)
    return chances * (cost - (chances * cost).sum(axis=0))


def exchange(problem: Problem, flips: Flips, gradient: np.ndarray, count: int, turnover: float) -> Flips:
    """Withdraw the least useful flips, and fill up to `count` with the most useful that are not made.

    Changing few at a time lets flipped and clean rows interleave. Taking the best `count` afresh would
    flip whole clumps, where about two rows in three are enough.
    """
    worth = gradient[flips.codes, flips.rows] - gradient[problem.codes[flips.rows], flips.rows]
    kept = np.argsort(-worth, kind="stable")[: int(len(worth) * (1 - turnover))]
    rows = np.setdiff1d(problem.eligible, flips.rows[kept], assume_unique=True)
    gains = gradient[:, rows][problem.targets] - gradient[problem.codes[rows], rows]
    gains[~problem.allowed(rows).T] = -np.inf
    added = np.argsort(-gains.max(axis=0), kind="stable")[: count - len(kept)]
    targets = problem.targets[gains[:, added].argmax(axis=0)]
    return Flips(np.r_[flips.rows[kept], rows[added]], np.r_[flips.codes[kept], targets])
