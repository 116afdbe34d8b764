"""How a model's predictions are scored. To add a metric, write its function and enter it in `_METRICS`."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from timberguard.data import Dataset
from timberguard.encoding.containers import in_library, library_of
from timberguard.errors import InputError, first_line, unknown

RARE_SHARE = 1 / 3
_LEAST_PROBABILITY = np.finfo(np.float64).eps  # as in scikit-learn, so that a sure mistake stays finite


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model said about labelled rows."""

    rows: Dataset
    predicted: NDArray[np.intp]
    """A class code for each row."""
    probabilities: NDArray[np.floating] | None = None
    """A column per class. Where only ranks are needed, any scores that rise with the chance of the class."""
    counted: NDArray[np.intp] | slice = field(default_factory=lambda: slice(None))
    """The rows that count."""
    model: Any = None
    """The `FittedModel` that answered, for a scorer that asks for more than these predictions."""

    def among(self, counted: NDArray[np.intp]) -> Self:
        return replace(self, counted=counted)

    @cached_property
    def truth(self) -> NDArray[np.intp]:
        return self.rows.codes[self.counted]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """Three lines with a column per class: its right predictions, its rows, and all its predictions."""
        predicted = self.predicted[self.counted]
        parts = self.truth[self.truth == predicted], self.truth, predicted
        return np.array([np.bincount(part, minlength=len(self.rows.classes)) for part in parts])

    @property
    def chances(self) -> NDArray[np.floating]:
        assert self.probabilities is not None
        return self.probabilities[self.counted]

    def curve(self, code: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """A class's hits and false alarms as its threshold falls, from none. Tied rows come in together."""
        scores = self.chances[:, code]
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
        hits = np.cumsum(self.truth[order] == code)[ends]
        return np.append(0, hits), np.append(0, ends + 1 - hits)


@dataclass(frozen=True)
class Metric:
    """A name, the response that it needs, a function and a direction."""

    name: str
    title: str
    function: Callable[..., float] = field(compare=False, repr=False)
    """Takes `Predictions` and, if the metric is `per_class`, the code of a class that has rows."""
    per_class: bool = False
    needs: Literal["labels", "ranks", "probabilities"] = "labels"
    higher_is_better: bool = True
    scorer: Any = field(default=None, repr=False)
    """The user's own scorer, as two of them may have one name."""

    def score(self, predictions: Predictions, code: int | None = None) -> float:
        """For one class or, with None, the mean over the classes with rows. NaN for one without."""
        if not self.per_class:
            return float(self.function(predictions))
        present = np.flatnonzero(predictions.counts[1]).tolist()
        if code is None:
            return float(np.mean([self.function(predictions, each) for each in present]))
        return float(self.function(predictions, code)) if code in present else np.nan

    @property
    def sign(self) -> int:
        """A score times this is higher for the better model."""
        return 1 if self.higher_is_better else -1


def accuracy(predictions: Predictions) -> float:
    return predictions.counts[0].sum() / len(predictions.truth)


def f1(predictions: Predictions, code: int) -> float:
    hits, rows, claimed = predictions.counts[:, code]
    return 2 * hits / (rows + claimed)


def precision(predictions: Predictions, code: int) -> float:
    hits, _, claimed = predictions.counts[:, code]
    return hits / max(claimed, 1)


def recall(predictions: Predictions, code: int) -> float:
    hits, rows, _ = predictions.counts[:, code]
    return hits / rows


def balanced_accuracy(predictions: Predictions) -> float:
    return _METRICS["recall"].score(predictions)


def pr_auc(predictions: Predictions, code: int) -> float:
    """Average precision."""
    hits, alarms = predictions.curve(code)
    return (np.diff(hits) * hits[1:] / (hits + alarms)[1:]).sum() / hits[-1]


def roc_auc(predictions: Predictions, code: int) -> float:
    hits, alarms = predictions.curve(code)
    return float(np.trapezoid(hits, alarms) / (hits[-1] * alarms[-1])) if alarms[-1] else np.nan


def recall_at(rate: float, predictions: Predictions, code: int) -> float:
    """The best recall of any threshold whose false-positive rate is at most `rate`."""
    hits, alarms = predictions.curve(code)
    return hits[alarms / max(alarms[-1], 1) <= rate].max() / hits[-1]


def log_loss(predictions: Predictions) -> float:
    given = predictions.chances[np.arange(len(predictions.truth)), predictions.truth].astype(np.float64)
    return -np.log(given.clip(_LEAST_PROBABILITY, 1)).mean()


_METRICS = {
    metric.name: metric
    for metric in [
        Metric("accuracy", "accuracy", accuracy),
        Metric("f1", "F1", f1, per_class=True),
        Metric("precision", "precision", precision, per_class=True),
        Metric("recall", "recall", recall, per_class=True),
        Metric("balanced_accuracy", "balanced accuracy", balanced_accuracy),
        Metric("pr_auc", "PR-AUC", pr_auc, per_class=True, needs="ranks"),
        Metric("roc_auc", "ROC-AUC", roc_auc, per_class=True, needs="ranks"),
        Metric("log_loss", "log loss", log_loss, needs="probabilities", higher_is_better=False),
    ]
}
STANDARD = tuple(_METRICS[name] for name in ("accuracy", "f1", "precision", "recall"))
"""Reported beside whichever metric is chosen."""


def rare_class(data: Dataset) -> Any:
    """Of two classes, the one that is plainly rarer. Else None."""
    if len(data.classes) != 2 or data.counts.min() >= RARE_SHARE * len(data):
        return None
    return data.classes.tolist()[data.counts.argmin()]


def positive_class(data: Dataset) -> Any:
    """Of two classes the rare one, or else the second. None among more."""
    rare = rare_class(data)
    return data.classes.tolist()[1] if rare is None and len(data.classes) == 2 else rare


def metric_named(metric: Any) -> Metric:
    """One of ours by name, such as "pr_auc" or "recall@1%fpr"; or a scikit-learn scorer, or its name."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        name = getattr(getattr(metric, "_score_func", metric), "__name__", "score").strip("<>")
        return replace(_from_scorer(f"{name}_scorer" if name in _METRICS else name, metric), scorer=metric)
    name = str(metric).strip().lower().replace("-", "_")
    if name in _METRICS:
        return _METRICS[name]
    if at_rate := re.fullmatch(r"recall@(\d{1,3}(?:\.\d{1,9})?)(%?)fpr", name):
        rate = float(at_rate[1] + "e-2" * bool(at_rate[2]))
        if not 0 <= rate < 1:
            raise InputError(f"The false-positive rate in {name} must be below 100%, as in recall@1%fpr.")
        title = f"recall at {100 * rate:g}% false positives"
        return Metric(name, title, partial(recall_at, rate), per_class=True, needs="ranks")
    if name in get_scorer_names():
        return _from_scorer(name, get_scorer(name))
    raise unknown("metric", metric, [*_METRICS, "recall@1%fpr", "the name of a scikit-learn scorer"])


def _from_scorer(name: str, scorer: Callable[..., float]) -> Metric:
    takes_labels = _responses(scorer)[:1] == ["predict"]
    return Metric(
        name, name, partial(_scored_by, name, scorer), needs="labels" if takes_labels else "probabilities"
    )


def _responses(scorer: Any) -> list[str]:
    """The model's methods that a scorer can use, the preferred one first. A plain function names none."""
    return np.ravel(getattr(scorer, "_response_method", [])).tolist()


def _scored_by(name: str, scorer: Callable[..., float], predictions: Predictions) -> float:
    rows = predictions.rows.take(np.arange(len(predictions.rows))[predictions.counted])
    X = rows.X
    if _responses(scorer):
        scorer = _told_the_classes(scorer, predictions.rows)
    elif library := library_of(X):  # A plain function may read the rows.
        X = in_library(X, library)
    try:
        return scorer(_Replay(predictions, X, _responses(scorer)), X, rows.y)
    except ValueError as error:
        raise InputError(f"The scorer {name} fails: {first_line(error)}") from error


def _told_the_classes(scorer: Any, rows: Dataset) -> Any:
    """A copy that knows the classes, where the user names none. By default, scorers expect 0 and 1."""
    takes = signature(scorer._score_func).parameters
    told: dict[str, Any] = {}
    reads_labels = _responses(scorer)[0] == "predict"
    if "labels" in takes and not reads_labels:  # They name the columns, even one of a class without a row.
        told["labels"] = rows.classes
    if (
        "pos_label" in takes
        and len(rows.classes) == 2
        and takes["pos_label"].default not in rows.classes.tolist()
    ):
        is_averaged = reads_labels and scorer._kwargs.get("average", "binary") != "binary"
        told["pos_label"] = None if is_averaged else positive_class(rows)
    scorer = copy(scorer)
    scorer._kwargs = told | scorer._kwargs
    return scorer


class _Replay(ClassifierMixin, BaseEstimator):
    """Gives a scorer the predictions already made for the rows X, and asks the model for the rest."""

    def __init__(self, predictions: Predictions, X: Any, responses: list[str]) -> None:
        self.predictions, self.X, self.responses = predictions, X, responses
        self.model, self.classes_ = predictions.model, predictions.rows.classes
        self.has_decisions = self.model is not None and self.model.has_decisions

    def predict(self, X: Any) -> NDArray[Any]:
        if X is not self.X:
            return self._asked().predict(X)
        return self.classes_[self.predictions.predicted[self.predictions.counted]]

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        if self.has_decisions and not self.model.has_probabilities:
            raise InputError("It needs probabilities, and the model has no predict_proba.")
        return self.predictions.chances if X is self.X else self._asked().probabilities(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.floating]:
        return np.log(self.predict_proba(X).clip(_LEAST_PROBABILITY))

    @available_if(lambda self: self.has_decisions or "predict_proba" not in self.responses)
    def decision_function(self, X: Any) -> NDArray[np.floating]:
        """The model's own. A forest or a defense has none, and gives log odds, as a booster does."""
        values = self.model.decisions(X) if self.has_decisions else self.predict_log_proba(X)
        if len(self.classes_) > 2:
            return values
        return values[:, 1] if self.has_decisions else values[:, 1] - values[:, 0]

    def _asked(self) -> Any:
        if self.model is None:
            raise InputError("Here it can ask the model only about the very rows that it was given.")
        return self.model
