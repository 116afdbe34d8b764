"""What a refit of the user's model says about some rows."""

from typing import Any

import numpy as np

from timberguard.data import Dataset
from timberguard.metrics import Answers, Metric
from timberguard.models.fitting import FittedModel


def chances(fitted: FittedModel, X: Any, data: Dataset) -> np.ndarray:
    known = fitted.predict_proba(X)
    every = np.zeros((len(known), len(data.classes)))
    every[:, data.labels.encode(fitted.classes_)] = known
    return every


def answers_of(fitted: FittedModel, rows: Dataset, metric: Metric) -> Answers:
    predicted = rows.labels.encode(fitted.predict(rows.X))
    return Answers(rows, predicted, None if metric.needs == "labels" else chances(fitted, rows.X, rows))
