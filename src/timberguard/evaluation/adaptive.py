"""An attacker who knows the defense: try many poisonings through it, and keep what still does most harm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timberguard.attacks.goals import goal_for
from timberguard.evaluation.aimed import aimed_at
from timberguard.evaluation.cells import CLEAN, Point, Series
from timberguard.evaluation.contenders import NO_DEFENSE
from timberguard.evaluation.measure import Measure
from timberguard.evaluation.trials import Refit, Trials

# A defense can add to an attack's harm, so the search goes this far past where that would have to begin.
_BACKFIRE = 0.03
_ROUND = 3
_LEAST_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class Search:
    """Every choice here is made on the validation rows.

    `pool` holds the poisonings to try, and `depth` limits how many one contender faces. With `drops_losers`,
    the search through a defense ends once it is known not to help.
    """

    trials: Trials
    measure: Measure
    pool: Sequence[Point]
    depth: int | None = None
    drops_losers: bool = False

    def run(self) -> dict[str, list[Point]]:
        """For each contender, the poisonings that it faced, the most harmful first."""
        trials = self.trials
        trials.refit(Refit(CLEAN, "validation", name) for name in trials.contenders)
        trials.refit(Refit(point, "validation") for point in self.pool)
        by_harm = self._faced(NO_DEFENSE)
        for start in range(0, len(by_harm[: self.depth]), _ROUND):
            batch = by_harm[: self.depth][start : start + _ROUND]
            live = [name for name in trials.contenders if not start or self._could_hurt(batch[0], name)]
            trials.refit(Refit(point, "validation", name) for name in live for point in batch)
        aimed = self._aimed(by_harm[0]) if by_harm else {}
        trials.attack(aimed.values())
        own = {name: each.points[0] for name, each in aimed.items() if each.points[0] in trials.poisonings}
        trials.refit(Refit(point, "validation", name) for name, point in own.items())
        # An attack built for all the training rows may lose its edge in a rehearsal, so it leads anyway.
        return {name: ([own[name]] if name in own else []) + self._faced(name) for name in trials.contenders}

    @property
    def least_gain(self) -> float:
        """A gain below the standard error of a share of the validation rows may well be luck."""
        return max(_LEAST_GAIN, 0.5 / len(self.trials.experiment.rehearsal.validation) ** 0.5)

    def has_lost(self, name: str) -> bool:
        return not self._worst(name) - self._worst(NO_DEFENSE) >= self.least_gain

    def _faced(self, name: str) -> list[Point]:
        refits = (Refit(point, "validation", name) for point in self.pool)
        return [refit.point for refit in self.trials.ranked(refits, self.measure)]

    def _merit(self, point: Point, name: str = NO_DEFENSE) -> float:
        return self.measure.metric.sign * self.trials.score(Refit(point, "validation", name), self.measure)

    def _worst(self, name: str) -> float:
        return float(np.min([self._merit(point, name) for point in [CLEAN, *self._faced(name)[:1]]]))

    def _could_hurt(self, point: Point, name: str) -> bool:
        """Whether a poisoning could set a new worst case, given what it does to the undefended model."""
        clean_cost = max(0, self._merit(CLEAN) - self._merit(CLEAN, name))
        is_in_range = self._merit(point) - clean_cost - _BACKFIRE < self._worst(name)
        return is_in_range and not (self.drops_losers and self.has_lost(name))

    def _aimed(self, strongest: Point) -> dict[str, Series]:
        experiment = self.trials.experiment
        budgets, goal = (max(point.budget for point in self.pool),), goal_for(*self.measure)
        attacks = {
            name: aimed_at(contender.estimator, experiment.seed)
            for name, contender in self.trials.contenders.items()
            if contender.estimator is not experiment.model
            and not (experiment.threat.adds or (self.drops_losers and self.has_lost(name)))
        }
        return {
            name: Series(attack.name, attack, strongest.source, strongest.target, budgets, goal, variant=name)
            for name, attack in attacks.items()
            if attack is not None
        }
