"""A metric together with the class that it is read for."""

from typing import Any, NamedTuple, Self

from timberguard.data import Dataset
from timberguard.errors import InputError, unknown
from timberguard.metrics import Metric, metric_named

# Below this share, one of two classes is plainly the one that the model is there to find.
RARE_SHARE = 1 / 3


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


def rare_class(data: Dataset) -> Any:
    """Of two classes, the one that is plainly rarer. Else None."""
    if len(data.classes) != 2 or data.counts.min() >= RARE_SHARE * len(data):
        return None
    return data.classes.tolist()[data.counts.argmin()]


def positive_class(data: Dataset) -> Any:
    """Of two classes the rare one, or else the second. None among more."""
    rare = rare_class(data)
    return data.classes.tolist()[1] if rare is None and len(data.classes) == 2 else rare
