"""The two kinds of work on an experiment: attack the training rows, and refit after an attack."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Progress
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.evaluation.defense_list import ComparedDefense
from timberguard.evaluation.experiment import Experiment
from timberguard.scoring.jackknife import score
from timberguard.scoring.measure import Measure
from timberguard.scoring.refit import refit
from timberguard.threat import Flips, Poisoning

Part = Literal["validation", "test"]


class Point(NamedTuple):
    """One poisoning. `variant` tells apart the runs of an attack under other seeds or aims."""

    attack: str
    source: Any = None
    target: Any = None
    budget: int = 0
    variant: str = ""

    def __str__(self) -> str:
        origin = "" if self.source is None else f" from class {self.source}"
        return f"{self.attack} with {self.budget} flips{origin}" if self.budget else self.attack


CLEAN = Point("Clean")


class Aim(NamedTuple):
    """A direction of flips, and the score that they are to worsen. None stands for any class."""

    source: Any
    target: Any
    measure: Measure

    def __str__(self) -> str:
        origin = "any class" if self.source is None else f"class {self.source}"
        return f"flips from {origin}, aimed at the {self.measure.title}"


@dataclass(frozen=True, eq=False)
class AttackSeries:
    """One attack in one direction, at several budgets in rows."""

    name: str
    attack: Attack
    aim: Aim
    budgets: tuple[int, ...]
    variant: str = ""
    reporters: tuple[Any, ...] = ()
    """The compromised reporters, if another attack has chosen them already."""

    @property
    def points(self) -> list[Point]:
        source, target, _ = self.aim
        return [Point(self.name, source, target, budget, self.variant) for budget in self.budgets]

    def run(self, experiment: Experiment, progress: Progress | None = None) -> list[Poisoning]:
        """A budget above the rows that can be flipped is capped."""
        train, (source, target, goal) = experiment.train, self.aim
        threat = replace(experiment.threat, source=source, target=target)
        if self.reporters:
            owners, ids = threat.owners(len(train))
            is_theirs = np.array([each in self.reporters for each in ids])[owners]
            threat = replace(threat, reachable=threat.reach(len(train)) & is_theirs)
        eligible = len(threat.eligible(train))
        budgets = [budget if threat.adds and eligible else min(budget, eligible) for budget in self.budgets]
        return self.attack.run_series(
            experiment.model,
            train,
            threat,
            budgets,
            experiment.given_validation,
            goal=goal,
            progress=progress,
        )

    def cost(self, experiment: Experiment) -> float:
        size, one_fit = experiment.size, ComparedDefense(experiment.model).cost(experiment.size)
        return self.attack.cost(size.rows, size.features, size.classes, max(self.budgets), one_fit)


def attack_cell(experiment: Experiment, series: AttackSeries) -> list[dict[str, Any]]:
    poisonings = series.run(experiment)
    if any(poisoning.interrupted for poisoning in poisonings):
        raise KeyboardInterrupt
    return [poisoning.to_plain() for poisoning in poisonings]


def refit_cell(
    experiment: Experiment, defense: ComparedDefense, flips: Flips, seed: int | None, part: Part
) -> Any:
    """Fit after a poisoning, under a seed, and score.

    A fit for the test rows is the user's own. A validation fit trains on the
    rows that are not held out, with the changes that fall on them.
    """
    train = experiment.train
    poisoned = flips.applied_to(train)
    truth = np.r_[train.codes, train.codes[flips.rows]] if flips.added else train.codes
    test = experiment.test
    if part == "validation":
        kept, unpoisoned, test = experiment.holdout
        if flips.added:
            kept = np.r_[kept, len(train) + np.flatnonzero(np.isin(flips.rows, kept))]
        poisoned = poisoned.take(kept) if flips.added else unpoisoned.relabelled(poisoned.codes[kept])
        truth, defense = truth[kept], defense.quicker(unpoisoned)

    estimator, rows = defense.prepare(poisoned, truth, experiment)
    seed = None if _attacker_knows_seed(estimator) else seed
    predictions = refit(
        estimator, rows, test, experiment.metrics, seed=seed, validation=experiment.given_validation
    )
    return score(predictions, experiment.metrics, experiment.test_blocks if part == "test" else None)


def _attacker_knows_seed(estimator: Any) -> bool:
    """The certificates assume so, and so do the attacks that are aimed at the certified models."""
    return isinstance(estimator, CertifiedForest | HashBagging) and estimator.random_state is not None
