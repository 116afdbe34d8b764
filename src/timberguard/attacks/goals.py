"""What an attack aims at.

Any `Measure` is a goal, and the classes here are users' ways to write one. Its metric judges the refits
of the user's model, and its `error_costs` steer a search.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from timberguard.encoding import LabelCoding, as_table
from timberguard.errors import InputError, check_count
from timberguard.rules import Rule
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import metric_named

_WEIGHT_OF_THE_RAREST_CLASS = 100
_MISS_AND_ALARM = {
    "f1": (3, 2),  # Near F1 = f, a miss and a false alarm lower it in the ratio (2 - f) : f. Here f is 0.8.
    "precision": (1, 4),
    "recall": (1, 0),
    "balanced_accuracy": (1, 0),
    "roc_auc": (1, 0),
}


class OverallError(Measure):
    """Cause as many wrong predictions as possible. This is the default goal."""

    def __init__(self) -> None:
        super().__init__(metric_named("accuracy"))


class ClassRecall(Measure):
    """Make the model miss as many rows of the class `label` as possible."""

    def __init__(self, label: Any) -> None:
        super().__init__(metric_named("recall"), label)


class ClassF1(Measure):
    """Lower the F1 score of the class `label`."""

    def __init__(self, label: Any) -> None:
        super().__init__(metric_named("f1"), label)


class WorseScore(Measure):
    """Worsen any metric: a name such as "pr_auc", or a scikit-learn scorer."""

    def __init__(self, scoring: Any, label: Any = None) -> None:
        super().__init__(metric_named(scoring), label)


@dataclass(frozen=True, init=False)
class Slice(Measure):
    """Make the model miss the rows of the class `label` that meet a rule.

    Parameters
    ----------
    rule : str or callable
        An expression for `DataFrame.eval`, such as "country == 'NL' and amount > 500", or a function from
        a table to a True or False for each row.
    label : label, optional
        By default the threat's source or, without one, any class.
    """

    rule: str | Rule | Callable[[Any], Any] = ""

    def __init__(self, rule: str | Rule | Callable[[Any], Any], label: Any = None) -> None:
        super().__init__(metric_named("recall"), label)
        object.__setattr__(self, "rule", rule)

    def counted_rows(self, X: Any) -> np.ndarray:
        if isinstance(self.rule, Rule):
            return self.rule.mask(X)
        if callable(self.rule):
            met = self.rule(X)
        else:
            frame = pd.DataFrame(as_table(X))
            try:
                met = frame.eval(self.rule, engine="python", local_dict={"X": frame}, global_dict={})
            except Exception as error:  # pandas raises many kinds, from SyntaxError to KeyError
                raise InputError(f"The rule {self.rule!r} cannot be read: {error}") from error
        if np.shape(met) != (X.shape[0],) or not pd.api.types.is_bool_dtype(met := pd.Series(met)):
            raise InputError(f"The rule {self.rule!r} must give a True or False for each row.")
        return met.to_numpy(dtype=bool, na_value=False)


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


Goal = Measure | ChosenRows


def error_costs(goal: Measure, coding: LabelCoding) -> np.ndarray:
    """`cost[true class, predicted class]`: about how far one such answer moves the metric."""
    errors = 1 - np.eye(len(coding.classes), dtype=np.int64)
    name = goal.metric.name
    code = None if goal.label is None or not goal.metric.per_class else coding.code_of(goal.label)
    if not (goal.metric.per_class or name == "balanced_accuracy"):
        return errors
    if code is None or name == "roc_auc":  # Every class counts alike, so a row of a rare one counts more.
        sizes = np.bincount(coding.codes, minlength=len(errors))
        fewest = sizes[sizes > 0].min()
        weights = np.ceil(_WEIGHT_OF_THE_RAREST_CLASS * fewest / sizes.clip(fewest)).astype(np.int64)
    else:
        weights = np.arange(len(errors)) == code
    per_miss, per_alarm = _MISS_AND_ALARM.get(name, _MISS_AND_ALARM["f1"])
    misses = errors * weights[:, None]
    return per_miss * misses + per_alarm * misses.T


def goal_name(goal: Goal) -> str:
    """The class with which a user would write this goal."""
    if type(goal) is not Measure:
        return type(goal).__name__
    names = {"accuracy": "OverallError"}
    if goal.label is not None:
        names |= {"recall": "ClassRecall", "f1": "ClassF1"}
    return names.get(goal.metric.name, "WorseScore")
