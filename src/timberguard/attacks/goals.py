"""What an attack aims at.

A metric goal has two sides. Its `costs`, whole numbers for each true and predicted class, steer a search.
Its `metric` judges the refits of the user's model.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from timberguard.encoding import LabelCoding, as_table
from timberguard.errors import InputError, check_count
from timberguard.metrics import Answers, Metric, metric_named
from timberguard.rules import Rule

_WEIGHT_OF_THE_RAREST_CLASS = 100
_MISS_AND_ALARM = {
    "f1": (3, 2),  # Near F1 = f, a miss and a false alarm lower it in the ratio (2 - f) : f. Here f is 0.8.
    "precision": (1, 4),
    "recall": (1, 0),
    "balanced_accuracy": (1, 0),
    "roc_auc": (1, 0),
}


class MetricGoal:
    """Worsen `metric`: that of the class `label` or, with None, that of all classes."""

    label: Any

    @property
    def metric(self) -> Metric:
        raise NotImplementedError

    def costs(self, coding: LabelCoding) -> np.ndarray:
        """`cost[true class, predicted class]`: about how far one such answer moves the metric."""
        errors = 1 - np.eye(len(coding.classes), dtype=np.int64)
        name = self.metric.name
        code = None if self.label is None else coding.code_of(self.label)
        if not (self.metric.per_class or name == "balanced_accuracy"):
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

    def counts(self, X: Any) -> np.ndarray:
        """The mask of the rows whose answers matter."""
        return np.ones(X.shape[0], dtype=bool)

    def harm(self, answers: Answers) -> float:
        """The metric, signed so that higher is better for the attacker. NaN if no row can show it."""
        rows = answers.rows
        code = None if self.label is None else rows.labels.code_of(self.label)
        counted = np.flatnonzero(self.counts(rows.X))
        return -self.metric.sign * self.metric.score(answers.among(counted), code) if len(counted) else np.nan


@dataclass(frozen=True)
class OverallError(MetricGoal):
    """Cause as many wrong predictions as possible. This is the default goal."""

    label = None
    metric = metric_named("accuracy")


@dataclass(frozen=True)
class ClassRecall(MetricGoal):
    """Make the model miss as many rows of the class `label` as possible."""

    label: Any
    metric = metric_named("recall")


@dataclass(frozen=True)
class ClassF1(MetricGoal):
    """Lower the F1 score of the class `label`."""

    label: Any
    metric = metric_named("f1")


@dataclass(frozen=True)
class WorseScore(MetricGoal):
    """Worsen any metric: a name such as "pr_auc", or a scikit-learn scorer."""

    scoring: Any
    label: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "scoring", metric_named(self.scoring))

    @property
    def metric(self) -> Metric:
        return self.scoring


@dataclass(frozen=True)
class Slice(MetricGoal):
    """Make the model miss the rows of the class `label` that meet a rule.

    Parameters
    ----------
    rule : str or callable
        An expression for `DataFrame.eval`, such as "country == 'NL' and amount > 500", or a function from
        a table to a True or False for each row.
    label : label, optional
        By default the threat's source or, without one, any class.
    """

    rule: str | Rule | Callable[[Any], Any]
    label: Any = None
    metric = metric_named("recall")

    def counts(self, X: Any) -> np.ndarray:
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


Goal = MetricGoal | ChosenRows


def goal_for(metric: Any, label: Any = None) -> MetricGoal:
    """The goal that aims at a metric, given as for `WorseScore`. Only a per-class metric heeds `label`."""
    metric = metric_named(metric)
    if metric.name == "accuracy":
        return OverallError()
    if label is not None and metric.name in ("recall", "f1"):
        return ClassRecall(label) if metric.name == "recall" else ClassF1(label)
    return WorseScore(metric, label if metric.per_class else None)
