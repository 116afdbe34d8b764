"""The two kinds of work on an experiment: attack the training rows, and refit after an attack."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from timberguard.attacks.base import Attack
from timberguard.attacks.goals import Goal
from timberguard.attacks.judging import answers_of
from timberguard.attacks.problem import Progress
from timberguard.evaluation.contenders import Contender
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.scoring import score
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


@dataclass(frozen=True, eq=False)
class Series:
    """One attack in one direction, at several budgets in rows."""

    name: str
    attack: Attack
    source: Any
    target: Any
    budgets: tuple[int, ...]
    goal: Goal
    variant: str = ""
    reporters: tuple[Any, ...] = ()
    """The compromised reporters, if another attack has chosen them already."""

    @property
    def points(self) -> list[Point]:
        return [Point(self.name, self.source, self.target, budget, self.variant) for budget in self.budgets]

    def run(self, experiment: Experiment, progress: Progress | None = None) -> list[Poisoning]:
        """A budget above the rows that can be flipped is capped."""
        train, threat = experiment.train, replace(experiment.threat, source=self.source, target=self.target)
        if self.reporters:
            owners, ids = threat.owners(len(train))
            is_theirs = np.array([each in self.reporters for each in ids])[owners]
            threat = replace(threat, reachable=threat.reach(len(train)) & is_theirs)
        eligible = len(threat.eligible(train))
        budgets = [budget if threat.adds and eligible else min(budget, eligible) for budget in self.budgets]
        return self.attack.run_series(
            experiment.model, train, threat, budgets, experiment.validation, goal=self.goal, progress=progress
        )

    def cost(self, experiment: Experiment) -> float:
        size, one_fit = experiment.size, Contender(experiment.model).cost(experiment.size)
        return self.attack.cost(size.rows, size.features, size.classes, max(self.budgets), one_fit)


def attack_cell(experiment: Experiment, series: Series) -> list[dict[str, Any]]:
    poisonings = series.run(experiment)
    if any(poisoning.interrupted for poisoning in poisonings):
        raise KeyboardInterrupt
    return [poisoning.to_plain() for poisoning in poisonings]


def refit_cell(
    experiment: Experiment, contender: Contender, flips: Flips, seed: int | None, part: Part
) -> Any:
    """Fit after a poisoning, under a seed, and score.

    A fit for the test rows is the user's own. One for the validation rows is a rehearsal: it trains on the
    rows that are not held out, with the changes that fall on them.
    """
    train = experiment.train
    poisoned = flips.applied_to(train)
    truth = np.r_[train.codes, train.codes[flips.rows]] if flips.added else train.codes
    if part == "test":
        judges, blocks = experiment.test, experiment.test_blocks
    else:
        (kept, rehearsed, judges), blocks = experiment.rehearsal, None
        if flips.added:
            kept = np.r_[kept, len(train) + np.flatnonzero(np.isin(flips.rows, kept))]
        poisoned = poisoned.take(kept) if flips.added else rehearsed.relabelled(poisoned.codes[kept])
        truth, contender = truth[kept], contender.quicker(rehearsed)
    fitted = contender.fit(poisoned, truth, seed, experiment)
    return score(answers_of(fitted, judges, *experiment.metrics), experiment.metrics, blocks)
