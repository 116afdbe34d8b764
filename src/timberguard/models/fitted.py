"""A fitted copy of a user's model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from timberguard.encoding import as_rows
from timberguard.errors import InputError
from timberguard.models.parts import transformed


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Takes the user's table and answers in the user's labels, or in a data set's class codes."""

    estimator: Any
    """The fitted copy, or None if the training rows held one class."""
    all_classes: NDArray[Any]
    """The data set's. Codes, `probabilities` and `scores` refer to these."""
    encoder: Any = None
    """What turns the table into the estimator's input, or None if it takes the table as it is."""
    coded: bool = False
    """Whether the estimator was given positions in `classes_` instead of labels."""
    absent: tuple[int, ...] = ()
    """The codes of the classes that the training rows lacked."""

    @cached_property
    def present(self) -> NDArray[np.intp]:
        return np.delete(np.arange(len(self.all_classes)), list(self.absent))

    @property
    def classes_(self) -> NDArray[Any]:
        return self.all_classes[self.present]

    @property
    def has_probabilities(self) -> bool:
        return self.estimator is None or hasattr(self.estimator, "predict_proba")

    @property
    def has_decisions(self) -> bool:
        return hasattr(self.estimator, "decision_function")

    def predict(self, X: Any, *, prepared: bool = False) -> NDArray[Any]:
        return self.all_classes[self.predict_codes(X, prepared=prepared)]

    def predict_codes(self, X: Any, *, prepared: bool = False) -> NDArray[np.intp]:
        if self.estimator is None:
            return self.present.repeat(as_rows(X).shape[0])
        return self._codes(np.ravel(self.estimator.predict(X if prepared else self.prepare(X))))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column per class in `classes_`."""
        return self.probabilities(X)[:, self.present]

    def probabilities(self, X: Any) -> NDArray[np.float64]:
        """A column per class in `all_classes`. A model without probabilities gives its prediction 1."""
        if hasattr(self.estimator, "predict_proba"):
            return self._laid_out(self.estimator.predict_proba(self.prepare(X)), 0.0)
        return (self.predict_codes(X)[:, None] == np.arange(len(self.all_classes))).astype(np.float64)

    def scores(self, X: Any) -> NDArray[np.float64]:
        """What ranks the rows for each class: probabilities or, where there are none, decision values."""
        if self.has_decisions and not self.has_probabilities:
            return self.decisions(X)
        return self.probabilities(X)

    def decisions(self, X: Any) -> NDArray[np.float64]:
        """The estimator's decision values, with a column per class in `all_classes`."""
        values = np.asarray(self.estimator.decision_function(self.prepare(X)))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        if values.shape[1] != len(self.present):  # It has a value for each pair of classes.
            return self.probabilities(X)
        return self._laid_out(values, values.min() - 1)

    def prepare(self, X: Any) -> Any:
        """The table in the form that `estimator` was fitted on."""
        return X if self.encoder is None else self.encoder.transform(X)

    def through_steps(self, X: Any) -> Any:
        """The rows as the end of a Pipeline gets them."""
        step = self.estimator
        X = self.prepare(X)
        while isinstance(step, Pipeline):
            X = transformed(step, X)
            step = step.steps[-1][1]
        return X

    def _codes(self, answers: NDArray[Any]) -> NDArray[np.intp]:
        seen = np.arange(len(self.present)) if self.coded else self.classes_
        if seen.dtype.kind in "biuf" and answers.dtype.kind in "biuf":
            order = np.argsort(seen)
            positions = order[np.searchsorted(seen[order], answers).clip(max=len(seen) - 1)]
            positions[seen[positions] != answers] = -1
        else:
            positions = pd.Index(seen, dtype=object).get_indexer(pd.Index(answers, dtype=object))
        if (positions < 0).any():
            name = type(self.estimator).__name__
            raise InputError(f"{name} is not a classifier: it predicts values that are no label.")
        return self.present[positions]

    def _laid_out(self, values: Any, for_absent: float) -> NDArray[np.float64]:
        order = getattr(self.estimator, "classes_", None)
        table = np.full((len(values), len(self.all_classes)), for_absent, dtype=np.float64)
        table[:, self.present if order is None else self._codes(np.asarray(order))] = values
        return table
