"""Runs an experiment's cells and keeps the one table of results, which every command then queries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from timberguard.attacks.problem import Progress
from timberguard.errors import InputError
from timberguard.evaluation.cells import CLEAN, AttackSeries, Part, Point, attack_cell, refit_cell
from timberguard.evaluation.defense_list import NO_DEFENSE, ORACLE, ComparedDefense
from timberguard.evaluation.experiment import Experiment
from timberguard.runner import Cell, Runner
from timberguard.scoring.measure import Measure
from timberguard.threat import NO_FLIPS, Flips, Poisoning

REFITS = 3


class Refit(NamedTuple):
    """A line of the table: who was fitted, after which poisoning, and which rows judged."""

    point: Point
    part: Part = "test"
    defense: str = NO_DEFENSE

    def __str__(self) -> str:
        held_out = ", on held-out rows" * (self.part == "validation")
        who = "Refit after" if self.defense == NO_DEFENSE else f"{self.defense} under"
        return f"{who} {self.point}{held_out}"


class Trials:
    """What has finished stays, also after Ctrl-C. What failed is in `failures`, and leaves a gap."""

    def __init__(self, experiment: Experiment, runner: Runner) -> None:
        self.experiment, self.runner = experiment, runner
        self.defenses = {NO_DEFENSE: ComparedDefense(experiment.model)}
        self.poisonings: dict[Point, Poisoning] = {}
        self.table: dict[Refit, dict[int | None, NDArray[np.float64]]] = {}
        """For each refit and seed, what `jackknife.score` gave. The seed None is the model's own."""
        self.failures: dict[str, str] = {}
        self.failed_defenses: set[str] = set()

    def run(self, cells: Mapping[Any, Cell]) -> dict[Any, Any]:
        """The values of the cells that succeed, under the same keys."""
        outcomes = dict(zip(cells, self.runner.run(cells.values(), self.experiment), strict=True))
        self.failures |= {each.name: each.error for each in outcomes.values() if each.error is not None}
        return {key: outcome.value for key, outcome in outcomes.items() if outcome.error is None}

    def attack(self, attacks: Iterable[AttackSeries]) -> list[Point]:
        """Run attacks as cells. Returns the points that now have a poisoning."""
        attacks = waiting = list(attacks)
        if self.experiment.threat.compromised:
            # Choosing reporters takes refits, so the first attack in each direction chooses for the rest.
            first = {series.aim[:2]: series for series in reversed(attacks)}
            self._attack(list(first.values()))
            chosen = {
                way: self.poisonings.get(each.points[-1], NO_FLIPS).reporters for way, each in first.items()
            }
            others = (series for series in attacks if series not in first.values())
            waiting = [replace(series, reporters=chosen[series.aim[:2]]) for series in others]
        self._attack(waiting)
        return [point for series in attacks for point in series.points if point in self.poisonings]

    def _attack(self, attacks: list[AttackSeries]) -> None:
        """The dearest start first."""
        cells = {
            series: Cell(str(max(series.points, key=_budget)), attack_cell, {"series": _on_one_core(series)})
            for series in sorted(attacks, key=lambda series: -series.cost(self.experiment))
        }
        for series, found in self.run(cells).items():
            restored = [Poisoning.from_plain(plain, self.experiment.train) for plain in found]
            self.poisonings.update(zip(series.points, restored, strict=True))

    def attack_here(self, series: AttackSeries, progress: Progress) -> None:
        """Run one attack in this process, where it shows its progress and keeps its flips at Ctrl-C."""
        poisonings = series.run(self.experiment, progress)
        self.poisonings.update(zip(series.points, poisonings, strict=True))
        if any(poisoning.interrupted for poisoning in poisonings):
            raise KeyboardInterrupt

    def refit(self, refits: Iterable[Refit], seeds: int | None = 1) -> None:
        """Fit each under that many unseen seeds or, with None, under the model's own."""
        wanted: Sequence[int | None] = [None] if seeds is None else self.experiment.refit_seeds(seeds)
        cells = {
            (refit, seed): self._refit_cell(refit, seed)
            for refit in refits
            for seed in wanted
            if seed not in self.table.get(refit, {})
        }
        done = self.run(cells)
        self.failed_defenses |= {refit.defense for refit, _ in cells.keys() - done.keys()}
        for (refit, seed), scores in done.items():
            self.table.setdefault(refit, {})[seed] = np.array(scores, dtype=np.float64)

    def score(self, refit: Refit, measure: Measure) -> float:
        """The mean over the unseen seeds. NaN if there is no result."""
        values = self._of(refit, measure)[:, 0]
        return float(values.mean()) if len(values) else np.nan

    def ranked(self, refits: Iterable[Refit], measure: Measure) -> list[Refit]:
        """Those with a score, the worst first. Ties go to the smaller budget, then to the first listed."""
        scores = {refit: measure.metric.sign * self.score(refit, measure) for refit in refits}
        scored = (refit for refit, value in scores.items() if not np.isnan(value))
        return sorted(scored, key=lambda refit: (scores[refit], refit.point.budget))

    def summary(self, refit: Refit, label: Any, *, own_seed: bool = False) -> dict[str, float]:
        """Each metric of this class, its spread over seeds (`*_sd`) and its error from the rows (`*_se`)."""
        summary = {}
        for metric in self.experiment.metrics:
            values, errors = self._of(refit, Measure(metric, label), own_seed).T
            summary[metric.name] = float(values.mean()) if len(values) else np.nan
            summary[f"{metric.name}_sd"] = float(values.std(ddof=1)) if len(values) > 1 else 0.0
            summary[f"{metric.name}_se"] = float(errors.mean()) if len(values) else np.nan
        return summary

    def line(self, point: Point) -> dict[str, Any]:
        """How tables name a point."""
        flips = len(self.poisonings.get(point, NO_FLIPS))
        share = point.budget / len(self.experiment.train)
        return {"attack": point.attack, "budget": point.budget, "share": share, "flips": flips}

    def clean(self, seeds: int = REFITS) -> Refit:
        """Measure the user's model on the labels as given. Without that, nothing can be said."""
        self.refit([Refit(CLEAN)], seeds)
        if (cause := self.failures.get(str(Refit(CLEAN)))) is not None:
            raise InputError(f"The fit on the given labels failed: {cause.removeprefix('InputError: ')}")
        return Refit(CLEAN)

    def first_failure(self) -> InputError:
        """The error for a caller whom the failures have left with nothing to report."""
        step, cause = next(iter(self.failures.items()))
        return InputError(f"{step} failed: {cause}")

    def _of(self, refit: Refit, measure: Measure, own_seed: bool = False) -> NDArray[np.float64]:
        """A line per seed, with the score and its standard error."""
        line = self.experiment.metrics.index(measure.metric)
        column = -1 if measure.label is None else self.experiment.data.labels.code_of(measure.label)
        runs = self.table.get(refit, {}).items()
        return np.reshape([run[:, line, column] for seed, run in runs if (seed is None) == own_seed], (-1, 2))

    def _refit_cell(self, refit: Refit, seed: int | None) -> Cell:
        """Only what decides the fit goes into the cell, so that the runner does equal work once."""
        flips = self.poisonings.get(refit.point, NO_FLIPS)
        flips = flips if flips.added else Flips.take(flips, np.argsort(flips.rows))
        bare = (
            Flips(flips.rows, flips.codes, added=flips.added, edits=flips.edits) if len(flips) else NO_FLIPS
        )
        name = NO_DEFENSE if refit.defense == ORACLE and not len(flips) else refit.defense
        arguments = {"defense": self.defenses[name], "flips": bare, "seed": seed, "part": refit.part}
        return Cell(str(refit), refit_cell, arguments)


def _budget(point: Point) -> int:
    return point.budget


def _on_one_core(series: AttackSeries) -> AttackSeries:
    """The runner decides how many cells run at once."""
    has_jobs = hasattr(series.attack, "n_jobs")
    return replace(series, attack=clone(series.attack).set_params(n_jobs=1)) if has_jobs else series
