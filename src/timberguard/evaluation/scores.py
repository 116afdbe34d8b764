"""Accuracy, F1, precision and recall, of predictions and of refitted models."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data import Dataset
from timberguard.models.fitting import SEED_LIMIT, fit_model

METRICS = ("accuracy", "f1", "precision", "recall")

Scores = dict[str, float]


def score_predictions(y_true: Any, y_predicted: Any, positive: Any = None) -> Scores:
    """The four metrics. All but accuracy are of the class `positive`, or else the mean over the classes.

    They equal scikit-learn's with `zero_division=0`, without its cost per call.
    """
    both = np.concatenate([np.asarray(labels, dtype=object).ravel() for labels in (y_true, y_predicted)])
    codes, classes = pd.factorize(both)
    counted = np.array([positive is None or label == positive for label in classes])
    true, predicted = np.split(codes, 2)
    return score_counts(class_counts(true, predicted, len(classes)), counted)


def class_counts(true: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Three lines with a column per class code: its right predictions, its rows, and all its predictions."""
    parts = true[true == predicted], true, predicted
    return np.array([np.bincount(part, minlength=n_classes) for part in parts])


def score_counts(counts: np.ndarray, counted: np.ndarray) -> Scores:
    """The four metrics from `class_counts`, as a mean over the classes in the mask `counted` that occur."""
    hits, actual, claimed = counts
    counted = counted & (actual + claimed > 0)

    def mean_ratio(above: np.ndarray, below: np.ndarray) -> float:
        return float((above / np.maximum(below, 1))[counted].sum() / max(counted.sum(), 1))

    return {
        "accuracy": float(hits.sum() / actual.sum()),
        "f1": mean_ratio(2 * hits, actual + claimed),
        "precision": mean_ratio(hits, claimed),
        "recall": mean_ratio(hits, actual),
    }


def refit_scores(
    model: Any,
    X: Any,
    y: Any,
    test: tuple[Any, Any],
    *,
    seeds: Iterable[int | None],
    positive: Any = None,
    sample_weight: Any = None,
) -> list[Scores]:
    """The scores on `test` of a refit under each seed. A seed of None keeps the model's own."""
    X_test, y_test = test
    fits = (fit_model(model, Dataset.of(X, y, sample_weight=sample_weight), seed=seed) for seed in seeds)
    return [score_predictions(y_test, fitted.predict(X_test), positive) for fitted in fits]


def summarize(runs: Sequence[Scores]) -> Scores:
    """Each metric's mean over the runs, and its standard deviation as `<metric>_sd`."""
    summary = {}
    for metric in METRICS:
        values = [run[metric] for run in runs]
        summary[metric] = float(np.mean(values))
        summary[f"{metric}_sd"] = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    return summary


def victim_seeds(seed: int, count: int) -> list[int]:
    """Seeds for refits that an attack run under `seed` has never seen."""
    return np.random.default_rng([seed, 1]).integers(SEED_LIMIT, size=count).tolist()
