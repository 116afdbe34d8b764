"""Run attacks on one scene at several budgets, and refit the model after each."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.base import clone

from timberguard.attacks.base import Attack
from timberguard.attacks.problem import Problem, Progress, pose
from timberguard.evaluation.scene import Scene, attack_cell, refit_cell
from timberguard.runner import Cell, Runner
from timberguard.threat import Poisoning

Point = tuple[str, int]
"""An attack's name and a budget in rows."""

CLEAN: Point = ("Clean", 0)


class Trial:
    """What has finished stays in `poisonings`, also after Ctrl-C. What failed is in `failures`."""

    def __init__(self, scene: Scene, budgets: Sequence[int]) -> None:
        self.scene = scene
        self.problem: Problem = pose(scene.model, scene.data, scene.threat, seed=0, budget=0)
        self.budgets = [min(budget, len(self.problem.eligible)) for budget in budgets]
        self.poisonings: dict[Point, Poisoning] = {}
        self.failures: dict[str, str] = {}

    def attack(self, attacks: dict[str, Attack], runner: Runner) -> None:
        """Run each attack as cells."""
        points = [(name, budget) for name, attack in attacks.items() for budget in self._runs(attack)]
        cells = [
            Cell(
                f"{name} with {budget} flips",
                attack_cell,
                {"attack": _on_one_core(attacks[name]), "budget": budget},
            )
            for name, budget in points
        ]
        for (name, _), outcome in zip(points, runner.run(cells, self.scene), strict=True):
            if outcome.error is not None:
                self.failures[outcome.name] = outcome.error
                continue
            self._keep(name, attacks[name], Poisoning.from_plain(outcome.value, self.problem.data))

    def attack_here(self, name: str, attack: Attack, progress: Progress) -> None:
        """Run one attack in this process, where it shows its progress and keeps its flips at Ctrl-C."""
        runs = self._runs(attack)
        for finished, budget in enumerate(runs):

            def report(done: int, total: int, finished: int = finished) -> None:
                progress(finished * total + done, len(runs) * total)

            poisoning = self.scene.run(attack, budget, report)
            self._keep(name, attack, poisoning)
            if poisoning.interrupted:
                raise KeyboardInterrupt

    def refit(
        self, points: Iterable[Point], seeds: Sequence[int | None], runner: Runner
    ) -> dict[Point, np.ndarray]:
        """For each point whose refits all succeed, the `class_counts` under each seed."""
        points = list(points)
        cells = [
            Cell(
                f"Refit after {point[0]} with {point[1]} flips",
                refit_cell,
                self._flips(point) | {"seed": seed},
            )
            for point in points
            for seed in seeds
        ]
        outcomes = iter(runner.run(cells, self.scene))
        counts = {}
        for point in points:
            own = [next(outcomes) for _ in seeds]
            if errors := {outcome.name: outcome.error for outcome in own if outcome.error is not None}:
                self.failures |= errors
            else:
                counts[point] = np.array([outcome.value for outcome in own])
        return counts

    def _runs(self, attack: Attack) -> list[int]:
        """The budgets that need a run of their own, the largest first."""
        budgets = sorted(set(self.budgets), reverse=True)
        return budgets[:1] if attack.nested else budgets

    def _keep(self, name: str, attack: Attack, poisoning: Poisoning) -> None:
        if attack.nested:
            self.poisonings |= {(name, budget): poisoning.prefix(budget) for budget in self.budgets}
        self.poisonings[name, poisoning.budget] = poisoning

    def _flips(self, point: Point) -> dict[str, object]:
        if point == CLEAN or not len(self.poisonings[point].rows):
            return {"rows": [], "targets": []}
        poisoning = self.poisonings[point]
        return {
            "rows": poisoning.rows.tolist(),
            "targets": self.problem.coding.encode(poisoning.targets).tolist(),
        }


def _on_one_core(attack: Attack) -> Attack:
    """The runner decides how many cells run at once."""
    return clone(attack).set_params(n_jobs=1) if hasattr(attack, "n_jobs") else attack
