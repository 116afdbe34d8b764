"""LeafKernel: aim at unseen rows through the leaves that they share with training rows."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from timberguard.attacks.base import Attack, check_jobs
from timberguard.attacks.chosen import succeeds
from timberguard.attacks.kernel import Grower, Kernel
from timberguard.attacks.kernel_search import SCHEDULES, exchange, judge, search, slope
from timberguard.attacks.problem import Problem
from timberguard.diagnostics.blending import blended_rows
from timberguard.errors import check_count
from timberguard.threat import NO_FLIPS, Flips

_MOST_STEPS, _FEWEST_STEPS = 150, 24
_ROWS_AT_MOST_STEPS = 4_000
_STEPS_PER_SEARCH = 36  # a further search is made only if each gets this many
_EVALUATION_ROWS = 16_000  # blends top the training rows up towards this many, against overfitting
_MOST_BLENDS = 2
_CHOSEN_TREES, _CHOSEN_SHARE, _CHOSEN_WIDTH = 48, 0.8, 1.0


class LeafKernel(Attack):
    """Flip the rows that most raise a smooth count of errors on rows that the trees have not seen.

    It needs no seed of the victim's, so its damage survives a refit. Flips are withdrawn as well as added:
    the first k of them are not the attack for a budget of k.

    Parameters
    ----------
    n_steps : int, optional
        How often new trees are grown. By default 150 up to 4,000 rows, and fewer beyond.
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
        scaled = round(_MOST_STEPS * math.sqrt(_ROWS_AT_MOST_STEPS / n_rows))
        return self.n_steps or max(_FEWEST_STEPS, min(_MOST_STEPS, scaled))

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        growing = 2.7e-7 * n_rows * math.sqrt(n_features)
        voting = n_rows * (1 + count_blends(n_rows)) * (5e-7 + 1.8e-7 * n_classes)
        return 0.1 + self.steps_for(n_rows) * (1e-3 + growing + voting)

    def _choose(self, problem: Problem) -> Flips:
        n_threads, flips = effective_n_jobs(self.n_jobs), NO_FLIPS
        try:
            with ThreadPoolExecutor(n_threads) as pool:
                map_: Callable[..., Any] = pool.map if n_threads > 1 else map
                if problem.chosen is None:
                    steps = _spread_errors(problem, self.steps_for(len(problem.codes)), map_)
                else:
                    steps = _close_in(problem, map_)
                for latest in steps:
                    flips = latest
        except KeyboardInterrupt:
            return replace(flips, complete=False, interrupted=True)
        return flips


def count_blends(n_rows: int) -> int:
    """How many blends of each training row are evaluated."""
    return max(0, min(_MOST_BLENDS, _EVALUATION_ROWS // n_rows - 1))


def _spread_errors(problem: Problem, n_steps: int, map_: Callable[..., Any]) -> Iterator[Flips]:
    """The best flips so far, after each step of the search for the highest loss."""
    grower, cost = _evaluation(problem, map_)
    schedules = SCHEDULES[: max(1, n_steps // _STEPS_PER_SEARCH)]
    steps_each = n_steps // len(schedules)
    best, highest = None, -np.inf
    for finished, schedule in enumerate(schedules):
        for step, flips in enumerate(search(problem, grower, cost, schedule, steps_each), start=1):
            yield best or flips
            problem.progress(finished * steps_each + step, len(schedules) * steps_each)
        if len(schedules) > 1 and (loss := judge(problem, grower, cost, flips)) > highest:
            best, highest = flips, loss
            yield best


def _evaluation(problem: Problem, map_: Callable[..., Any]) -> tuple[Grower, np.ndarray]:
    """A grower for the training rows, their blends and the validation rows; and `cost[class, row]`."""
    n_blends = count_blends(len(problem.codes))
    others = [
        (blended_rows(problem.X, problem.codes, problem.seed + at), problem.codes) for at in range(n_blends)
    ]
    # The training rows are counted already, and by the trees that left them out.
    if problem.validation is not None and not _is_training(problem, problem.validation.X):
        others.append((problem.validation.X, problem.validation.codes))
    cost = np.vstack([problem.evaluation_on(*each).cost for each in [(problem.X, problem.codes), *others]])
    return Grower(problem, [X for X, _ in others], n_blends, map_), cost.T.astype(np.float32, order="C")


def _is_training(problem: Problem, X: Any) -> bool:
    return np.array_equal(problem.data.encoder.transform(X), problem.data.features, equal_nan=True)


def _close_in(problem: Problem, map_: Callable[..., Any]) -> Iterator[Flips]:
    """Add flips that sway the chosen rows, a few at a time, until a refit confirms success."""
    assert problem.chosen is not None
    grower = Grower(problem, [problem.chosen.X], 0, map_)
    cost = np.vstack([np.zeros((len(problem.codes), problem.n_classes)), problem.chosen.cost]).T
    kernel, flips = Kernel(1, problem.n_classes), NO_FLIPS
    while len(flips.rows) < problem.budget:
        codes = problem.coding.flipped(flips.rows, flips.codes)
        kernel.add(grower.grow(codes, _CHOSEN_TREES, _CHOSEN_SHARE))
        gradient = kernel.gradient(slope(kernel.votes(codes), cost, _CHOSEN_WIDTH, margin=0))
        count = min(problem.budget, 1 + len(flips.rows) * 9 // 8)
        yield (flips := exchange(problem, flips, gradient, count, turnover=0))
        problem.progress(count, problem.budget)
        if succeeds(problem, flips):
            return
