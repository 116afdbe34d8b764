"""Choose a defense's parameters on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from timberguard.data import Dataset
from timberguard.defenses import HashBagging, KNNSanitizer
from timberguard.defenses.base import Defense
from timberguard.errors import InputError, unknown
from timberguard.evaluation.scores import METRICS, score_predictions
from timberguard.evaluation.splits import holdout
from timberguard.models.fitting import fit_model, resolve_seed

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
    metric: str = "f1",
    positive: Any = None,
    sample_weight: ArrayLike | None = None,
) -> Tuning:
    """Try every setting of `grid` (by default the Timber paper's) and keep the best; the first, on a tie.

    `validation` should hold labels that you trust, and never the test rows. Without it a fifth of X is held
    out, whose labels are as suspect as the rest. `metric` is of the class `positive`, or the mean over all.
    """
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    grid = PAPER_GRIDS.get(type(defense)) if grid is None else grid
    if not grid:
        raise InputError(f"Give a grid of parameters to try for {type(defense).__name__}.")
    seed = resolve_seed(getattr(defense, "random_state", 0))
    defense = clone(defense)
    if hasattr(defense, "random_state"):
        defense.set_params(random_state=seed)
    data = Dataset.of(X, y, sample_weight=sample_weight)
    if positive is not None:
        data.labels.code_of(positive)

    rehearsal = _rehearsal(data, validation, seed)
    y_validation = data.labels.decode(rehearsal.validation.codes)
    settings = list(ParameterGrid(grid))
    scores = [
        score_predictions(y_validation, rehearsal.predict(defense, each), positive) for each in settings
    ]
    results = pd.DataFrame(settings).join(pd.DataFrame(scores))
    best = settings[results[metric].argmax()]
    defense.set_params(**best).fit_on(data)
    defense.tuned_ = True  # The choice read the suspect labels, so `certify` must refuse it.
    return Tuning(defense, best, results)


@dataclass(frozen=True, eq=False)
class _Answers:
    """Stands in for a fitted model, of which only the predictions on the validation rows are kept."""

    predicted: NDArray[Any]

    def predict(self, X: Any, *, prepared: bool = False) -> NDArray[Any]:
        return self.predicted


@dataclass(frozen=True, eq=False)
class _Rehearsal:
    """Never fits the same model twice: many settings share their members or labels."""

    data: Dataset
    validation: Dataset
    answers: dict[str, _Answers] = field(default_factory=dict)

    def predict(self, defense: Defense, setting: dict[str, Any]) -> NDArray[Any]:
        fitted = clone(defense).set_params(**setting).fit_on(self.data, fitter=self._fit_once)
        return fitted.predict(self.validation.X)

    def _fit_once(self, model: Any, part: Dataset, *, seed: int | None, **rest: Any) -> _Answers:
        key = joblib.hash((model, part.X, part.codes, part.weights, seed))
        if key not in self.answers:
            self.answers[key] = _Answers(fit_model(model, part, seed=seed, **rest).predict(self.validation.X))
        return self.answers[key]


def _rehearsal(data: Dataset, validation: tuple[Any, Any] | None, seed: int) -> _Rehearsal:
    if validation is not None:
        return _Rehearsal(data, data.alike("validation", validation))
    kept, held = holdout(data.labels.decode(data.codes), seed=seed, X=data.X)
    return _Rehearsal(data.take(kept), data.take(held))
