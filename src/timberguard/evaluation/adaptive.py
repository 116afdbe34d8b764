"""An attacker who knows the defense: try many poisonings through it, and keep what still does most harm."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from timberguard.defenses.base import Defense
from timberguard.evaluation.aimed import aimed_at
from timberguard.evaluation.attack_list import quick_leaf_kernel
from timberguard.evaluation.cells import CLEAN, Aim, AttackSeries, Point
from timberguard.evaluation.defense_list import NO_DEFENSE
from timberguard.evaluation.trials import Refit, Trials
from timberguard.scoring.measure import Measure

# A defense can add to an attack's harm, so the search goes this far past where that would have to begin.
_BACKFIRE = 0.03
_ROUND = 3
_LEAST_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class AdaptiveSearch:
    """Every choice here is made on the validation rows.

    `pool` holds the poisonings to try, and `depth` limits how many one defense faces. With `drops_losers`,
    the search through a defense ends once it is known not to help.
    """

    trials: Trials
    measure: Measure
    pool: Sequence[Point]
    depth: int
    drops_losers: bool = False

    def run(self) -> dict[str, list[Point]]:
        """For each defense, the poisonings that it faced, the most harmful first.

        A defense gets none if an attack aimed at it failed, as its worst case is then unknown.
        """
        trials = self.trials
        trials.refit(Refit(CLEAN, "validation", name) for name in trials.defenses)
        trials.refit(Refit(point, "validation") for point in self.pool)
        by_harm = self._faced(NO_DEFENSE)
        # The best of each shape comes first: what beats a defense is often not what hurts most without it.
        places = pd.Series([point.attack for point in by_harm], dtype=object)
        order = [by_harm[at] for at in places.groupby(places).cumcount().argsort(kind="stable")]
        waiting = dict.fromkeys(trials.defenses, order)
        for done in range(0, self.depth, _ROUND):
            waiting = {
                name: self._could_hurt(points, name) if done else points for name, points in waiting.items()
            }
            trials.refit(
                Refit(point, "validation", name) for name in waiting for point in waiting[name][:_ROUND]
            )
            waiting = {
                name: points[_ROUND:] for name, points in waiting.items() if not self._is_dropped(name)
            }
        aimed = self._aimed(by_harm[0]) if by_harm else []
        found = trials.attack(series for _, series in aimed)
        own = [(name, series.points[0]) for name, series in aimed if series.points[0] in found]
        trials.refit(Refit(point, "validation", name) for name, point in own)
        # An attack built for all the training rows may lose its edge in a validation fit, so it leads anyway.
        leaders = {name: [point] for name, point in reversed(own)}
        unfinished = {name for name, series in aimed if series.points[0] not in found}
        return {
            name: [] if name in unfinished else list(dict.fromkeys(leaders.get(name, []) + self._faced(name)))
            for name in trials.defenses
        }

    @cached_property
    def limit(self) -> int:
        return max((point.budget for point in self.pool), default=0)

    @property
    def least_gain(self) -> float:
        """A gain below the standard error of a share of the validation rows may well be luck."""
        return max(_LEAST_GAIN, 0.5 / len(self.trials.experiment.holdout.validation) ** 0.5)

    def has_lost(self, name: str) -> bool:
        return not self._worst(name) - self._worst(NO_DEFENSE) >= self.least_gain

    def _faced(self, name: str) -> list[Point]:
        validated = (refit for refit in self.trials.table if refit[1:] == ("validation", name))
        refits = (refit for refit in validated if 0 < refit.point.budget <= self.limit)
        return [refit.point for refit in self.trials.ranked(refits, self.measure)]

    def _merit(self, point: Point, name: str = NO_DEFENSE) -> float:
        return self.measure.metric.sign * self.trials.score(Refit(point, "validation", name), self.measure)

    def _worst(self, name: str) -> float:
        return float(np.min([self._merit(point, name) for point in [CLEAN, *self._faced(name)[:1]]]))

    def _could_hurt(self, points: list[Point], name: str) -> list[Point]:
        """The poisonings that could set a new worst case, given what they do to the undefended model."""
        clean_cost = max(0, self._merit(CLEAN) - self._merit(CLEAN, name))
        bar = self._worst(name) + clean_cost + _BACKFIRE
        return [point for point in points if self._merit(point) < bar]

    def _is_dropped(self, name: str) -> bool:
        return self.drops_losers and self.has_lost(name)

    def _aimed(self, strongest: Point) -> list[tuple[str, AttackSeries]]:
        """For each defense: the attack on its weak point and, if it was told a direction, the opposite."""
        experiment, aimed = self.trials.experiment, []
        for name, defense in self.trials.defenses.items():
            estimator, attacks = defense.estimator, []
            if estimator is experiment.model or self._is_dropped(name):
                continue
            if not experiment.threat.adds and (attack := aimed_at(estimator, experiment.seed)) is not None:
                attacks.append((attack, Aim(strongest.source, strongest.target, self.measure)))
            source, target = getattr(estimator, "source", None), getattr(estimator, "target", None)
            if isinstance(estimator, Defense) and (source, target) != (None, None):
                attacks.append((quick_leaf_kernel(experiment), Aim(target, source, self.measure)))
            for attack, aim in attacks:
                aimed.append((name, AttackSeries(attack.name, attack, aim, (self.limit,), variant=name)))
        return aimed
