"""What a fit costs, in rough CPU seconds on one server core.

Costs are worked out from the size of the task and never from the clock, so that the same call plans the same
work on any machine.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.stats import entropy
from sklearn.model_selection import ParameterGrid

from timberguard.data import Dataset
from timberguard.models.native import as_classifier

_ROWS_FOR_BITS = 2_000
_USUAL_FOLDS = 5


class Size(NamedTuple):
    """What a cost depends on, beside the model."""

    rows: int
    features: int
    """Of a sparse table, the values that a row holds."""
    classes: int = 2
    bits: float = 6.0
    """A feature's mean entropy: trees sort few distinct values much faster than many."""
    width: int = 0
    """The columns of a sparse table."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        sample = data.take(np.arange(0, len(data), math.ceil(len(data) / _ROWS_FOR_BITS))).features
        if sparse.issparse(sample):
            held = math.ceil(max(sample.nnz, 1) / sample.shape[0])
            return cls(len(data), held, len(data.classes), width=sample.shape[1])
        bits = [entropy(np.unique(column, return_counts=True)[1], base=2) for column in sample.T]
        return cls(len(data), len(bits), len(data.classes), round(float(np.mean(bits)), 2))

    def with_rows(self, rows: float) -> Self:
        return self._replace(rows=max(2, int(rows)))


def fit_seconds(model: Any, size: Size) -> float:
    """The cost of one fit. A defense states its own, as `cost(size)`."""
    if type(model).__module__.startswith("timberguard.") and hasattr(model, "cost"):
        return model.cost(size)
    model = as_classifier(model)
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    if "steps" in settings:
        return fit_seconds(settings["steps"][-1][1], size)
    parts = [part for _, part in settings.get("estimators") or []] + [settings.get("estimator")]
    if parts := [part for part in parts if hasattr(part, "fit")]:
        return _repeats(settings) * sum(fit_seconds(part, size) for part in parts)
    return _tree_seconds(type(model).__module__.partition(".")[0], settings, size)


def _repeats(settings: dict[str, Any]) -> int:
    """How often a wrapper fits what it wraps."""
    cv = settings.get("cv", 1)
    folds = cv if isinstance(cv, int) else getattr(cv, "n_splits", _USUAL_FOLDS)
    tries = len(ParameterGrid(settings["param_grid"])) if "param_grid" in settings else settings.get("n_iter")
    return folds * (tries or settings.get("n_estimators") or 1)


def _tree_seconds(library: str, settings: dict[str, Any], size: Size) -> float:
    is_boosted = library in ("xgboost", "lightgbm", "catboost") or "learning_rate" in settings
    trees = settings.get("n_estimators") or settings.get("iterations")
    if not trees and is_boosted:
        trees = 1000 if library == "catboost" else settings.get("max_iter") or 100
    trees = trees or 1
    if is_boosted and size.classes > 2:
        trees *= size.classes
    if is_boosted and "min_samples_split" not in settings:  # it searches histograms, not sorted values
        return trees * (3e-4 + 4e-7 * size.width + size.features * (2e-5 + 1.6e-9 * size.rows))
    looked_at = _features_per_split(settings.get("max_features"), size.features)
    depth = min(settings.get("max_depth") or math.inf, 1.5 * math.log2(max(size.rows, 2)))
    per_tree, per_value = 8e-4, 3.5e-9 + 1.2e-9 * size.bits
    if not settings.get("bootstrap"):
        per_value *= 1.5
    if library == "timberguard":
        per_tree, per_value = 1e-4, per_value / 4
    return 2e-3 + trees * (per_tree + per_value * size.rows * looked_at * depth)


def _features_per_split(max_features: Any, n_features: int) -> float:
    if isinstance(max_features, str):
        return math.sqrt(n_features)
    if isinstance(max_features, float):
        return max_features * n_features
    return max_features or n_features
