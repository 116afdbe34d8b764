"""An audit's result, with the look-ups that the verdict and the sections share."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from timberguard.evaluation.cells import CLEAN
from timberguard.results import parts
from timberguard.results.upgrade import from_version_1

AUDIT_FORMAT_VERSION = 2
SLICE_RECALL = "slice_recall"

_RARE_SHARE = 1 / 3
_LEAST_USEFUL_SCORE = 0.5


class ClassHarm(NamedTuple):
    """A class's score with no attack, and its lowest with the line that holds it."""

    clean: float
    score: float
    line: parts.AttackScores


class AuditSetup(parts.ResultPart):
    """What is audited and how. It is known before the work, and plan.json holds it."""

    format_version: int
    command: Literal["audit"]
    fingerprint: str
    date: str | None
    versions: dict[str, str]
    model: str
    model_settings: dict[str, Any]
    source: parts.Label
    target: parts.Label
    threat: parts.ThreatSummary
    seed: int
    refit_seeds: list[int]
    split: parts.SplitSummary
    plan: parts.PlanSummary


class AuditResult(AuditSetup):
    """All of result.json. A part that did not finish is None or empty, and `failures` gives the cause."""

    measure: parts.ReportedMeasure
    clean: dict[str, parts.Score]
    defenses: parts.DefenseSummary | None
    gate: parts.GateResult | None
    worst: list[parts.WorstCase]
    damage: list[parts.AttackScores]
    slices: list[parts.SliceHarm]
    backdoor: parts.BackdoorHarm | None
    notes: list[str]
    certified: str | None
    certificate: list[parts.ProvenFloor] | None
    why_no_floor: str | None = None
    scan: parts.ScanFindings | None
    flips: parts.FlipLocations | None
    failures: dict[str, str]
    # Only the command gives these two: the file that it read, and its options as they were typed.
    data: parts.FileSummary | None = None
    arguments: dict[str, list[str]] | None = None
    upgraded_from: int | None = None

    @classmethod
    def from_plain(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_plain`. It reads format version 1 too."""
        return cls.model_validate(from_version_1(dict(stored)) if stored["format_version"] == 1 else stored)

    @property
    def metric(self) -> str:
        return self.measure.metric

    @property
    def label(self) -> Any:
        """The class that the report is about, or None if its metric is counted over all rows."""
        return self.measure.label

    @property
    def sign(self) -> int:
        return 1 if self.measure.higher_is_better else -1

    @property
    def budget(self) -> int:
        """The one that is judged, in rows."""
        return self.plan.budget_rows

    @property
    def classes(self) -> dict[Any, parts.ClassSize]:
        return {size.label: size for size in self.split.classes}

    @property
    def checks(self) -> list[parts.GateCheck]:
        return self.gate.checks if self.gate else []

    @property
    def judged(self) -> parts.WorstCase | None:
        """The worst attack within the budget that is judged."""
        return next((line for line in reversed(self.worst) if line.budget <= self.budget), None)

    @property
    def floor(self) -> parts.ProvenFloor | None:
        """The certificate against the threat that is judged."""
        judged = self.budget if self.threat.compromised is None else self.threat.compromised
        return next((line for line in self.certificate or [] if line.count == judged), None)

    @property
    def reported_damage(self) -> list[parts.AttackScores]:
        """A line for each poisoning that was measured, with the scores of the report's class."""
        tested = [line.label for line in self.damage]
        preferred = [self.label, *(line.label for line in self.worst), *tested]
        label = next((each for each in preferred if each in tested), None)
        return [line for line in self._scored_by(self.metric) if line.label == label]

    @property
    def class_metric(self) -> tuple[str, str]:
        """The name and title of the metric by which classes are compared. Two classes share one AUC."""
        differs_by_class = len(self.classes) > 2 or self.metric in ("precision", "recall")
        if self.label is not None and differs_by_class:
            return self.metric, self.measure.title
        return "f1", "F1"

    @property
    def worst_by_class(self) -> list[ClassHarm]:
        """The harm to each class within the judged budget, the largest loss first."""
        metric, _ = self.class_metric
        lines = [line for line in self._scored_by(metric) if line.budget <= self.budget]
        clean = {line.label: line.score(metric) for line in lines if line.attack == CLEAN.attack}
        lowest: dict[Any, ClassHarm] = {}
        for line in sorted(lines, key=lambda each: (each.score(metric), each.flips)):
            if line.attack != CLEAN.attack and line.label in clean:
                lowest.setdefault(line.label, ClassHarm(clean[line.label], line.score(metric), line))
        return sorted(lowest.values(), key=lambda harm: harm.score - harm.clean)

    @property
    def failing_classes(self) -> list[Any]:
        """Those on which the model does poorly with no attack, and so has little left to lose."""
        scores = [(line.label, line.score("f1")) for line in self.damage if line.attack == CLEAN.attack]
        if self.label is not None:
            scores += [(line.label, line.clean(self.metric)) for line in self.worst]
        return list(dict.fromkeys(label for label, score in scores if score < _LEAST_USEFUL_SCORE))

    def share(self, rows: int) -> float:
        return rows / self.plan.train_rows

    def share_of_rare(self, rows: int, source: Any) -> float | None:
        """These rows as a share of their class, if it is so rare that a share of all rows would mislead."""
        size = 0 if source is None else self.classes[source].train_rows
        return rows / size if 0 < self.share(size) < _RARE_SHARE else None

    def threshold(self, label: Any) -> float | None:
        """The gate's strictest threshold on the report's metric for this class."""
        limits = [
            check.threshold
            for check in self.checks
            if check.metric == self.metric and check.named_class in (None, label)
        ]
        return max(limits, key=lambda limit: self.sign * limit, default=None)

    def _scored_by(self, metric: str) -> list[parts.AttackScores]:
        return [line for line in self.damage if not math.isnan(line.score(metric))]
