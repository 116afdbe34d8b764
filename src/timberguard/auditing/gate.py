"""The gate for CI: are the labels poisoned already, or did an attack take a score past a threshold?"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.scoring.measure import Measure, class_written
from timberguard.scoring.metrics import metric_named

FailUnder = str | Sequence[str] | Mapping[Any, float] | None

SLICE_RECALL = "slice_recall"


class Threshold(NamedTuple):
    measure: Measure
    """Without a class, every class is judged."""
    limit: float
    of_slices: bool = False

    @property
    def name(self) -> str:
        return SLICE_RECALL if self.of_slices else self.measure.metric.name

    @property
    def title(self) -> str:
        return "recall of the weakest slice" if self.of_slices else self.measure.metric.title

    @property
    def is_a_share(self) -> bool:
        return self.measure.metric.per_class or self.name.endswith("accuracy")

    def depends_on(self, label: Any) -> bool:
        """Only the recall of one class can be measured without test rows of the others."""
        return self.measure.metric.name != "recall" or self.measure.label in (None, label)

    def check(self, lines: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[str]]:
        """From the worst line of each class: the finding, and the scores that are too close to call."""
        metric = self.measure.metric
        ranked = sorted(map(self._with_error, lines), key=lambda line: metric.sign * line["score"])
        close = [line for line in ranked if abs(line["score"] - self.limit) < line["se"]]
        lowest = ranked[0] if ranked else None
        finding = {
            "metric": self.name,
            "title": self.title,
            "higher_is_better": metric.higher_is_better,
            "threshold": self.limit,
            "named_class": self.measure.label,
            "lowest": lowest,
            "missed": lowest is not None and metric.sign * lowest["score"] < metric.sign * self.limit,
            "within_error": lowest in close,
        }
        doubts = [
            f"The {self.title}{'' if line['class'] is None else ' of class ' + str(line['class'])}: "
            f"its margin over {self.limit:g} is within the test rows' standard error"
            for line in close
        ]
        return finding, [] if finding["missed"] else doubts

    def _with_error(self, line: Mapping[str, Any]) -> dict[str, Any]:
        """A perfect score on a few rows shows no spread, so a share's error is at least that of Wilson."""
        least = 1 / (line["test_rows"] + 1) if self.is_a_share else 0
        return {**line, "se": float(np.fmax(line["se"], least))}


def parse_thresholds(fail_under: FailUnder, data: Dataset) -> list[Threshold]:
    """From "f1=0.85", "recall:spam=0.9", a list of such texts, or a dict whose keys may be scorers too."""
    if isinstance(fail_under, Mapping):
        return [_parse(metric, limit, data) for metric, limit in fail_under.items()]
    texts = [fail_under] if isinstance(fail_under, str) else fail_under or []
    return [_parse(*str(text).rpartition("=")[::2], data) for text in texts]


def _parse(metric: Any, written: Any, data: Dataset) -> Threshold:
    try:
        limit = float(written)
    except (TypeError, ValueError):
        limit = math.nan
    if not (metric and math.isfinite(limit)):
        raise InputError(f"A threshold is written f1=0.85 or f1:CLASS=0.85, but its score is {written!r}.")
    name, colon, label = str(metric).partition(":")
    if name.strip().lower() == SLICE_RECALL:
        measure = Measure(metric_named("recall"), class_written(label, data) if colon else None)
        threshold = Threshold(measure, limit, of_slices=True)
    else:
        threshold = Threshold(Measure.named(metric, data), limit)
    if threshold.is_a_share and not 0 <= limit <= 1:
        raise InputError(f"A threshold on {threshold.name} is a score from 0 to 1, not {written}.")
    return threshold


def judge(checks: list[dict[str, Any]], poisoned: list[str], untried: list[str]) -> dict[str, Any]:
    """`poisoned` says what shows that the labels are poisoned, and `untried` what was not measured."""
    is_missed = bool(poisoned) or any(check["missed"] for check in checks)
    is_complete = not untried and all(check["lowest"] for check in checks)
    outcome = "missed" if is_missed else "passed" if is_complete else "unfinished"
    return {"outcome": outcome, "checks": checks, "poisoned": poisoned, "untried": untried}
