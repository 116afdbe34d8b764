"""LeafKernel: aim at unseen rows through the leaves that they share with training rows."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from joblib import effective_n_jobs

from timberguard.attacks.base import Attack, check_jobs
from timberguard.attacks.chosen import succeeds
from timberguard.attacks.leaf_kernel.run import BASELINES, LeafKernelRun, plan_steps
from timberguard.attacks.leaf_kernel.sample import USUAL_ROWS, WORTH_SAMPLING
from timberguard.attacks.leaf_kernel.search import LocalSearch, count_blends, exchange
from timberguard.attacks.leaf_kernel.selection import FEWEST_FOLDS, FINALISTS
from timberguard.attacks.leaf_kernel.trees import MOST_SPARSE_COLUMNS, FeatureView, Map
from timberguard.attacks.problem import Problem
from timberguard.errors import check_count
from timberguard.threat import NO_FLIPS, Flips

_CHOSEN_TREES, _CHOSEN_SHARE, _CHOSEN_WIDTH = 48, 0.8, 1.0


class LeafKernel(Attack):
    """Flip the rows that most raise a smooth count of errors on rows that the trees have not seen.

    It needs no seed of the victim's, so its damage survives a refit. Flips are withdrawn as well as added:
    the first k of them are not the attack for a budget of k. Added rows are copies of the rows that it
    would flip.

    Parameters
    ----------
    n_steps : int, optional
        How often new trees are grown. By default 150 for 10% of up to 4,000 rows, and fewer for smaller
        budgets and larger tables.
    refits : int
        How often the victim is refitted for each of the best candidates, which include the baselines'
        flips. With 0, neither the victim nor a baseline is tried, and the attack's own trees choose.
    n_jobs : int, optional
        Threads that grow the trees; -1 for all cores. The result does not depend on it.
    random_state : int, optional
        Seeds the trees, the blended rows and the refits.
    """

    nested = False
    can_add = True

    def __init__(
        self,
        *,
        n_steps: int | None = None,
        refits: int = 3,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_steps = n_steps
        self.refits = refits
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        check_jobs(self.n_jobs)
        if self.n_steps is not None:
            check_count("n_steps", self.n_steps)
        check_count("refits", self.refits, least=0)

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        """CPU seconds for one budget. A series of budgets that ends at it costs about 1.8 times as much."""
        searched = USUAL_ROWS if n_rows > WORTH_SAMPLING * USUAL_ROWS else n_rows
        n_searches, steps_each = plan_steps(self.n_steps, searched, budget / n_rows)
        growing = 2e-7 * searched * math.sqrt(min(n_features, MOST_SPARSE_COLUMNS))
        voting = searched * (1 + count_blends(searched)) * (4e-7 + 1.5e-7 * n_classes)
        routing = (n_rows - searched) * (6e-7 + 5e-9 * n_features)
        own = 0.1 + n_searches * (steps_each + 5) * (1e-3 + growing + voting) + routing
        if not self.refits:
            return own
        fits = n_searches + 1 + len(BASELINES) + FINALISTS * (self.refits - 1)
        share_fitted = (1 - 1 / max(self.refits, FEWEST_FOLDS)) * searched / n_rows
        baselines = len(BASELINES) * super().cost(searched, n_features, n_classes, budget, fit_seconds)
        fits_on_all = 2 if n_rows > searched else 0
        return 1.15 * own + baselines + (fits * share_fitted + fits_on_all) * fit_seconds

    def _choose(self, problem: Problem) -> Flips:
        if problem.chosen is None:
            return self._choose_series(problem, [problem.budget])[0]
        flips = NO_FLIPS
        try:
            with self._threads() as map_:
                for latest in _flips_for_chosen_rows(problem, map_):
                    flips = latest
        except KeyboardInterrupt:
            return replace(flips, complete=False, interrupted=True)
        return flips

    def _choose_series(self, problem: Problem, budgets: list[int]) -> list[Flips]:
        series = LeafKernelRun(problem, budgets, self.n_steps, self.refits)
        try:
            with self._threads() as map_:
                return series.run(map_)
        except KeyboardInterrupt:
            return [replace(flips, complete=False, interrupted=True) for flips in series.so_far()]

    @contextmanager
    def _threads(self) -> Iterator[Map]:
        n_threads = effective_n_jobs(self.n_jobs)
        with ThreadPoolExecutor(n_threads) as pool:
            yield pool.map if n_threads > 1 else map


def _flips_for_chosen_rows(problem: Problem, map_: Map) -> Iterator[Flips]:
    """Add flips that sway the chosen rows, a few at a time, until a refit confirms success."""
    assert problem.chosen is not None
    search = LocalSearch(problem, FeatureView(problem, aimed_at=problem.chosen.X), map_)
    kernel, flips = search.kernel(n_batches=1), NO_FLIPS
    while len(flips) < problem.budget:
        codes = problem.coding.flipped(flips.rows, flips.codes)
        kernel.add(search.grower.grow(codes, _CHOSEN_TREES, _CHOSEN_SHARE))
        gradient = kernel.gradient(search.loss.slope(kernel.votes(codes), _CHOSEN_WIDTH, margin=0))
        count = min(problem.budget, 1 + len(flips) * 9 // 8)
        flips = exchange(problem, flips, gradient, count, turnover=0)
        yield flips
        problem.progress(count, problem.budget)
        if succeeds(problem, flips):
            return
