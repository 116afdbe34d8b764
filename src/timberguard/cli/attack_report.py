"""What `timberguard attack` prints and writes."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from timberguard.attacks.goals import goal_name
from timberguard.cli.experiment import Loaded
from timberguard.cli.outputs import remove_earlier, write_result
from timberguard.cli.terminal import say, show_frame, show_table
from timberguard.evaluation.damage import DamageStudy
from timberguard.evaluation.damage_result import DamageCurves
from timberguard.models.description import settings_of
from timberguard.readers import Table
from timberguard.storage import write_atomically
from timberguard.threat import Poisoning
from timberguard.writers import repaired_name, write_repaired, write_sheet


@dataclass(frozen=True)
class AttackReport:
    """A run ends in one of three ways: `damage`, `chosen` or `interrupted`."""

    folder: Path
    loaded: Loaded
    study: DamageStudy
    save_poisoned: bool

    @staticmethod
    def files(table: Table) -> list[str]:
        return ["flips.csv", "result.json", "damage.png", "added.csv", repaired_name(table, "poisoned")]

    def damage(self, damage: DamageCurves) -> None:
        poisoning, after = damage.strongest, damage.worst.iloc[-1]
        tables = {
            name: getattr(damage, name) for name in ("own_seed", "worst", "curves", "per_class", "held_out")
        }
        measured = {
            "metric": damage.metric,
            "positive": damage.positive,
            "refit_seeds": damage.refit_seeds,
            "before": damage.clean,
            "after": {name: after[name] for name in damage.clean},
        }
        self._save(poisoning, measured | tables | {"skipped": damage.skipped, "failures": damage.failures})
        damage.plot(_metric_shown(damage)).savefig(image := io.BytesIO(), format="png", dpi=150)
        write_atomically(self.folder / "damage.png", image.getvalue())
        _show_comparison(damage)
        _show_before_and_after(damage, self.study)
        say()
        _mention_a_lower_score(damage, self.study)
        for name, reason in damage.skipped.items():
            say(f"Not run: {name} ({reason}; see --effort)")
        for name, cause in damage.failures.items():
            say(f"Failed: {name}: {cause}")
        self._close(poisoning)

    def chosen(self, poisoning: Poisoning, n_chosen: int) -> None:
        self._save(poisoning, {"goal": "ChosenRows", "chosen_rows": n_chosen, "success": poisoning.success})
        count = len(poisoning.rows)
        if poisoning.success:
            say(f"With {_flips(count)}, a refit gives every chosen row the answer wanted.")
        else:
            say(f"With {_flips(count)}, a refit still does not give every chosen row the answer wanted.")
        self._close(poisoning)

    def interrupted(self, poisonings: list[Poisoning]) -> None:
        """Save the longest list of flips, and measure nothing: the user wants to stop."""
        found = [each for each in poisonings if len(each.rows)]
        if not found:
            say("Interrupted before the first flip. Nothing was written.")
            return
        poisoning = max(found, key=lambda each: (len(each.rows), each.budget))
        self._save(poisoning, {"complete": False, "interrupted": True})
        say(f"Interrupted. Saved {_flips(len(poisoning.rows))} by {poisoning.attack} to {self.folder}")

    def _save(self, poisoning: Poisoning, findings: dict[str, Any]) -> None:
        train, experiment = self.loaded.train, self.study.experiment
        flips = train.identify(poisoning.to_frame().drop(columns="row"), poisoning.rows)
        write_sheet(flips, self.folder / "flips.csv")
        poisoned = repaired_name(train, "poisoned")
        remove_earlier(self.folder, ["damage.png", "added.csv", poisoned], inputs=[train.path])
        if poisoning.added and isinstance(poisoning.new_rows, pd.DataFrame):
            write_sheet(
                poisoning.new_rows.assign(**{train.label: poisoning.targets}), self.folder / "added.csv"
            )
        elif self.save_poisoned and not poisoning.added:
            write_repaired(train, poisoning.labels, self.folder / poisoned)
        result = {
            "attack": poisoning.attack,
            "complete": poisoning.complete,
            "interrupted": False,
            "flips": len(poisoning.rows),
            "budget": poisoning.budget,
            "goal": goal_name(self.study.series[0].aim.measure),
            "note": poisoning.note,
            "reporters": poisoning.reporters,
            "trigger": poisoning.trigger,
            "clean_loss": poisoning.clean_loss,
            "model": {"name": type(experiment.model).__name__, "parameters": settings_of(experiment.model)},
            "attacks": {series.name: series.attack.get_params() for series in self.study.series},
        }
        held = self.loaded.table.y.index[experiment.split.held]
        test_rows = {"test_rows": held if experiment.given_test is None else None}
        write_result(result | self.loaded.describe() | findings | test_rows, "attack", self.folder)

    def _close(self, poisoning: Poisoning) -> None:
        if poisoning.note:
            say(poisoning.note)
        if poisoning.reporters:
            say(f"The reporters taken over: {', '.join(map(str, poisoning.reporters))}")
        if poisoning.trigger:
            say("The trigger: " + ", ".join(f"{name} = {value}" for name, value in poisoning.trigger.items()))
        if not poisoning.complete:
            say(f"Incomplete: time ran out after {len(poisoning.rows):,} of {_flips(poisoning.budget)}.")
        written = [name for name in self.files(self.loaded.table) if (self.folder / name).exists()]
        say(f"Wrote {', '.join(written)} to {self.folder}")


def _show_comparison(damage: DamageCurves) -> None:
    attacked = damage.curves[damage.curves["budget"] > 0]
    if len(attacked) == 1:
        return
    metric = _metric_shown(damage)
    table = attacked.pivot(index="attack", columns="budget", values=metric).loc[attacked["attack"].unique()]
    table.columns = pd.Index([_flips(budget) for budget in table.columns])
    title = f"{damage.label(metric)}, on the test rows; clean: {damage.clean[metric]:.3f}"
    show_frame(table.reset_index(), title)


def _metric_shown(damage: DamageCurves) -> str:
    """Attacks are shown side by side in the metric by which they were ranked."""
    return "f1" if damage.held_out.empty and damage.metric == "accuracy" else damage.metric


def _show_before_and_after(damage: DamageCurves, study: DamageStudy) -> None:
    after = damage.worst.iloc[-1]
    seeds = len(damage.refit_seeds)
    metrics = study.experiment.metrics

    def line(title: str, scores: Any, end: str = "") -> list[Any]:
        return [title, *(float(scores[metric.name + end]) for metric in metrics)]

    lines = [
        line("Before, 1 unseen seed" if seeds == 1 else f"Before, {seeds} unseen seeds", damage.clean),
        line("After", after),
        line("  spread over the seeds", after, "_sd"),
        line("  standard error from the test rows", after, "_se"),
    ]
    for _, scores in damage.own_seed.iterrows():
        lines.append(line(f"{'After' if scores['budget'] else 'Before'}, the model's own seed", scores))
    how = ", the strongest on held-out training rows" if len(damage.held_out) else ""
    of_class = "as a mean over the classes" if damage.positive is None else f"of class {damage.positive}"
    title = f"{after['attack']}{how}: {_flips(after['flips'])}. Test scores {of_class}"
    show_table(["", *(metric.title for metric in metrics)], lines, title)


def _mention_a_lower_score(damage: DamageCurves, study: DamageStudy) -> None:
    """The ranking on held-out rows is noisy, and the headline must not hide worse damage."""
    after = damage.worst.iloc[-1]
    metric, sign = damage.metric, study.measure.metric.sign
    rivals = damage.curves[damage.curves["budget"] == after["budget"]]
    lowest = rivals.loc[(sign * rivals[metric]).idxmin()]
    if sign * lowest[metric] < sign * after[metric]:
        score = f"{damage.label(metric)}: {lowest[metric]:.3f}"
        say(f"On the test rows {lowest['attack']} did more damage. {score}")


def _flips(count: int) -> str:
    return "1 flip" if count == 1 else f"{count:,} flips"
