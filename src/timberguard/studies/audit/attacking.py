"""The audit's attacks: each source class at each budget, gathered into one table."""

from dataclasses import replace
from typing import Any

import pandas as pd

from timberguard.attacks.goals import ClassF1, ClassRecall, MetricGoal, OverallError
from timberguard.errors import InputError
from timberguard.evaluation.damage_result import DamageCurves
from timberguard.evaluation.damage_study import DamageStudy
from timberguard.evaluation.planning import attack_named
from timberguard.evaluation.scores import METRICS
from timberguard.runner import Runner, WriteError
from timberguard.studies.audit.exposure import FEW_TEST_ROWS
from timberguard.studies.audit.plan import Plan
from timberguard.studies.audit.subject import Subject
from timberguard.threat import Poisoning

CLEAN = "Clean"
_POINT = ["source", "attack", "budget", "share", "flips", "class"]
_SCORES = [f"{metric}{suffix}" for metric in METRICS for suffix in ("", "_sd")]


class Campaign:
    """Attacks on one class after another. What fails is noted in `failures`, and the rest goes on."""

    def __init__(self, subject: Subject, plan: Plan, metric: str, seed: int) -> None:
        self.subject, self.plan, self.metric, self.seed = subject, plan, metric, seed
        self.poisonings: dict[tuple[Any, str, int], Poisoning] = {}
        self.failures: dict[str, str] = {}
        self._tables: list[pd.DataFrame] = []

    def attack(self, source: Any, names: tuple[str, ...], shares: tuple[float, ...], runner: Runner) -> None:
        scene, eligible = self.subject.scene, self.subject.eligible(source)
        scene = replace(scene, threat=replace(scene.threat, source=source), goal=self._goal(source))
        budgets = pd.DataFrame({"budget": [0, *map(self.plan.in_rows, shares)], "share": [0, *shares]})
        budgets["flips"] = budgets["budget"].clip(upper=eligible)
        attacks = [attack_named(name) for name in names]
        study = DamageStudy(
            scene, budgets["flips"].tolist(), attacks, refits=self.plan.refits, effort=0, seed=self.seed
        )
        study.attack(runner)
        try:
            self._keep(source, study.measure(runner), budgets)
        except WriteError:
            raise
        except InputError:
            if not study.trial.failures:
                raise
        self.failures |= {f"Class {source}: {cell}": cause for cell, cause in study.trial.failures.items()}

    @property
    def scores(self) -> pd.DataFrame:
        """A line per source, attack, budget and class with test rows. Budget 0 is the attack "Clean"."""
        if not self._tables:
            return pd.DataFrame(columns=_POINT + _SCORES)
        scores = pd.concat(self._tables).drop_duplicates(_POINT, ignore_index=True)
        return scores[scores["class"].isin(self.subject.class_sizes.query("test_rows > 0").index)]

    def worst(self) -> pd.DataFrame:
        """For each budget, the attack within it that costs any class the most F1."""
        ranked = self._ranked()
        budgets = ranked[["budget", "share"]].drop_duplicates().sort_values("budget")
        lines = [
            ranked[ranked["budget"] <= budget].head(1).assign(budget=budget, share=share)
            for budget, share in budgets.itertuples(index=False)
        ]
        worst = pd.concat(lines, ignore_index=True) if lines else ranked
        return worst.assign(capped=worst["source"].map(self.subject.eligible) < worst["budget"])

    def _ranked(self) -> pd.DataFrame:
        """The scores under attack beside the clean ones, the largest `damage` first."""
        scores, sizes = self.scores, self.subject.class_sizes
        # The F1 of a bystander class with a handful of test rows jumps by chance.
        is_steady = scores["class"].isin(sizes.index[sizes["test_rows"] >= FEW_TEST_ROWS])
        scores = scores[is_steady | (scores["class"] == scores["source"])]
        is_clean = scores["attack"] == CLEAN
        clean = scores[is_clean].set_index(["source", "class"])[list(METRICS)].add_prefix("clean_")
        attacked = scores[~is_clean].join(clean, on=["source", "class"])
        attacked["damage"] = attacked["clean_f1"] - attacked["f1"]
        return attacked.sort_values(["damage", "budget"], ascending=False, kind="stable")

    def _keep(self, source: Any, damage: DamageCurves, budgets: pd.DataFrame) -> None:
        accuracy = damage.curves[["attack", "budget", "accuracy", "accuracy_sd"]]
        lines = damage.per_class.merge(accuracy).drop(columns=["share", "flips"])
        # Every budget above the size of the class shares the one run that flips all of it.
        lines = lines.rename(columns={"budget": "flips"}).merge(budgets, on="flips")
        lines["attack"] = lines["attack"].where(lines["budget"] > 0, CLEAN)
        self._tables.append(lines.assign(source=source)[_POINT + _SCORES])
        self.poisonings |= {(source, *point): found for point, found in damage.poisonings.items()}

    def _goal(self, source: Any) -> MetricGoal:
        if self.metric == "accuracy":
            return OverallError()
        return ClassRecall(source) if self.metric == "recall" else ClassF1(source)
