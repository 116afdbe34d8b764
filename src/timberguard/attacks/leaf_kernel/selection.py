"""Model selection among sets of flips: refits of the victim tell which does most harm."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from timberguard.attacks.goals import WorseScore
from timberguard.attacks.problem import Problem
from timberguard.models.fitting import fit_model
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import Predictions
from timberguard.threat import Flips

FINALISTS, FEWEST_FOLDS = 3, 3
_JITTER, _JITTERED_DRAWS = 0.25, 12
_MACRO_F1, _TIE_BREAK = WorseScore("f1"), 0.25
_NO_HARM = -1e6  # below any score, and finite, so that the other folds still count


class Selection:
    """Scores sets of flips on the validation rows or else by stratified cross-validation."""

    def __init__(self, problem: Problem, n_refits: int) -> None:
        assert isinstance(problem.goal, Measure)
        self.problem = problem
        self.goal = problem.goal
        self.n_folds = max(n_refits, FEWEST_FOLDS)
        self.n_rounds = n_refits if problem.validation is None else 1
        self._harms: dict[tuple[Flips, int], float] = {}

    def most_harmful(self, candidates: list[Flips], n_rounds: int) -> Flips:
        """The best by this many refits each."""
        if len(candidates) == 1:
            return candidates[0]
        return max(candidates, key=lambda flips: sum(self._harm(flips, fold) for fold in range(n_rounds)))

    def select(self, ours: list[Flips], baselines: list[Flips]) -> Flips:
        """The best of ours, unless the best of the baselines' does more harm in every refit.

        A baseline is seldom the stronger, so on few rows a lead in the mean is more likely to be chance.
        """
        rival = self.most_harmful(baselines, n_rounds=1)
        finalists = sorted(ours, key=lambda flips: -self._harm(flips, 0))[: FINALISTS - 1]
        best = self.most_harmful(finalists, self.n_rounds)
        is_beaten = all(self._harm(rival, fold) > self._harm(best, fold) for fold in range(self.n_rounds))
        return rival if is_beaten else best

    @cached_property
    def _fold(self) -> np.ndarray:
        """Each row's fold. Every class is dealt out evenly."""
        codes = self.problem.codes
        order = np.lexsort((np.random.default_rng(self.problem.seed).random(len(codes)), codes))
        return order.argsort() % self.n_folds

    def _harm(self, flips: Flips, fold: int) -> float:
        if (flips, fold) not in self._harms:
            predictions = self._refit(flips, fold)
            harm = np.nan
            if predictions is not None:
                harm = float(np.mean([self._scored(each) for each in self._jittered(predictions, fold)]))
            self._harms[flips, fold] = float(np.nan_to_num(harm, nan=_NO_HARM))
        return self._harms[flips, fold]

    def _scored(self, predictions: Predictions) -> float:
        # With a rare class, accuracy hardly tells candidates apart, and its pick may even help that class.
        tie_break = _TIE_BREAK * _MACRO_F1.harm(predictions) if self.goal.metric.name == "accuracy" else 0
        return self.goal.harm(predictions) + tie_break

    def _refit(self, flips: Flips, fold: int) -> Predictions | None:
        problem = self.problem
        poisoned, held = flips.applied_to(problem.data), problem.validation
        if held is None:
            is_held = self._fold == fold
            if not is_held.any():
                return None
            origins = np.r_[np.arange(len(is_held)), flips.rows][: len(poisoned)]
            poisoned, held = poisoned.take(~is_held[origins]), problem.data.take(is_held)
        try:
            fitted = fit_model(problem.model, poisoned, seed=problem.seed)
            scores = fitted.scores if self.goal.metric.needs == "ranks" else fitted.probabilities
            return Predictions(held, fitted.predict_codes(held.X), scores(held.X), model=fitted)
        except ValueError:  # A part of the rows may be too few for the model, or lack a category.
            return None

    def _jittered(self, predictions: Predictions, fold: int) -> list[Predictions]:
        """Near misses count in part, which tells candidates apart on fewer rows. All get the same draws."""
        given = predictions.chances
        has_own_rule = (given.argmax(axis=1) != predictions.predicted).mean() > 0.01
        if self.goal.metric.needs != "labels" or has_own_rule:
            return [predictions]
        rng = np.random.default_rng([self.problem.seed, fold])
        draws = (given + rng.uniform(-_JITTER, _JITTER, given.shape) for _ in range(_JITTERED_DRAWS))
        return [replace(predictions, predicted=draw.argmax(axis=1)) for draw in draws]
