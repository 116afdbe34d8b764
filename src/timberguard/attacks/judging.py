"""What a refit of the user's model says about some rows."""

from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.metrics import Answers, Metric, metric_named
from timberguard.models.fitted import FittedModel


def answers_of(fitted: FittedModel, rows: Dataset, *metrics: Metric) -> Answers:
    """With scores for each class only if one of the metrics needs them."""
    if metric_named("log_loss") in metrics and fitted.estimator is not None and not fitted.has_probabilities:
        raise InputError("Log loss needs probabilities, and the model has no predict_proba.")
    needs_scores = any(metric.needs != "labels" for metric in metrics)
    scores = fitted.scores(rows.X) if needs_scores else None
    return Answers(rows, fitted.predict_codes(rows.X), scores, model=fitted)
