"""What all attacks share: one public call that checks its input, and holds the result to the threat."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from timberguard.attacks.chosen import fewest_flips, near_copies, succeeds, with_chosen_rows
from timberguard.attacks.goals import ChosenRows, Goal
from timberguard.attacks.problem import Problem, Progress, no_progress, pose
from timberguard.attacks.reporters import of_the_worst
from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.geometry.bins import lowest
from timberguard.models.fitting import check_model
from timberguard.models.seeds import resolve_seed
from timberguard.threat import NO_FLIPS, Flips, Poisoning, Threat, budget_in_rows


class Attack(BaseEstimator, ABC):
    """An attack supplies `_choose`; everything else is done here."""

    #: Whether the first k flips are the attack for a budget of k.
    nested: ClassVar[bool] = True
    #: Whether `_choose` also serves a threat that adds rows.
    can_add: ClassVar[bool] = False
    random_state: Any = None

    @property
    def name(self) -> str:
        return type(self).__name__

    def run(
        self,
        model: Any,
        X: Any,
        y: Any,
        threat: Threat,
        validation: tuple[Any, Any] | None = None,
        *,
        sample_weight: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        goal: Goal | None = None,
        progress: Progress | None = None,
    ) -> Poisoning:
        """Choose the labels to flip, or the rows to add. None of the arguments is changed.

        Parameters
        ----------
        model : classifier or Pipeline
            The victim, fitted or not. Only its settings count.
        X, y : table, labels
            The clean training data.
        threat : Threat
            What the attacker may do.
        validation : (X_val, y_val), optional
            Rows on which the attacker measures the damage. Never give the test rows.
        sample_weight : array, optional
            The weights with which the victim is trained.
        fit_params : dict, optional
            Further arguments of the victim's `fit`.
        goal : OverallError, ClassRecall, ClassF1, ChosenRows or another goal, optional
            What to aim at. By default, overall error.
        progress : callable, optional
            Called as `progress(done, total)`.
        """
        data = Dataset.of(X, y, sample_weight=sample_weight, fit_params=fit_params)
        held = None if validation is None else data.alike("validation", validation)
        problem = self._pose(model, data, threat, held, goal, progress)
        data.encoder  # noqa: B018 (refuses values that cannot be read)
        check_model(model, data)
        return problem.poisoning(self._solve(problem), self.name)

    def run_on(
        self,
        model: Any,
        data: Dataset,
        threat: Threat,
        validation: Dataset | None = None,
        *,
        goal: Goal | None = None,
        progress: Progress | None = None,
    ) -> Poisoning:
        """`run`, for a caller who has checked the rows and the model."""
        problem = self._pose(model, data, threat, validation, goal, progress)
        return problem.poisoning(self._solve(problem), self.name)

    def run_series(
        self,
        model: Any,
        data: Dataset,
        threat: Threat,
        budgets: Sequence[float],
        validation: Dataset | None = None,
        *,
        goal: Goal | None = None,
        progress: Progress | None = None,
    ) -> list[Poisoning]:
        """`run_on` at each of these budgets, which replace the threat's. The runs share their work."""
        counts = [budget_in_rows(budget, len(data)) for budget in budgets]
        problem = self._pose(model, data, replace(threat, budget=max(counts)), validation, goal, progress)
        if isinstance(goal, ChosenRows):
            found = [self._solve(problem.within(count)) for count in counts]
        else:
            found = self._solve_series(self._within_reach(problem), counts)
        return [problem.within(k).poisoning(flips, self.name) for k, flips in zip(counts, found, strict=True)]

    def cost(self, n_rows: int, n_features: int, n_classes: int, budget: int, fit_seconds: float) -> float:
        """The rough CPU seconds of one run, from the size of the task and one fit of the user's model."""
        return 0.05 + 2e-7 * n_rows * n_features * n_classes

    def check_threat(self, threat: Threat) -> None:
        """Refuse a threat that this attack cannot carry out."""
        if threat.adds and not self.can_add:
            raise InputError(
                f"{self.name} only flips labels. To add rows, use LeafKernel, Random or Backdoor."
            )

    @abstractmethod
    def _choose(self, problem: Problem) -> Flips:
        """Up to `problem.budget` flips, the most useful first. The budget is at least 1."""

    def _choose_series(self, problem: Problem, budgets: list[int]) -> list[Flips]:
        """The flips for each budget. The budgets rise, from at least 1 to `problem.budget`."""
        if self.nested:
            flips = self._choose(problem)
            return [flips.first(budget) for budget in budgets]
        return [self._choose(problem.within(budget)) for budget in budgets]

    def check_parameters(self) -> None:
        """Refuse bad settings of the attack itself."""

    def _check_problem(self, problem: Problem) -> None:
        """Refuse a goal or a table that this attack cannot serve."""

    def _resolve_seed(self, model: Any) -> int:
        return resolve_seed(self.random_state)

    def _pose(
        self,
        model: Any,
        data: Dataset,
        threat: Threat,
        validation: Dataset | None,
        goal: Goal | None,
        progress: Progress | None,
    ) -> Problem:
        self.check_parameters()
        problem = pose(model, data, threat, seed=self._resolve_seed(model), validation=validation, goal=goal)
        self.check_threat(threat)
        self._check_problem(problem)
        return replace(problem, progress=progress or no_progress)

    def _rows_taken_over(self, problem: Problem) -> np.ndarray:
        """Under a threat by reporter: the eligible rows of those whom this attack would take over."""
        return of_the_worst(problem)

    def _within_reach(self, problem: Problem) -> Problem:
        """Under a threat by reporter, only the rows of those taken over stay eligible."""
        if problem.threat.compromised is None:
            return problem
        if not (problem.threat.compromised and problem.budget and len(problem.eligible)):
            return replace(problem, eligible=problem.eligible[:0], budget=0)
        rows = self._rows_taken_over(problem)
        budget = problem.budget if problem.threat.adds else min(problem.budget, len(rows))
        return replace(problem, eligible=rows, budget=budget)

    def _solve_series(self, problem: Problem, budgets: list[int]) -> list[Flips]:
        spent = [min(budget, problem.budget) for budget in budgets]  # reporters may have too few rows
        rising = sorted(set(spent) - {0})
        if not rising:
            return [NO_FLIPS for _ in budgets]
        found = dict(zip(rising, self._choose_series(problem, rising), strict=True))
        return [found.get(budget, NO_FLIPS) for budget in spent]

    def _solve(self, problem: Problem) -> Flips:
        if not isinstance(problem.goal, ChosenRows):
            problem = self._within_reach(problem)
            return self._choose(problem) if problem.budget else NO_FLIPS
        problem = self._within_reach(with_chosen_rows(problem, problem.goal))
        has_succeeded = succeeds(problem, NO_FLIPS)
        if has_succeeded or not problem.budget:
            return replace(NO_FLIPS, success=has_succeeded)
        flips = near_copies(problem) if problem.threat.adds else self._choose(problem)
        if flips.interrupted:
            return flips
        if not flips.complete:
            return replace(flips, success=succeeds(problem, flips))
        try:
            return fewest_flips(problem, flips)
        except KeyboardInterrupt:
            return replace(flips, complete=False, interrupted=True)


class RankingAttack(Attack):
    """An attack that rates every flip once, without the model, and takes the best."""

    def __init__(self, random_state: Any = 0) -> None:
        self.random_state = random_state

    @abstractmethod
    def _rate(self, problem: Problem) -> np.ndarray:
        """A rating for each eligible row and each of `problem.targets`. The lowest is flipped first."""

    def _choose(self, problem: Problem) -> Flips:
        """The best rows, each with its best target. Ties go to the lowest position, then class."""
        ratings = np.where(problem.allowed(problem.eligible), self._rate(problem), np.inf)
        best = lowest(ratings.min(axis=1), problem.budget)
        problem.progress(problem.budget, problem.budget)
        return Flips(problem.eligible[best], problem.targets[ratings[best].argmin(axis=1)])


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise InputError(f"n_jobs is a number of cores, or -1 for all, not {n_jobs!r}.")
