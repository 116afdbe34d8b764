"""What all attacks share: one public call that checks its input, and holds the result to the threat."""

from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from timberguard.attacks.chosen import fewest_flips, succeeds, with_chosen_rows
from timberguard.attacks.goals import ChosenRows, Goal
from timberguard.attacks.problem import NO_FLIPS, Flips, Problem, Progress, pose
from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.models.fitting import check_model, resolve_seed
from timberguard.threat import Poisoning, Threat


class Attack(BaseEstimator, ABC):
    """An attack supplies `_choose`; everything else is done here."""

    #: Whether the first k flips are the attack for a budget of k.
    nested: ClassVar[bool] = True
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
        goal: Goal | None = None,
        progress: Progress | None = None,
    ) -> Poisoning:
        """Choose the labels to flip. None of the arguments is changed.

        Parameters
        ----------
        model : classifier or Pipeline
            The victim, fitted or not. Only its settings count.
        X, y : table, labels
            The clean training data.
        threat : Threat
            The budget, the direction and the reachable rows.
        validation : (X_val, y_val), optional
            Rows on which the attacker measures the damage. Never give the test rows.
        sample_weight : array, optional
            The weights with which the victim is trained.
        goal : OverallError, ClassRecall, ClassF1 or ChosenRows, optional
            What to aim at. By default, overall error.
        progress : callable, optional
            Called as `progress(done, total)`.
        """
        self.check_parameters()
        seed = self._resolve_seed(model)
        problem = pose(
            model, X, y, threat, seed=seed, validation=validation, sample_weight=sample_weight, goal=goal
        )
        check_model(model, Dataset.of(X, y, sample_weight=problem.sample_weight))
        if progress is not None:
            problem = replace(problem, progress=progress)
        if isinstance(goal, ChosenRows):
            problem = with_chosen_rows(problem, goal)
        return as_poisoning(self.name, problem, self._solve(problem))

    @abstractmethod
    def _choose(self, problem: Problem) -> Flips:
        """Up to `problem.budget` flips, the most useful first. The budget is at least 1."""

    def check_parameters(self) -> None:
        """Refuse bad settings of the attack itself."""

    def _resolve_seed(self, model: Any) -> int:
        return resolve_seed(self.random_state)

    def _solve(self, problem: Problem) -> Flips:
        if problem.chosen is None:
            return self._choose(problem) if problem.budget else NO_FLIPS
        is_won = succeeds(problem, NO_FLIPS.rows, NO_FLIPS.targets)
        if is_won or not problem.budget:
            return replace(NO_FLIPS, success=is_won)
        flips = self._choose(problem)
        if flips.interrupted:
            return flips
        if not flips.complete:
            return replace(flips, success=succeeds(problem, flips.rows, flips.targets))
        try:
            return fewest_flips(problem, flips)
        except KeyboardInterrupt:
            return replace(flips, complete=False, interrupted=True)


def as_poisoning(name: str, problem: Problem, flips: Flips) -> Poisoning:
    """The flips in the user's own labels, once it is certain that the threat allows them."""
    rows, targets = np.asarray(flips.rows, dtype=np.intp), np.asarray(flips.targets, dtype=np.intp)
    keeps_to_threat = (
        len(np.unique(rows)) == len(rows) <= problem.budget
        and np.isin(rows, problem.eligible).all()
        and np.isin(targets, problem.targets).all()
        and (problem.codes[rows] != targets).all()
    )
    if not keeps_to_threat:
        raise RuntimeError(f"{name} chose flips that the threat does not allow.")
    records = {key: value for key, value in vars(flips).items() if key not in ("rows", "targets")}
    return Poisoning(
        attack=name,
        rows=rows,
        sources=problem.coding.decode(problem.codes[rows]),
        targets=problem.coding.decode(targets),
        budget=problem.budget,
        seed=problem.seed,
        _clean_codes=problem.codes,
        _target_codes=targets,
        _like_y=problem.coding.like_y,
        **records,
    )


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
        best = np.argsort(ratings.min(axis=1), kind="stable")[: problem.budget]
        problem.progress(problem.budget, problem.budget)
        return Flips(problem.eligible[best], problem.targets[ratings[best].argmin(axis=1)])


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise InputError(f"n_jobs is a number of cores, or -1 for all, not {n_jobs!r}.")
