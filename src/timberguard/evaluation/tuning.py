"""Choose a defense's parameters on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.data.split import split
from timberguard.defenses import HashBagging, KNNSanitizer
from timberguard.defenses.base import Defense
from timberguard.errors import InputError
from timberguard.models.fitted import FittedModel
from timberguard.models.fitting import fit_model
from timberguard.models.seeds import resolve_seed
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import STANDARD, Predictions, metric_named

Grid = Mapping[str, Sequence[Any]]

PAPER_GRIDS: dict[type, Grid] = {
    KNNSanitizer: {"n_neighbors": (4, 8, 12), "threshold": (0.6, 0.75, 0.9), "n_rounds": (1, 3, 5)},
    HashBagging: {"n_estimators": (5, 10, 15, 20, 25, 30, 35, 40), "max_samples": (0.2, 0.1, 0.05, 0.025)},
}
"""The Timber paper's grids."""


@dataclass(frozen=True, eq=False)
class Tuning:
    best_estimator: Defense
    """The defense with the best parameters, fitted on all of X."""
    best_params: dict[str, Any]
    results: pd.DataFrame
    """A line per setting, with its scores on the validation rows."""


def tune_defense(
    defense: Defense,
    X: Any,
    y: Any,
    validation: tuple[Any, Any] | None = None,
    *,
    grid: Grid | None = None,
    metric: Any = "f1",
    positive: Any = None,
    sample_weight: ArrayLike | None = None,
) -> Tuning:
    """Try every setting of `grid` (by default the Timber paper's) and keep the best; the first, on a tie.

    `validation` should hold labels that you trust, and never the test rows. Without it a fifth of X is held
    out, whose labels are as suspect as the rest. `metric` is of the class `positive`, or the mean over all.
    """
    seed = resolve_seed(getattr(defense, "random_state", 0))
    defense = clone(defense)
    if hasattr(defense, "random_state"):
        defense.set_params(random_state=seed)
    data = Dataset.of(X, y, sample_weight=sample_weight)
    if positive is not None:
        data.labels.code_of(positive)
    held = None if validation is None else data.alike("validation", validation)
    best, results = best_setting(defense, data, held, Measure(metric_named(metric), positive), grid)
    defense.set_params(**best).fit_on(data)
    defense.tuned_ = True  # The choice read the suspect labels, so `certify` must refuse it.
    return Tuning(defense, best, results)


def best_setting(
    defense: Defense, data: Dataset, validation: Dataset | None, measure: Measure, grid: Grid | None = None
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The best setting, and a line of scores for each."""
    grid = PAPER_GRIDS.get(type(defense)) if grid is None else grid
    if not grid:
        raise InputError(f"Give a grid of parameters to try for {type(defense).__name__}.")
    if validation is None:
        parts = split(with_guessed_roles(data), seed=getattr(defense, "random_state", 0) or 0)
        data, validation = map(data.take, parts)
    fits, settings, lines = _SharedFits(validation), list(ParameterGrid(grid)), []
    code = None if measure.label is None else data.labels.code_of(measure.label)
    for setting in settings:
        fitted = clone(defense).set_params(**setting).fit_on(data, fitter=fits.fit_once)
        chances = None if measure.metric.needs == "labels" else fitted.predict_proba(validation.X)
        predictions = Predictions(validation, data.labels.encode(fitted.predict(validation.X)), chances)
        lines.append({metric.name: metric.score(predictions, code) for metric in (*STANDARD, measure.metric)})
    results = pd.DataFrame(settings).join(pd.DataFrame(lines))
    return settings[(measure.metric.sign * results[measure.metric.name]).fillna(-np.inf).argmax()], results


class _Answered:
    """Stands in for a fitted model, of which only the predictions on the validation rows are kept."""

    def __init__(self, fitted: FittedModel, X: Any) -> None:
        self.classes_ = fitted.classes_
        self._predicted, self._chances = fitted.predict(X), fitted.probabilities(X)

    def predict(self, X: Any, *, prepared: bool = False) -> NDArray[Any]:
        return self._predicted

    def probabilities(self, X: Any) -> NDArray[np.float64]:
        return self._chances


@dataclass(frozen=True, eq=False)
class _SharedFits:
    """Never fits the same model twice: many settings share their members or labels."""

    validation: Dataset
    answered: dict[str, _Answered] = field(default_factory=dict)

    def fit_once(self, model: Any, part: Dataset, *, seed: int | None, **rest: Any) -> _Answered:
        key = joblib.hash((model, part.X, part.codes, part.weights, seed))
        if key not in self.answered:
            self.answered[key] = _Answered(fit_model(model, part, seed=seed, **rest), self.validation.X)
        return self.answered[key]
