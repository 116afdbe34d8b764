"""What `timberguard attack` prints and writes."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from timberguard.cli.inputs import Split
from timberguard.cli.outputs import write_csv, write_file, write_json
from timberguard.cli.terminal import say, show_frame, show_table
from timberguard.evaluation.damage_result import DamageCurves
from timberguard.evaluation.damage_study import DamageStudy
from timberguard.evaluation.scores import METRICS
from timberguard.threat import Poisoning

FILES = ("flips.csv", "result.json", "damage.png", "poisoned.csv")
_HEADINGS = ["accuracy", "F1", "precision", "recall"]


@dataclass(frozen=True)
class Report:
    """A run ends in one of three ways: `damage`, `chosen` or `interrupted`."""

    folder: Path
    rows: Split
    study: DamageStudy
    save_poisoned: bool

    def damage(self, damage: DamageCurves) -> None:
        poisoning, after = damage.strongest, damage.worst.iloc[-1]
        tables = {
            name: getattr(damage, name) for name in ("own_seed", "worst", "curves", "per_class", "held_out")
        }
        measured = {
            "positive": damage.positive,
            "refit_seeds": damage.refit_seeds,
            "before": damage.clean,
            "after": {name: after[name] for name in damage.clean},
        }
        self._save(poisoning, measured | tables | {"skipped": damage.skipped, "failures": damage.failures})
        damage.plot(_metric_shown(damage)).savefig(image := io.BytesIO(), format="png", dpi=150)
        write_file(image.getvalue(), self.folder / "damage.png")
        _show_comparison(damage)
        _show_before_and_after(damage)
        say()
        _mention_a_lower_score(damage)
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

    def interrupted(self) -> None:
        """Save the longest list of flips, and measure nothing: the user wants to stop."""
        found = [each for each in self.study.trial.poisonings.values() if len(each.rows)]
        if not found:
            say("Interrupted before the first flip. Nothing was written.")
            return
        poisoning = max(found, key=lambda each: (len(each.rows), each.budget))
        self._save(poisoning, {"complete": False, "interrupted": True})
        say(f"Interrupted. Saved {_flips(len(poisoning.rows))} by {poisoning.attack} to {self.folder}")

    def _save(self, poisoning: Poisoning, findings: dict[str, Any]) -> None:
        train, scene = self.rows.train, self.study.scene
        flips = train.identify(poisoning.to_frame().drop(columns="row"), poisoning.rows)
        write_csv(flips, self.folder / "flips.csv")
        # With --overwrite, another run's plot must not stay beside these flips.
        for name in FILES[2:]:
            (self.folder / name).unlink(missing_ok=True)
        if self.save_poisoned:
            write_csv(train.with_labels(poisoning.labels), self.folder / "poisoned.csv")
        is_held_out = self.rows.test.path == train.path and len(train) < len(self.rows.table)
        result = {
            "attack": poisoning.attack,
            "complete": poisoning.complete,
            "interrupted": False,
            "flips": len(poisoning.rows),
            "budget": poisoning.budget,
            "source": scene.threat.source,
            "target": scene.threat.target,
            "goal": type(scene.goal).__name__,
            "seed": self.study.seed,
            "note": poisoning.note,
            "clean_loss": poisoning.clean_loss,
            "model": {"name": type(scene.model).__name__, "parameters": scene.model.get_params(deep=False)},
            "attacks": {name: attack.get_params() for name, attack in self.study.attacks.items()},
            "data": self.rows.summary(),
        }
        test_rows = {"test_rows": np.asarray(self.rows.test.y.index) if is_held_out else None}
        write_json(result | findings | test_rows, self.folder / "result.json")

    def _close(self, poisoning: Poisoning) -> None:
        if poisoning.note:
            say(poisoning.note)
        if not poisoning.complete:
            say(f"Incomplete: time ran out after {len(poisoning.rows):,} of {_flips(poisoning.budget)}.")
        written = [name for name in FILES if (self.folder / name).exists()]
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


def _show_before_and_after(damage: DamageCurves) -> None:
    after, seeds = damage.worst.iloc[-1], len(damage.refit_seeds)
    lines = [
        [
            f"{when}, {seeds} unseen seed{'s' * (seeds > 1)}",
            *(f"{scores[name]:.3f} ± {scores[f'{name}_sd']:.3f}" for name in METRICS),
        ]
        for when, scores in (("Before", damage.clean), ("After", after))
    ]
    for _, scores in damage.own_seed.iterrows():
        when = "After" if scores["budget"] else "Before"
        lines.append([f"{when}, the model's own seed", *(f"{scores[name]:.3f}" for name in METRICS)])
    how = ", the strongest on held-out training rows" if len(damage.held_out) else ""
    title = f"{after['attack']}{how}: {_flips(after['flips'])}. Test scores {_of_class(damage)}"
    show_table(["", *_HEADINGS], lines, title)


def _mention_a_lower_score(damage: DamageCurves) -> None:
    """The ranking on held-out rows is noisy, and the headline must not hide worse damage."""
    after, metric = damage.worst.iloc[-1], damage.metric
    rivals = damage.curves[damage.curves["budget"] == after["budget"]]
    lowest = rivals.loc[rivals[metric].idxmin()]
    if lowest[metric] < after[metric]:
        score = f"{damage.label(metric)}: {lowest[metric]:.3f}"
        say(f"On the test rows {lowest['attack']} did more damage. {score}")


def _flips(count: int) -> str:
    return "1 flip" if count == 1 else f"{count:,} flips"


def _of_class(damage: DamageCurves) -> str:
    return "as a mean over the classes" if damage.positive is None else f"of class {damage.positive}"
