"""Choose a defense's parameters on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import joblib
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from timberguard.defenses import HashBagging, KNNSanitizer
from timberguard.defenses.base import Defense, TrainingSet
from timberguard.encoding import as_table, take_rows
from timberguard.errors import InputError, unknown
from timberguard.evaluation.scores import METRICS, score_predictions
from timberguard.evaluation.splits import holdout
from timberguard.models.fitting import resolve_seed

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
    data = TrainingSet.checked(X, y, sample_weight, seed)
    if positive is not None:
        data.labels.code_of(positive)

    rehearsal, y_validation = _rehearsal(data, validation)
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
class _Rehearsal(TrainingSet):
    """Training rows that never fit the same model twice: many settings share their members or labels."""

    X_validation: Any = None
    answers: dict[str, _Answers] = field(default_factory=dict)

    def predict(self, defense: Defense, setting: dict[str, Any]) -> NDArray[Any]:
        return clone(defense).set_params(**setting).fit_on(self).predict(self.X_validation)

    def fit(
        self, model: Any, rows: Any = None, codes: Any = None, seed: int | None = None, encoder: Any = None
    ) -> Any:
        key = joblib.hash((model, rows, codes, seed))
        if key not in self.answers:
            self.answers[key] = _Answers(
                super().fit(model, rows, codes, seed, encoder).predict(self.X_validation)
            )
        return self.answers[key]


def _rehearsal(data: TrainingSet, validation: tuple[Any, Any] | None) -> tuple[_Rehearsal, Any]:
    X, y, weights = data.X, data.labels.decode(data.codes), data.weights
    if validation is None:
        kept, held = holdout(y, seed=data.seed, X=X)
        validation = take_rows(X, held), y[held]
        data = TrainingSet.checked(
            take_rows(X, kept), y[kept], None if weights is None else weights[kept], data.seed
        )
    X_validation, y_validation = as_table(validation[0]), validation[1]
    if len(data.labels.encode(y_validation)) != len(X_validation):
        raise InputError(f"The validation set has {len(X_validation)} rows, but {len(y_validation)} labels.")
    # The same rows, so the same store of neighbours.
    return _Rehearsal(data.X, data.labels, data.weights, data.seed, data.searches, X_validation), y_validation
