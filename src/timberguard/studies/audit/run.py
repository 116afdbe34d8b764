"""An audit from start to end."""

import json
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from timberguard.errors import InputError
from timberguard.evaluation.scores import victim_seeds
from timberguard.runner import Cell, Progress, Runner, WriteError
from timberguard.runner.fingerprint import fingerprint
from timberguard.studies.audit.attacking import Campaign
from timberguard.studies.audit.cells import floor_cell, scan_cell
from timberguard.studies.audit.defending import defend
from timberguard.studies.audit.gate import judge
from timberguard.studies.audit.progress import OverallProgress
from timberguard.studies.audit.request import Request
from timberguard.studies.audit.subject import Subject
from timberguard.studies.audit.whereabouts import whereabouts
from timberguard.studies.study import FORMAT_VERSION, library_versions, records
from timberguard.threat import Threat

_GRACE_SECONDS = 120
_SUSPECTS_LISTED = 20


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
        model: Any,
        X: Any,
        y: Any,
        test: tuple[Any, Any] | None,
        request: Request,
        sample_weight: Any = None,
    ) -> None:
        self.request, self.seed = request, request.seed
        direction = Threat(0, request.source, request.target)
        whole = Subject.checked(
            model,
            X,
            y,
            test,
            direction,
            test_size=request.test_size,
            sample_weight=sample_weight,
            seed=self.seed,
        )
        self.planner, plan = request.planner(whole), request.plan(whole)
        self.subject = whole.sampled(plan.train_rows, self.seed)
        self.plan = replace(plan, train_rows=len(self.subject.train_rows))
        self.seconds = self.planner.seconds(self.plan)
        self.fingerprint = fingerprint([whole.X, whole.y, whole.scene, request])

    def describe(self) -> dict[str, Any]:
        """What is audited and how: the part of the result that is known before the work."""
        subject, scene = self.subject, self.subject.scene
        description = {
            "format_version": FORMAT_VERSION,
            "command": "audit",
            "fingerprint": self.fingerprint,
            "versions": library_versions(),
            "model": " ".join(repr(scene.model).split()),
            "source": self.request.source,
            "target": self.request.target,
            "seed": self.seed,
            "refit_seeds": victim_seeds(self.seed, self.plan.refits),
            "split": {
                "rows": len(subject.y),
                "features": self.planner.size.features,
                "trusted_test": subject.has_trusted_test,
                "sampled": self.plan.train_rows < self.planner.size.rows,
                "classes": records(subject.class_sizes.reset_index()),
            },
            "plan": asdict(self.plan)
            | {"time_limit": self.request.time_limit, "estimated_seconds": round(self.seconds, 1)},
        }
        return _plain(description)

    def run(
        self, runner: Runner, progress: Progress | None = None, ids: pd.DataFrame | None = None
    ) -> Findings:
        """`ids` holds columns that name the rows of X, for the list of suspects."""
        self._progress = OverallProgress(self.seconds, progress)
        self._failures: dict[str, str] = {}
        before = runner.progress, runner.deadline
        # The plan decides what runs. The clock only ends an audit whose estimate was far off.
        allowed = max(self.request.time_limit, self.seconds) + _GRACE_SECONDS
        runner.progress, runner.deadline = self._progress, time.monotonic() + allowed
        try:
            with runner:
                findings = self._run(runner, ids)
        finally:
            runner.progress, runner.deadline = before
        self._progress.finish()
        return findings

    def _run(self, runner: Runner, ids: pd.DataFrame | None) -> Findings:
        scanned, floors = self._scan_and_certify(runner)
        thresholds = self.request.thresholds(self.subject)
        metrics = {threshold.metric for threshold in thresholds}
        campaign = self._attack(metrics.pop() if len(metrics) == 1 else "f1", runner)
        scores, worst, budget = campaign.scores, campaign.worst(), self.plan.in_rows(self.plan.budget)
        judged = worst[worst["budget"] <= budget].tail(1).to_dict("records")
        suspects = self._suspects(scanned)
        flips, located = self._locate(campaign, judged[0]) if judged else (pd.DataFrame(), None)
        result = {
            "gate": judge(thresholds, scores[scores["budget"] <= budget], complete=not campaign.failures),
            "worst": records(worst),
            "damage": records(scores),
            "defenses": self._defend(campaign, runner) if judged else None,
            "certificate": floors,
            "scan": scanned and _scan_summary(scanned, suspects, ids),
            "flips": located,
            "failures": campaign.failures | self._failures,
        }
        return Findings(self.describe() | _plain(result), suspects, flips)

    def _scan_and_certify(self, runner: Runner) -> tuple[Any, Any]:
        plan = self.plan
        budgets = sorted({0, *map(plan.in_rows, self.request.shares(self.planner.size.rows)[1])})
        cells = [
            Cell("The scan", scan_cell, {"all_rows": plan.scan_all_rows, "seed": self.seed}),
            Cell("The certificate", floor_cell, {"budgets": budgets, "seed": self.seed}),
        ]
        self._progress.expect(self.planner.scan_seconds(plan) + self.planner.floor_seconds(plan))
        # A fresh copy holds no cached properties, which would count as changed data.
        scanned, floors = runner.run(cells, replace(self.subject))
        self._failures |= {each.name: each.error for each in (scanned, floors) if each.error is not None}
        return scanned.value, floors.value

    def _attack(self, metric: str, runner: Runner) -> Campaign:
        plan, campaign = self.plan, Campaign(self.subject, self.plan, metric, self.seed)
        for source in plan.sources:
            curve = self.planner.damage_seconds(replace(plan, spot_attacks=()), source)
            self._progress.expect(*curve)
            campaign.attack(source, plan.attacks, plan.budgets, runner)
            if plan.spot_attacks:
                self._progress.expect(*np.subtract(self.planner.damage_seconds(plan, source), curve))
                campaign.attack(source, plan.spot_attacks, (plan.budget,), runner)
        return campaign

    def _defend(self, campaign: Campaign, runner: Runner) -> dict[str, Any] | None:
        # Its three runs probe the defenses, attack them, and fit them.
        self._progress.expect(*self.planner.defense_seconds(self.plan) * np.array([0.15, 0.25, 0.6]))
        try:
            comparison, failures = defend(campaign, runner)
        except WriteError:
            raise
        except InputError as error:
            self._failures["The comparison of defenses"] = str(error)
            return None
        self._failures |= {f"Defenses: {cell}": cause for cell, cause in failures.items()}
        return comparison

    def _suspects(self, scanned: dict[str, Any] | None) -> pd.DataFrame:
        if scanned is None:
            return pd.DataFrame()
        table = pd.DataFrame(scanned["columns"], None if self.plan.scan_all_rows else self.subject.train_rows)
        return table.assign(
            **{name: self.subject.labels.decode(table[name]) for name in ("label", "likely_label")}
        )

    def _locate(self, campaign: Campaign, line: dict[Any, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The flips of one line of the worst attacks, and where they fall."""
        poisoning = campaign.poisonings[line["source"], line["attack"], line["flips"]]
        labels = self.subject.labels
        is_source = labels.codes == labels.code_of(line["source"])
        located = whereabouts(self.subject.scene.X, is_source, poisoning.rows, self.seed)
        flips = poisoning.to_frame()[["source", "target"]].set_axis(self.subject.train_rows[poisoning.rows])
        return flips, {name: line[name] for name in ("source", "attack", "flips")} | located


def _scan_summary(
    scanned: dict[str, Any], suspects: pd.DataFrame, ids: pd.DataFrame | None
) -> dict[str, Any]:
    riskiest = suspects.nlargest(_SUSPECTS_LISTED, "risk")[
        ["label", "likely_label", "risk", "flagged", "action"]
    ]
    lines = records(riskiest.reset_index(names="row"))
    names = [{}] * len(lines) if ids is None or ids.empty else records(ids.iloc[riskiest.index])
    return {
        **{name: scanned[name] for name in ("summary", "estimated_flips", "directions")},
        "rows": len(suspects),
        "flagged": int(suspects["flagged"].sum()),
        "riskiest": [line | {"ids": named} for line, named in zip(lines, names, strict=True)],
    }


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda odd: odd.item() if hasattr(odd, "item") else str(odd)))
