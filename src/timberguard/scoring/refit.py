"""The one refit behind every reported figure."""

from collections.abc import Collection
from typing import Any

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import fit_model
from timberguard.scoring.metrics import Metric, Predictions, metric_named


def refit(
    model: Any,
    train: Dataset,
    test: Dataset,
    metrics: Collection[Metric] = (),
    *,
    seed: int | None,
    validation: Dataset | None = None,
) -> Predictions:
    """Fit a copy of the model, and ask it about the test rows. The fitted copy is the result's `model`."""
    return predictions_of(fit_model(model, train, seed=seed, validation=validation), test, metrics)


def predictions_of(fitted: FittedModel, rows: Dataset, metrics: Collection[Metric] = ()) -> Predictions:
    """With scores for each class only if one of the metrics needs them."""
    if metric_named("log_loss") in metrics and fitted.estimator is not None and not fitted.has_probabilities:
        raise InputError("Log loss needs probabilities, and the model has no predict_proba.")
    needs_scores = any(metric.needs != "labels" for metric in metrics)
    scores = fitted.scores(rows.X) if needs_scores else None
    return Predictions(rows, fitted.predict_codes(rows.X), scores, model=fitted)
