"""An audit from start to end. `Audit._steps` lists what is done, in order."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd
from scipy import sparse

from timberguard.attacks import Timber
from timberguard.auditing.audit_report import AuditReport
from timberguard.auditing.certificate import certifiable, floor_cell
from timberguard.auditing.gate import judge_gate
from timberguard.auditing.harm import Harm
from timberguard.auditing.plan import Planner
from timberguard.auditing.progress import OverallProgress
from timberguard.auditing.request import Request, classes_judged
from timberguard.auditing.stealth import stealth_cells, stealth_findings
from timberguard.auditing.suspects import list_suspects, scan_cell
from timberguard.auditing.worst_attack import compare_defenses_under, locate_flips
from timberguard.data import Dataset
from timberguard.encoding import check_fits
from timberguard.engine.warming import warm_up
from timberguard.errors import InputError
from timberguard.evaluation.cells import CLEAN
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.trials import REFITS, Refit, Trials
from timberguard.models.description import settings_of
from timberguard.models.fitting import check_model
from timberguard.report.document import library_versions
from timberguard.results.audit import AUDIT_FORMAT_VERSION, AuditResult, AuditSetup
from timberguard.runner import Cell, Progress, Runner
from timberguard.runner.code import loaded_sources
from timberguard.runner.fingerprint import fingerprint
from timberguard.storage import plain

_FLOOR = object()  # the certificate's key among cells that go by class
_GRACE_SECONDS = 120
_FEWEST_SAMPLED = 20_000
_SAMPLE_HAS_NO_FLOOR = "The audit trained on a sample. Raise --time-limit, or run timberguard certify."
# The memory that an audit adds, in copies of the table, as measured on a million rows.
_SCAN_COPIES, _TRAINING_COPIES = 3, 6


class Audit:
    """Checks its input and makes its `plan` when it is created; `run` does the long work."""

    def __init__(
        self,
        experiment: Experiment,
        request: Request,
        trusted: Dataset | None = None,
        reviewed: Mapping[int, Any] | None = None,
    ) -> None:
        self.request = request
        self.evidence = {"trusted": trusted, "reviewed": reviewed}
        settled = request.settle(experiment)
        self.measure, self.thresholds = settled.measure, settled.thresholds
        gated_metrics = [each.measure.metric for each in self.thresholds]
        experiment = experiment.scored_by([*gated_metrics, self.measure.metric])
        self.fingerprint = fingerprint([experiment, request, self.evidence])

        self.planner = _on_what_fits(Planner(experiment, settled), request)
        self.experiment = self.planner.experiment
        self.plan = self.planner.make()
        self.seconds = self.planner.seconds(self.plan)
        rows, all_rows = len(self.experiment.train), len(experiment.train)
        self.is_sampled = rows < all_rows
        if self.is_sampled:
            reason = f"All but {rows:,} of the {all_rows:,} training rows, except in the scan"
            self.plan = replace(self.plan, left_out=(reason, *self.plan.left_out))
        _check_memory(experiment.data, rows)

    def describe(self) -> AuditSetup:
        experiment = self.experiment
        return AuditSetup(
            format_version=AUDIT_FORMAT_VERSION,
            command="audit",
            fingerprint=self.fingerprint,
            date=date.today().isoformat(),
            versions=library_versions(),
            model=" ".join(repr(experiment.model).split()),
            model_settings=plain(settings_of(experiment.model)),
            source=experiment.threat.source,
            target=experiment.threat.target,
            threat=plain(experiment.describe_threat()),
            seed=experiment.seed,
            refit_seeds=experiment.refit_seeds(REFITS),
            split=plain(experiment.describe_split() | {"sampled": self.is_sampled}),
            plan=plain(self.planner.describe(self.plan)),
        )

    def check_model(self, runner: Runner) -> None:
        """Refuse a model that cannot be fitted. One that hangs is left for the report to name."""
        with self._timed(runner, None):
            (outcome,) = runner.run([Cell("The model", _check_cell)], self.experiment)
        # Only now has the model imported the modules that its `fit` needs.
        self.fingerprint = fingerprint([self.fingerprint, loaded_sources()])
        if outcome.error is not None and outcome.error.startswith("InputError: "):
            raise InputError(outcome.error.removeprefix("InputError: "))

    def run(
        self,
        runner: Runner,
        progress: Progress | None = None,
        ids: pd.DataFrame | None = None,
        lines: pd.Series | None = None,
    ) -> AuditReport:
        """For the list of suspects, `ids` holds columns that name the rows, and `lines` their places."""
        stages = OverallProgress(self.planner.stages(self.plan), progress)
        # Here, so that workers load the engine from its cache and do not each compile it.
        has_timber = any(isinstance(series.attack, Timber) for series in self.plan.series)
        warm_up(self.experiment.size.classes, flips=has_timber)
        with self._timed(runner, stages):
            report = self._steps(Trials(self.experiment, runner), stages, ids, lines)
        stages.finish()
        return report

    def _steps(
        self, trials: Trials, stages: OverallProgress, ids: pd.DataFrame | None, lines: pd.Series | None
    ) -> AuditReport:
        experiment, plan = self.experiment, self.plan

        # 1. Scan the labels as they are.
        stages.begin("scan")
        scanned = trials.run({"scan": Cell("The scan", scan_cell, self.evidence)}).get("scan")
        suspects, scan = list_suspects(experiment.data, scanned, ids, lines)

        # 2. Attack the whole model, and refit it on the poisoned labels.
        stages.begin("attacks")
        pool = trials.attack(plan.series)
        stages.begin("refits", runs=3)
        on_scores = [each for each in self.thresholds if not each.of_slices]
        harm = Harm.measured(trials, plan, pool, self.measure, on_scores)
        unmeasured = [f"{step}: {cause}" for step, cause in trials.failures.items()]
        if self.is_sampled:
            unmeasured.append(plan.left_out[0])
        is_scored = math.isfinite(trials.score(Refit(CLEAN), harm.measure))
        if Refit(CLEAN) in trials.table and not is_scored:
            trials.failures[f"The {harm.measure.title}"] = "It is undefined on the test rows."

        # 3. Attack slices, plant a backdoor and prove a floor. These cells run side by side.
        stages.begin("stealth and floor")
        gated = self._classes_with_gated_slices()
        cells = stealth_cells(experiment, [self._backdoor_source(harm), *gated], plan.budget)
        why_no_floor = self.request.why_no_floor or (_SAMPLE_HAS_NO_FLOOR if self.is_sampled else None)
        certified = None if why_no_floor else certifiable(experiment)
        if certified is not None:
            budgets = [0, *self.planner.request.budgets]
            cells[_FLOOR] = Cell("The certificate", floor_cell, {"budgets": budgets})
        values = trials.run(cells)
        certificate = values.pop(_FLOOR, None)
        stealth = stealth_findings(values.values())
        for label in gated:
            if label not in values or not values[label]["slices"]:
                unmeasured.append(f"The slices of class {label}")

        # 4. Find where the worst attack's flips lie, and compare the defenses under it.
        stages.begin("defenses", runs=5)
        worst = harm.worst(plan.budget) if is_scored else None
        flips, locations = locate_flips(trials, worst) if worst else (pd.DataFrame(), None)
        defenses = compare_defenses_under(harm, worst) if worst else None

        # 5. Judge the gate. It comes last, since the comparison refits the undefended model too.
        has_gate = self.thresholds or self.evidence["trusted"] is not None
        gate = judge_gate(self.thresholds, harm, stealth.slices, scan, unmeasured) if has_gate else None

        result = AuditResult(
            **dict(self.describe()),
            measure=harm.reported_measure(),
            clean=trials.summary(Refit(CLEAN), harm.measure.label),
            defenses=defenses,
            gate=gate,
            worst=harm.worst_cases() if worst else [],
            damage=harm.all_scores(),
            slices=stealth.slices,
            backdoor=stealth.backdoor,
            notes=stealth.notes,
            certified=None if certified is None else type(certified).__name__,
            certificate=certificate,
            why_no_floor=why_no_floor,
            scan=scan,
            flips=locations,
            failures=trials.failures,
        )
        return AuditReport(result.to_plain(), suspects, flips)

    def _backdoor_source(self, harm: Harm) -> Any:
        """The report's class if it is open to attack, or else the most endangered that is."""
        sources = [aim.source for aim in self.planner.request.aims if aim.source is not None]
        return harm.measure.label if harm.measure.label in sources else next(iter(sources), None)

    def _classes_with_gated_slices(self) -> list[Any]:
        measures = [each.measure for each in self.thresholds if each.of_slices]
        labels = [label for measure in measures for label in classes_judged(measure, self.experiment)]
        return [label for label in labels if label != self.experiment.threat.target]

    @cached_property
    def _deadline(self) -> float:
        """The plan decides what runs. The clock only ends an audit whose estimate was far off."""
        return time.monotonic() + max(self.request.time_limit, self.seconds) + _GRACE_SECONDS

    @contextmanager
    def _timed(self, runner: Runner, progress: Progress | None) -> Iterator[None]:
        before = runner.progress, runner.deadline
        runner.progress = progress
        runner.deadline = min(runner.deadline, self._deadline)
        try:
            with runner:
                yield
        finally:
            runner.progress, runner.deadline = before


def _on_what_fits(planner: Planner, request: Request) -> Planner:
    """The planner for a sample, if even the least audit of all the rows would outlast the limit by far."""
    excess = planner.seconds(planner.least) / max(request.time_limit, _GRACE_SECONDS)
    rows = len(planner.experiment.train)
    if excess <= 1 or rows <= _FEWEST_SAMPLED:
        return planner
    sample = planner.experiment.sampled(max(_FEWEST_SAMPLED, int(rows / excess / 2)))
    return Planner(sample, request.settle(sample))


def _check_memory(data: Dataset, train_rows: int) -> None:
    table_bytes = data.features.data.nbytes if sparse.issparse(data.features) else data.features.nbytes
    check_fits(int(table_bytes * (_SCAN_COPIES + _TRAINING_COPIES * train_rows / len(data))), "An audit")


def _check_cell(experiment: Experiment) -> None:
    check_model(experiment.model, experiment.train)
