"""The steps behind a damage curve: plan, attack, compare on held-out rows, measure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from timberguard.attacks.base import Attack
from timberguard.attacks.goals import ClassF1, MetricGoal, OverallError
from timberguard.attacks.problem import Progress, no_progress, pose
from timberguard.data import Dataset
from timberguard.errors import InputError, check_count
from timberguard.evaluation import planning
from timberguard.evaluation.damage_result import DamageCurves
from timberguard.evaluation.scene import Scene
from timberguard.evaluation.scores import score_counts, summarize, victim_seeds
from timberguard.evaluation.splits import holdout
from timberguard.evaluation.trial import CLEAN, Point, Trial
from timberguard.models.fitting import check_model, own_seed, resolve_seed
from timberguard.runner import Runner
from timberguard.threat import Threat, budget_in_rows

AttackChoice = str | Attack | Sequence[str | Attack]

_HELD_OUT_SHARE = 0.25
_MOST_HELD_OUT_REFITS = 2


def default_goal(threat: Threat, attacks: AttackChoice) -> MetricGoal:
    """Overall error, except where "strongest" has a source class: then that class's F1.

    Flips from a small class can ruin it and leave accuracy as it was, so accuracy would crown a weak attack.
    """
    return ClassF1(threat.source) if attacks == "strongest" and threat.source is not None else OverallError()


class DamageStudy:
    """The steps of `damage_curve`, to be called in order: `attack`, `compare`, `measure`."""

    def __init__(
        self,
        scene: Scene,
        budgets: Sequence[float] | None,
        attacks: AttackChoice,
        *,
        refits: int,
        effort: float,
        seed: int,
    ) -> None:
        self.seed, self.refit_seeds = seed, victim_seeds(seed, check_count("refits", refits))
        self.budgets = _in_rows(budgets, scene.threat, len(scene.y))
        self.problem = problem = pose(
            scene.model,
            data := scene.data,
            scene.threat,
            seed=seed,
            validation=None if scene.validation is None else data.alike("validation", scene.validation),
            goal=scene.goal,
            budget=self.budgets[-1],
        )
        test = data.alike("test", scene.test)
        X_test, test_codes = test.X, test.codes
        self.scene = replace(scene, test=(X_test, scene.test[1]))
        self.size = planning.Size.of(data.features, problem.n_classes)
        if self.positive is not None and problem.coding.code_of(self.positive) not in test_codes:
            raise InputError(
                f"No test row is of the class {self.positive!r}, so its damage cannot be measured."
            )
        self.skipped: dict[str, str] = {}
        self.attacks = self._seeded(self._plan(effort) if attacks == "strongest" else attacks)
        check_model(scene.model, Dataset.of(scene.X, scene.y, sample_weight=scene.sample_weight))
        self.trial = Trial(self.scene, self.budgets)
        self.held_out: dict[Point, np.ndarray] = {}

    @property
    def refit_seconds(self) -> float:
        """The estimated cost of the refits that measure one attack."""
        return len(self.budgets) * len(self.refit_seeds) * planning.refit_seconds(self.scene.model, self.size)

    def attack(self, runner: Runner) -> None:
        self.trial.attack(self.attacks, runner)

    def attack_here(self, progress: Progress = no_progress) -> None:
        """Like `attack`, one after another in this process, so that Ctrl-C loses no flip."""
        costs = np.array([self._attack_seconds(attack) for attack in self.attacks.values()])
        ends = (10_000 * costs.cumsum() / costs.sum()).astype(int).tolist()
        for (name, attack), start, end in zip(self.attacks.items(), [0, *ends], ends, strict=False):

            def report(done: int, total: int, start: int = start, end: int = end) -> None:
                progress(start + (end - start) * done // total, ends[-1])

            try:
                self.trial.attack_here(name, attack, report)
            except InputError as error:
                if len(self.attacks) == 1:
                    raise
                self.trial.failures[name] = str(error)

    def compare(self, runner: Runner) -> None:
        """Repeat the attacks on a part of the training rows, to rank them on the rest."""
        if len(self.attacks) == 1:
            return
        kept, held = holdout(self.scene.y, _HELD_OUT_SHARE, seed=self.seed)
        share = len(kept) / len(self.scene.y)
        trial = Trial(self.scene.split(kept, held), [round(budget * share) for budget in self.budgets])
        trial.attack(self.attacks, runner)
        counts = trial.refit(trial.poisonings, self.refit_seeds[:_MOST_HELD_OUT_REFITS], runner)
        self.trial.failures |= {f"{name}, on held-out rows": cause for name, cause in trial.failures.items()}
        self.held_out = {
            (name, budget): counts[name, smaller]
            for name in self.attacks
            for budget, smaller in zip(self.budgets, trial.budgets, strict=True)
            if (name, smaller) in counts
        }

    def measure(self, runner: Runner) -> DamageCurves:
        trial, points = self.trial, [(name, budget) for name in self.attacks for budget in self.budgets]
        counts = trial.refit([CLEAN, *filter(trial.poisonings.get, points)], self.refit_seeds, runner)
        clean = counts.pop(CLEAN, None)
        if clean is None or not any(budget == self.budgets[-1] for _, budget in counts):
            raise InputError("{} failed: {}".format(*next(iter(trial.failures.items()))))
        counts = {
            (name, budget): counts.get((name, budget), clean)
            for name, measured in counts
            for budget in (0, measured)
        }
        curves, held_out = self._table(counts, self.positive), self._table(self.held_out, self.positive)
        worst = self._worst(curves, held_out)
        ends = [CLEAN, (worst["attack"].iloc[-1], self.budgets[-1])]
        own = trial.refit(ends, [None], runner) if own_seed(self.scene.model) is not None else {}
        by_class = [
            self._table(counts, label).assign(**{"class": label}) for label in self.problem.coding.classes
        ]
        return DamageCurves(
            curves=curves,
            worst=worst,
            clean=self._summary(clean, self.positive),
            per_class=pd.concat(by_class, ignore_index=True).drop(columns=["accuracy", "accuracy_sd"]),
            held_out=held_out,
            own_seed=self._table(own, self.positive),
            poisonings=trial.poisonings,
            train_rows=np.arange(self.size.rows),
            metric=self.scene.goal.metric.name,
            positive=self.positive,
            seed=self.seed,
            refit_seeds=self.refit_seeds,
            skipped=self.skipped,
            failures=trial.failures,
        )

    @property
    def positive(self) -> Any:
        """The class whose F1 is reported: the goal's, the source, or the second of two."""
        classes = self.problem.coding.classes.tolist()
        candidates = [getattr(self.scene.goal, "label", None), self.scene.threat.source]
        return next(
            (label for label in candidates if label is not None), classes[1] if len(classes) == 2 else None
        )

    def _plan(self, effort: float) -> list[str]:
        costs = {
            # The second, smaller run is that of `compare`.
            name: 1.6 * (self._attack_seconds(planning.attack_named(name)) + self.refit_seconds)
            for name in (*planning.ALWAYS, *planning.IF_AFFORDABLE)
        }
        planned = planning.plan(costs, effort)
        for name in costs.keys() - planned:
            reason = f"about {costs[name]:,.0f} more CPU seconds would pass the effort of {effort:g}"
            self.skipped[planning.attack_named(name).name] = reason
        self.skipped = dict(sorted(self.skipped.items()))
        return planned

    def _attack_seconds(self, attack: Attack) -> float:
        candidates = int(self.problem.allowed(self.problem.eligible).sum())
        once = planning.attack_seconds(
            attack, self.scene.model, self.size, budget=self.budgets[-1], candidates=candidates
        )
        return once * (1 if attack.nested else len(self.budgets))

    def _seeded(self, choice: AttackChoice) -> dict[str, Attack]:
        """Copies of the attacks, each with a seed, under names that differ."""
        attacks: dict[str, Attack] = {}
        for each in [choice] if isinstance(choice, str | Attack) else choice:
            attack = planning.attack_named(each) if isinstance(each, str) else clone(each)
            attack.check_parameters()
            seed = attack.random_state
            attack.random_state = self.seed if seed is None else resolve_seed(seed)
            name = f"{attack.name} {len(attacks) + 1}" if attack.name in attacks else attack.name
            attacks[name] = attack
        if not attacks:
            raise InputError("The list of attacks is empty.")
        return attacks

    def _summary(self, counts: np.ndarray, label: Any) -> dict[str, float]:
        codes = np.arange(self.problem.n_classes)
        counted = codes >= 0 if label is None else codes == self.problem.coding.code_of(label)
        return summarize([score_counts(run, counted) for run in counts])

    def _table(self, counts: dict[Point, np.ndarray], label: Any) -> pd.DataFrame:
        lines = []
        for (name, budget), runs in counts.items():
            poisoning = self.trial.poisonings.get((name, budget))
            flips = 0 if poisoning is None else len(poisoning.rows)
            point = {"attack": name, "budget": budget, "share": budget / self.size.rows, "flips": flips}
            lines.append(point | self._summary(runs, label))
        return pd.DataFrame(lines)

    def _worst(self, curves: pd.DataFrame, held_out: pd.DataFrame) -> pd.DataFrame:
        """The test rows have no say. Ties go to the attack listed first."""
        lines = curves[curves["budget"].isin(self.budgets)]
        if len(held_out):
            rank = held_out.set_index(["attack", "budget"])[self.scene.goal.metric.name].rename("rank")
            ranked = lines.join(rank, on=["attack", "budget"]).sort_values("rank", kind="stable")
            lines = ranked.drop(columns="rank")
        return lines.drop_duplicates("budget").sort_values("budget", ignore_index=True)


def _in_rows(budgets: Sequence[float] | None, threat: Threat, n_rows: int) -> list[int]:
    if budgets is None:
        most = budget_in_rows(threat.budget, n_rows)
        budgets = [most // 10, most // 2, most]
    counts = sorted({budget_in_rows(budget, n_rows) for budget in budgets} - {0})
    if not counts:
        raise InputError(f"The budget allows no flip among {n_rows:,} training rows.")
    return counts
