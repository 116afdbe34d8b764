"""A metric together with the class that it is read for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from timberguard.data import Dataset
from timberguard.errors import InputError, unknown
from timberguard.scoring.metrics import Metric, Predictions, metric_named, positive_class


@dataclass(frozen=True)
class Measure:
    """What a report is about, what a threshold judges, and what an attack aims at."""

    metric: Metric
    label: Any = None
    """None stands for all classes."""

    @staticmethod
    def named(metric: Any, data: Dataset) -> "Measure":
        """From a measure, a metric, its name, or a name with a class as it is written: "f1:spam"."""
        if isinstance(metric, Measure):
            return metric
        if not (isinstance(metric, str) and ":" in metric):
            return Measure(metric_named(metric))
        name, _, written = metric.partition(":")
        found = metric_named(name)
        if not found.per_class:
            raise InputError(f"{found.name} is counted over all classes. For one class, use recall:CLASS.")
        return Measure(found, class_written(written, data))

    def under(self, source: Any, data: Dataset) -> "Measure":
        """With the class at stake: the one named, else the source, else the positive one of two.

        How well two classes are ranked is always read for the positive one, whichever way the flips run.
        """
        follows_source = source is not None and not (self.ranks and len(data.classes) == 2)
        usual = source if follows_source else positive_class(data)
        return self.for_class(usual if self.label is None else self.label)

    def for_class(self, label: Any) -> "Measure":
        return Measure(self.metric, label)

    def counted_rows(self, X: Any) -> np.ndarray:
        """The mask of the rows whose predictions matter."""
        return np.ones(X.shape[0], dtype=bool)

    def harm(self, predictions: Predictions) -> float:
        """The score, signed so that higher is better for the attacker. NaN if no row can show it."""
        counted = np.flatnonzero(self.counted_rows(predictions.rows.X))
        if not len(counted):
            return np.nan
        code = None if self.label is None else predictions.rows.labels.code_of(self.label)
        return -self.metric.sign * self.metric.score(predictions.among(counted), code)

    @property
    def ranks(self) -> bool:
        return self.metric.needs == "ranks"

    @property
    def title(self) -> str:
        if not self.metric.per_class:
            return self.metric.title
        return self.metric.title + (
            ", mean over classes" if self.label is None else f" of class {self.label}"
        )


def class_written(text: str, data: Dataset) -> Any:
    classes = {str(label): label for label in data.classes.tolist()}
    if text not in classes:
        raise unknown("class", text, classes)
    return classes[text]
