"""A metric together with the class that it is read for."""

from typing import Any, NamedTuple, Self

from timberguard.data import Dataset
from timberguard.errors import InputError, unknown
from timberguard.metrics import Metric, metric_named, positive_class


class Measure(NamedTuple):
    metric: Metric
    label: Any = None
    """None stands for all classes."""

    @classmethod
    def named(cls, metric: Any, data: Dataset) -> Self:
        """From a metric, its name, or a name with a class as it is written: "f1:spam"."""
        if not (isinstance(metric, str) and ":" in metric):
            return cls(metric_named(metric))
        name, _, written = metric.partition(":")
        found = metric_named(name)
        if not found.per_class:
            raise InputError(f"{found.name} is counted over all classes. For one class, use recall:CLASS.")
        return cls(found, class_written(written, data))

    def under(self, source: Any, data: Dataset) -> Self:
        """With the class at stake: the one named, else the source, else the positive one of two.

        How well two classes are ranked is always read for the positive one, whichever way the flips run.
        """
        follows_source = source is not None and not (self.ranks and len(data.classes) == 2)
        usual = source if follows_source else positive_class(data)
        return self._replace(label=usual if self.label is None else self.label)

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
