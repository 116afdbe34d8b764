"""An audit from start to end."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pandas as pd
from scipy import sparse

from timberguard.attacks import Timber
from timberguard.auditing import sections
from timberguard.auditing.gate import judge
from timberguard.auditing.harm import Harm
from timberguard.auditing.plan import FINALISTS, SEARCH_DEPTH, Planner
from timberguard.auditing.progress import OverallProgress
from timberguard.auditing.request import Request, classes_judged
from timberguard.auditing.suspects import list_suspects
from timberguard.auditing.whereabouts import whereabouts
from timberguard.data import Dataset
from timberguard.encoding import check_fits
from timberguard.engine.warming import warm_up
from timberguard.errors import InputError
from timberguard.evaluation.adaptive import AdaptiveSearch
from timberguard.evaluation.cells import CLEAN, Point
from timberguard.evaluation.comparison import judge as judge_defenses
from timberguard.evaluation.defense_list import NO_DEFENSE
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.trials import REFITS, Refit, Trials
from timberguard.models.description import settings_of
from timberguard.report.document import library_versions
from timberguard.runner import Cell, Progress, Runner
from timberguard.runner.fingerprint import fingerprint
from timberguard.storage import plain

AUDIT_FORMAT_VERSION = 2
_GRACE_SECONDS = 120
_FEWEST_SAMPLED = 20_000
_SAMPLE_HAS_NO_FLOOR = "The audit trained on a sample. Raise --time-limit, or run timberguard certify."
# The memory that an audit adds, in copies of the table, as measured on a million rows.
_SCAN_COPIES, _TRAINING_COPIES = 3, 6


@dataclass(frozen=True, eq=False)
class Findings:
    """`result` is what result.json holds. The tables, too long for it, are indexed by position in X."""

    result: dict[str, Any]
    suspects: pd.DataFrame
    flips: pd.DataFrame


class Audit:
    """Checks its input and makes its `plan` when it is created; `run` does the long work."""

    def __init__(
        self,
        experiment: Experiment,
        request: Request,
        trusted: Dataset | None = None,
        reviewed: Mapping[int, Any] | None = None,
    ) -> None:
        self.request, self.evidence = request, {"trusted": trusted, "reviewed": reviewed}
        settled = request.settle(experiment)
        self.measure, self.thresholds = settled.measure, settled.thresholds
        experiment = experiment.scored_by(each.measure.metric for each in self.thresholds)
        experiment = experiment.scored_by([self.measure.metric])
        self.fingerprint = fingerprint([experiment, request, self.evidence])
        self.planner = _on_what_fits(Planner(experiment, settled), request)
        self.experiment, self.plan = self.planner.experiment, self.planner.make()
        if (rows := len(self.experiment.train)) < len(experiment.train):
            reason = (f"All but {rows:,} of the {len(experiment.train):,} training rows, except in the scan",)
            self.plan = replace(self.plan, left_out=reason + self.plan.left_out)
        self.is_sampled = rows < len(experiment.train)
        features = experiment.data.features
        table_bytes = features.data.nbytes if sparse.issparse(features) else features.nbytes
        check_fits(
            int(table_bytes * (_SCAN_COPIES + _TRAINING_COPIES * rows / len(experiment.data))), "An audit"
        )
        self.seconds = self.planner.seconds(self.plan)

    def describe(self) -> dict[str, Any]:
        """What is audited and how: the part of the result that is known before the work."""
        experiment, threat = self.experiment, self.experiment.threat
        description = {
            "format_version": AUDIT_FORMAT_VERSION,
            "command": "audit",
            "fingerprint": self.fingerprint,
            "date": date.today().isoformat(),
            "versions": library_versions(),
            "model": " ".join(repr(experiment.model).split()),
            "model_settings": settings_of(experiment.model),
            "source": threat.source,
            "target": threat.target,
            "threat": experiment.describe_threat(),
            "seed": experiment.seed,
            "refit_seeds": experiment.refit_seeds(REFITS),
            "split": experiment.describe_split() | {"sampled": self.is_sampled},
            "plan": self.planner.describe(self.plan),
        }
        return plain(description)

    def check_model(self, runner: Runner) -> None:
        """Refuse a model that cannot be fitted. One that hangs is left for the report to name."""
        with self._timed(runner, None):
            (outcome,) = runner.run([Cell("The model", sections.check_cell)], self.experiment)
        if outcome.error is not None and outcome.error.startswith("InputError: "):
            raise InputError(outcome.error.removeprefix("InputError: "))

    def run(
        self,
        runner: Runner,
        progress: Progress | None = None,
        ids: pd.DataFrame | None = None,
        lines: pd.Series | None = None,
    ) -> Findings:
        """For the list of suspects, `ids` holds columns that name the rows, and `lines` their places."""
        stages = OverallProgress(self.planner.stages(self.plan), progress)
        # Here, so that workers load the engine from its cache and do not each compile it.
        warm_up(
            self.experiment.size.classes,
            flips=any(isinstance(each.attack, Timber) for each in self.plan.series),
        )
        with self._timed(runner, stages):
            findings = self._run(Trials(self.experiment, runner), stages, ids, lines)
        stages.finish()
        return findings

    @contextmanager
    def _timed(self, runner: Runner, progress: Progress | None) -> Iterator[None]:
        """The plan decides what runs. The clock only ends an audit whose estimate was far off."""
        if not hasattr(self, "_deadline"):
            self._deadline = time.monotonic() + max(self.request.time_limit, self.seconds) + _GRACE_SECONDS
        before = runner.progress, runner.deadline
        runner.progress, runner.deadline = progress, min(runner.deadline, self._deadline)
        try:
            with runner:
                yield
        finally:
            runner.progress, runner.deadline = before

    def _run(
        self, trials: Trials, stages: OverallProgress, ids: pd.DataFrame | None, lines: pd.Series | None
    ) -> Findings:
        stages.begin("scan")
        scanned = trials.run({"scan": Cell("The scan", sections.scan_cell, self.evidence)}).get("scan")
        stages.begin("attacks")
        pool = trials.attack(self.plan.series)
        stages.begin("refits", runs=3)
        scored = [each for each in self.thresholds if not each.of_slices]
        harm = Harm.measured(trials, self.plan, pool, self.measure, scored)
        untried = [f"{step}: {cause}" for step, cause in trials.failures.items()]
        untried += self.plan.left_out[:1] if self.is_sampled else []
        is_scored = math.isfinite(trials.score(Refit(CLEAN), harm.measure))
        if Refit(CLEAN) in trials.table and not is_scored:
            trials.failures[f"The {harm.measure.title}"] = "It is undefined on the test rows."
        stages.begin("sections")
        others = self._other_sections(trials, harm, untried)
        stages.begin("defenses", runs=5)
        worst = harm.worst(self.plan.budget) if is_scored else None
        suspects, scan = list_suspects(self.experiment.data, scanned, ids, lines)
        flips, located = (pd.DataFrame(), None) if worst is None else self._locate(trials, worst)
        metric, label = harm.measure.metric, harm.measure.label
        result = {
            "measure": {
                "metric": metric.name,
                "title": metric.title,
                "class": label,
                "higher_is_better": metric.higher_is_better,
            },
            "clean": trials.summary(Refit(CLEAN), label),
            "defenses": worst and self._defend(trials, harm, worst),
            "gate": self._gate(harm, others["slices"], scan, untried),
            "worst": harm.worst_lines() if worst else [],
            "damage": harm.damage_lines(),
            **others,
            "scan": scan,
            "flips": located,
            "failures": trials.failures,
        }
        return Findings(self.describe() | plain(result), suspects, flips)

    def _other_sections(self, trials: Trials, harm: Harm, untried: list[str]) -> dict[str, Any]:
        experiment, rows = self.experiment, len(self.experiment.train)
        small = max(1, min(self.plan.budget, int(sections.SMALL_BUDGET * rows)))
        open_to_attack = [aim.source for aim in self.planner.request.aims if aim.source is not None]
        lead = harm.measure.label if harm.measure.label in open_to_attack else [*open_to_attack, None][0]
        gated = [
            label
            for each in self.thresholds
            if each.of_slices
            for label in classes_judged(each.measure, experiment)
        ]
        gated = [label for label in gated if label != experiment.threat.target]
        cells: dict[Any, Cell] = {
            ("stealth", source): Cell(
                f"The slices of class {source}",
                sections.stealth_cell,
                {"source": source, "budget": small, "with_backdoor": source == lead},
            )
            for source in dict.fromkeys([lead, *gated])
        }
        why_no_floor = self.request.why_no_floor or (_SAMPLE_HAS_NO_FLOOR if self.is_sampled else None)
        certified = None if why_no_floor else sections.certifiable(experiment)
        if certified is not None:
            cells["floor"] = Cell(
                "The certificate", sections.floor_cell, {"budgets": [0, *self.planner.request.budgets]}
            )
        values = trials.run(cells)
        floors = values.pop("floor", None)
        untried += [
            f"The slices of class {label}"
            for label in gated
            if not values.get(("stealth", label), {}).get("slices")
        ]
        slices = [line for value in values.values() for line in value["slices"]]
        return {
            "slices": sorted(slices, key=lambda line: line["recall_after"] - line["recall_before"]),
            "backdoor": values.get(("stealth", lead), {}).get("backdoor"),
            "notes": list(dict.fromkeys(note for value in values.values() for note in value["notes"])),
            "certified": certified and type(certified).__name__,
            "certificate": floors,
            "why_no_floor": why_no_floor,
        }

    def _defend(self, trials: Trials, harm: Harm, worst: Point) -> dict[str, Any]:
        trials.defenses = self.plan.defenses | {NO_DEFENSE: trials.defenses[NO_DEFENSE]}
        pool = [point for point in harm.pool if point.budget <= self.plan.budget]
        search = AdaptiveSearch(trials, harm.measure, pool, SEARCH_DEPTH, drops_losers=True)
        comparison = judge_defenses(search, {worst.attack: worst}, refits=1, finalists=FINALISTS)
        dropped = [name for name in trials.defenses if name != NO_DEFENSE and search.has_lost(name)]
        share = self.plan.budget / len(self.experiment.train)
        return {"source": worst.source, "share": share, "dropped": dropped, **comparison.to_plain()}

    def _gate(
        self, harm: Harm, slices: list[dict[str, Any]], scan: dict[str, Any] | None, untried: list[str]
    ) -> dict[str, Any] | None:
        if not self.thresholds and self.evidence["trusted"] is None:
            return None
        checks, sizes = [], self.experiment.class_sizes
        if scan and (trusted := scan["evidence"].get("trusted")) and not trusted["details"]["conclusive"]:
            untried = [trusted["summary"], *untried]
        for threshold in self.thresholds:
            untested = filter(threshold.depends_on, sizes.index[sizes["test_rows"] == 0])
            untried += [f"Class {label}: it has no test row" for label in untested]
            if threshold.of_slices:
                lines = _slice_lines(slices, classes_judged(threshold.measure, self.experiment))
            else:
                lines = harm.lowest_lines(threshold)
                untried += harm.undefined(threshold)
            check, doubts = threshold.check(lines)
            checks.append(check)
            untried += doubts
        return judge(checks, _signs_of_poison(scan), list(dict.fromkeys(untried)))

    def _locate(self, trials: Trials, point: Point) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The changes of one poisoning, and where they fall."""
        poisoning, train = trials.poisonings[point], self.experiment.train
        is_source = pd.Series(train.codes).isin(train.codes[poisoning.rows]).to_numpy()
        located = (
            whereabouts(train.X, is_source, poisoning.rows, self.experiment.seed)
            if len(poisoning)
            else {"points": [], "features": []}
        )
        flips = poisoning.to_frame()[["source", "target"]].set_axis(
            self.experiment.split.kept[poisoning.rows]
        )
        named = {"source": point.source, "attack": point.attack, "flips": len(poisoning)}
        return flips, named | {"reporters": poisoning.reporters} | located


def _on_what_fits(planner: Planner, request: Request) -> Planner:
    """The planner for a sample, if even the least audit of all the rows would outlast the limit by far."""
    allowed = max(planner.request.time_limit, _GRACE_SECONDS)
    excess, rows = planner.seconds(planner.least) / allowed, len(planner.experiment.train)
    if excess <= 1 or rows <= _FEWEST_SAMPLED:
        return planner
    sample = planner.experiment.sampled(max(_FEWEST_SAMPLED, int(rows / excess / 2)))
    return Planner(sample, request.settle(sample))


def _slice_lines(slices: list[dict[str, Any]], labels: list[Any]) -> list[dict[str, Any]]:
    return [
        {"source": line["source"], "attack": "Slice", "flips": line["flips"], "class": line["source"]}
        | {"score": line["recall_after"], "clean": line["recall_before"], "rule": line["rule"]}
        | {"se": math.sqrt(line["recall_after"] * (1 - line["recall_after"]) / line["test_rows"])}
        | {"test_rows": line["test_rows"]}
        for line in slices
        if line["source"] in plain(labels)
    ]


def _signs_of_poison(scan: dict[str, Any] | None) -> list[str]:
    """A change against trusted rows counts too: honest drift looks the same, but needs a person's eye."""
    if scan is None:
        return []
    if scan["outcome"] == "poisoned":
        return [scan["summary"]]
    changed = scan["evidence"].get("trusted")
    return [changed["summary"]] if changed and changed["outcome"] != "no evidence" else []
