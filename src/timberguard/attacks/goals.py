"""What an attack aims at. Each goal is a table of whole-number costs: `cost[true class, predicted class]`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from timberguard.encoding import LabelCoding
from timberguard.errors import check_count


@dataclass(frozen=True)
class OverallError:
    """Cause as many wrong predictions as possible. This is the default goal."""

    metric: ClassVar[str] = "accuracy"

    def costs(self, coding: LabelCoding) -> np.ndarray:
        return 1 - np.eye(len(coding.classes), dtype=np.int64)


@dataclass(frozen=True)
class ClassRecall:
    """Make the model miss as many rows of the class `label` as possible."""

    label: Any
    metric: ClassVar[str] = "recall"

    def costs(self, coding: LabelCoding) -> np.ndarray:
        costs = OverallError().costs(coding)
        costs[coding.classes != coding.decode(coding.code_of(self.label))] = 0
        return costs


@dataclass(frozen=True)
class ClassF1:
    """Lower the F1 score of the class `label`."""

    label: Any
    metric: ClassVar[str] = "f1"

    def costs(self, coding: LabelCoding) -> np.ndarray:
        # Near F1 = f, a miss and a false alarm lower it in the ratio (2 - f) : f, which is 3 : 2 at f = 0.8.
        misses = ClassRecall(self.label).costs(coding)
        return 3 * misses + 2 * misses.T


@dataclass(frozen=True, eq=False)
class ChosenRows:
    """Change the model's answer for the given rows, with as few flips as possible.

    Parameters
    ----------
    X : table
        The rows, with the training data's columns.
    label : label, optional
        The answer wanted for all of them. By default it is the threat's target or, without one, any
        answer but the one that the clean model gives.
    refits : int, optional
        Success must hold for this many refits: the model's own seed, then others. By default, 1 if the
        model has a fixed seed and 3 if it has none.
    """

    X: Any = field(repr=False)
    label: Any = None
    refits: int | None = None

    def __post_init__(self) -> None:
        if self.refits is not None:
            check_count("refits", self.refits)


MetricGoal = OverallError | ClassRecall | ClassF1
Goal = MetricGoal | ChosenRows
