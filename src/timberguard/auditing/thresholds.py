"""A gate's thresholds: how they are written, and when a score crosses one."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.results.audit import SLICE_RECALL
from timberguard.results.parts import GateCheck, LowestScore
from timberguard.scoring.measure import Measure, class_written
from timberguard.scoring.metrics import metric_named

FailUnder = str | Sequence[str] | Mapping[Any, float] | None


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

    def check(self, scores: Sequence[LowestScore]) -> tuple[GateCheck, list[str]]:
        """From the worst score of each class: the finding, and the scores that are too close to call."""
        metric = self.measure.metric
        ranked = sorted(map(self._with_error, scores), key=lambda line: metric.sign * line.score)
        close = [line for line in ranked if abs(line.score - self.limit) < line.se]
        lowest = ranked[0] if ranked else None
        finding = GateCheck(
            metric=self.name,
            title=self.title,
            higher_is_better=metric.higher_is_better,
            threshold=self.limit,
            named_class=self.measure.label,
            lowest=lowest,
            missed=lowest is not None and metric.sign * lowest.score < metric.sign * self.limit,
            within_error=lowest in close,
        )
        titles = [
            self.title if line.label is None else f"{self.title} of class {line.label}" for line in close
        ]
        doubt = f"its margin over {self.limit:g} is within the test rows' standard error"
        return finding, [] if finding.missed else [f"The {title}: {doubt}" for title in titles]

    def _with_error(self, line: LowestScore) -> LowestScore:
        """A perfect score on n rows shows no spread, but its Wilson interval at z = 1 is 1 / (n + 1) wide."""
        least = 1 / (line.test_rows + 1) if self.is_a_share else 0
        return line.model_copy(update={"se": float(np.fmax(line.se, least))})


def parse_thresholds(fail_under: FailUnder, data: Dataset) -> list[Threshold]:
    """From "f1=0.85", "recall:spam=0.9", a list of such texts, or a dict whose keys may be scorers too."""
    if isinstance(fail_under, Mapping):
        return [_parse(metric, limit, data) for metric, limit in fail_under.items()]
    texts = [fail_under] if isinstance(fail_under, str) else fail_under or []
    parts = [str(text).rpartition("=") for text in texts]
    return [_parse(metric, limit, data) for metric, _, limit in parts]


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
