"""One attacked training set with the rows that judge it, and the two kinds of cell that run on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from timberguard.attacks.base import Attack
from timberguard.attacks.goals import Goal, MetricGoal
from timberguard.attacks.problem import Progress
from timberguard.data import Dataset
from timberguard.encoding import LabelCoding, take_rows
from timberguard.evaluation.scores import class_counts
from timberguard.models.fitting import fit_model
from timberguard.threat import Poisoning, Threat


@dataclass(frozen=True, eq=False)
class Scene:
    """Only `refit_cell` reads `test`; an attack is never given it."""

    model: Any
    X: Any
    y: Any
    test: tuple[Any, Any]
    threat: Threat
    goal: MetricGoal
    validation: tuple[Any, Any] | None = None
    sample_weight: np.ndarray | None = None

    @property
    def data(self) -> Dataset:
        return Dataset.of(self.X, self.y, sample_weight=self.sample_weight)

    def split(self, kept: np.ndarray, held: np.ndarray) -> "Scene":
        """The scene that trains on some of these training rows and is judged by the others."""
        return replace(
            self,
            X=take_rows(self.X, kept),
            y=take_rows(self.y, kept),
            test=(take_rows(self.X, held), take_rows(self.y, held)),
            threat=replace(self.threat, reachable=self.threat.reach(len(self.y))[kept]),
            sample_weight=None if self.sample_weight is None else self.sample_weight[kept],
        )

    def run(
        self, attack: Attack, budget: int, progress: Progress | None = None, goal: Goal | None = None
    ) -> Poisoning:
        threat = replace(self.threat, budget=budget)
        settings: dict[str, Any] = {
            "sample_weight": self.sample_weight,
            "goal": goal or self.goal,
            "progress": progress,
        }
        return attack.run(self.model, self.X, self.y, threat, self.validation, **settings)


def attack_cell(scene: Scene, attack: Attack, budget: int) -> dict[str, Any]:
    """The poisoning, as plain data."""
    poisoning = scene.run(attack, budget)
    if poisoning.interrupted:
        raise KeyboardInterrupt
    return poisoning.to_plain()


def refit_cell(scene: Scene, rows: list[int], targets: list[int], seed: int | None) -> np.ndarray:
    """`class_counts` on the test rows, of the user's model refitted after these flips."""
    coding = LabelCoding(scene.y)
    codes = coding.flipped(rows, targets)
    fitted = fit_model(
        scene.model, Dataset.of(scene.X, coding.like_y(codes), sample_weight=scene.sample_weight), seed=seed
    )
    X_test, y_test = scene.test
    return class_counts(coding.encode(y_test), coding.encode(fitted.predict(X_test)), len(coding.classes))
