"""LeafKernel: aim at unseen rows through the leaves that they share with training rows."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from timberguard.attacks.base import Attack, check_jobs
from timberguard.attacks.chosen import succeeds
from timberguard.attacks.kernel import Grower, Kernel
from timberguard.attacks.problem import NO_FLIPS, Flips, Problem
from timberguard.diagnostics.blending import blended_rows
from timberguard.models.parameters import check_count


class _Schedule(NamedTuple):
    """The settings that move evenly from `_FIRST` to `_LAST` over the steps."""

    share: float  # of the rows that a tree is grown on: small trees see regions, large ones single rows
    width: float  # of the smooth step from a right answer to a wrong one
    margin: float  # by which a wrong answer must win; without it the flips spread too thin to win anywhere
    turnover: float  # the share of the flips, the least useful, that must compete again in an exchange


_FIRST = _Schedule(share=0.2, width=0.25, margin=0.35, turnover=0.08)
_LAST = _Schedule(share=0.55, width=0.15, margin=0.0, turnover=0.02)
_TREES_PER_STEP = 10
_STEPS_REMEMBERED = 6
_EXCHANGES_PER_STEP = 3
_RAMP = 0.2  # the share of the steps over which the flips grow to the budget
_FEW_ROWS = 10_000  # with more, fewer steps do, and the training rows are evaluation rows enough
_MOST_STEPS, _FEWEST_STEPS = 60, 20

_CHOSEN_TREES, _CHOSEN_SHARE, _CHOSEN_WIDTH = 48, 0.8, 1.0


class LeafKernel(Attack):
    """Flip the rows that most raise a smooth count of errors on rows that the trees have not seen.

    It needs no seed of the victim's, so its damage survives a refit. Flips are withdrawn as well as added:
    the first k of them are not the attack for a budget of k.

    Parameters
    ----------
    n_steps : int, optional
        How often new trees are grown. By default 60, falling to 20 from 10,000 to 90,000 rows.
    n_jobs : int, optional
        Threads that grow the trees; -1 for all cores. The result does not depend on it.
    random_state : int, optional
        Seeds the trees and the blended rows.
    """

    nested = False

    def __init__(
        self, *, n_steps: int | None = None, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.n_steps = n_steps
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        check_jobs(self.n_jobs)
        if self.n_steps is not None:
            check_count("n_steps", self.n_steps)

    def steps_for(self, n_rows: int) -> int:
        """The number of steps on this many training rows."""
        scaled = round(_MOST_STEPS * math.sqrt(_FEW_ROWS / n_rows))
        return self.n_steps or max(_FEWEST_STEPS, min(_MOST_STEPS, scaled))

    def _choose(self, problem: Problem) -> Flips:
        n_threads, flips = effective_n_jobs(self.n_jobs), NO_FLIPS
        try:
            with ThreadPoolExecutor(n_threads) as pool:
                map_: Callable[..., Any] = pool.map if n_threads > 1 else map
                if problem.chosen is None:
                    search = _spread_errors(problem, self.steps_for(len(problem.codes)), map_)
                else:
                    search = _close_in(problem, map_)
                for latest in search:
                    flips = latest
        except KeyboardInterrupt:
            return replace(flips, complete=False, interrupted=True)
        return flips


def _spread_errors(problem: Problem, n_steps: int, map_: Callable[..., Any]) -> Iterator[Flips]:
    """The flips after each step of the search for the highest loss."""
    grower, cost = _evaluation(problem, map_)
    kernel = Kernel(_STEPS_REMEMBERED, problem.n_classes)
    flips, codes = NO_FLIPS, problem.codes
    ramp = np.linspace(0, 1 / _RAMP, n_steps * _EXCHANGES_PER_STEP + 1)[1:].clip(max=1)
    counts = np.ceil(problem.budget * ramp).astype(int).reshape(n_steps, -1)
    for step, settings in enumerate(np.linspace(_FIRST, _LAST, n_steps).tolist()):
        now = _Schedule(*settings)
        kernel.add(grower.grow(codes, _TREES_PER_STEP, now.share))
        for count in counts[step]:
            gradient = kernel.gradient(_slope(kernel.votes(codes), cost, now.width, now.margin))
            flips = _exchange(problem, flips, gradient, count, now.turnover)
            codes = problem.flipped(flips.rows, flips.targets)
        yield flips
        problem.progress(step + 1, n_steps)


def _evaluation(problem: Problem, map_: Callable[..., Any]) -> tuple[Grower, np.ndarray]:
    """A grower for the training rows, their blends and the validation rows; and `cost[class, row]`."""
    others, n_twins = [], 0
    if len(problem.codes) <= _FEW_ROWS:
        others.append((blended_rows(problem.X, problem.codes, problem.seed), problem.codes))
        n_twins = len(problem.codes)
    # The training rows are counted already, and by the trees that left them out.
    if problem.validation is not None and not _is_training(problem, problem.validation[0]):
        others.append(problem.validation)
    codes = np.concatenate([problem.codes, *(codes for _, codes in others)])
    cost = problem.evaluation_on(None, codes).cost
    return Grower(problem, [X for X, _ in others], n_twins, map_), cost.T.astype(np.float32, order="C")


def _is_training(problem: Problem, X: Any) -> bool:
    return np.array_equal(problem.encoder.transform(X), problem.features, equal_nan=True)


def _close_in(problem: Problem, map_: Callable[..., Any]) -> Iterator[Flips]:
    """Add flips that sway the chosen rows, a few at a time, until a refit confirms success."""
    assert problem.chosen is not None
    grower = Grower(problem, [problem.chosen.X], 0, map_)
    cost = np.vstack([np.zeros((len(problem.codes), problem.n_classes)), problem.chosen.cost]).T
    kernel, flips = Kernel(1, problem.n_classes), NO_FLIPS
    while len(flips.rows) < problem.budget:
        codes = problem.flipped(flips.rows, flips.targets)
        kernel.add(grower.grow(codes, _CHOSEN_TREES, _CHOSEN_SHARE))
        gradient = kernel.gradient(_slope(kernel.votes(codes), cost, _CHOSEN_WIDTH, margin=0))
        count = min(problem.budget, 1 + len(flips.rows) * 9 // 8)
        yield (flips := _exchange(problem, flips, gradient, count, turnover=0))
        problem.progress(count, problem.budget)
        if succeeds(problem, flips.rows, flips.targets):
            return


def _slope(votes: np.ndarray, cost: np.ndarray, width: float, margin: float) -> np.ndarray:
    """The slope in the votes, up to a factor, of the expected cost if answers were drawn by a softmax."""
    logits = (votes + np.float32(margin) * (cost == 0)) / width
    chances = np.exp(logits - logits.max(axis=0))
    chances /= chances.sum(axis=0)
    return chances * (cost - (chances * cost).sum(axis=0))


def _exchange(problem: Problem, flips: Flips, gradient: np.ndarray, count: int, turnover: float) -> Flips:
    """Withdraw the least useful flips, and fill up to `count` with the most useful that are not made.

    Changing few at a time lets flipped and clean rows interleave. Taking the best `count` afresh would
    flip whole clumps, where about two rows in three are enough.
    """
    worth = gradient[flips.targets, flips.rows] - gradient[problem.codes[flips.rows], flips.rows]
    kept = np.argsort(-worth, kind="stable")[: int(len(worth) * (1 - turnover))]
    rows = np.setdiff1d(problem.eligible, flips.rows[kept], assume_unique=True)
    gains = gradient[:, rows][problem.targets] - gradient[problem.codes[rows], rows]
    gains[~problem.allowed(rows).T] = -np.inf
    added = np.argsort(-gains.max(axis=0), kind="stable")[: count - len(kept)]
    targets = problem.targets[gains[:, added].argmax(axis=0)]
    return Flips(np.r_[flips.rows[kept], rows[added]], np.r_[flips.targets[kept], targets])
