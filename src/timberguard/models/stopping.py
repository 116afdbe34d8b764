"""Boosters that stop early, and the evaluation set that they need."""

from collections.abc import Mapping
from contextlib import suppress
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from timberguard.data import Dataset
from timberguard.data.split import split
from timberguard.errors import InputError
from timberguard.models.parts import (
    booster_of,
    final_step,
    grid_values,
    is_search,
    settings,
    transformed,
    unprefixed,
)

EVALUATION_SHARE = 0.2
_SWITCHES = {
    "xgboost": ("early_stopping_rounds",),
    "lightgbm": ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"),
    "catboost": ("early_stopping_rounds", "od_wait", "od_type", "od_pval", "use_best_model"),
}
_EVALUATION_NAMES = {
    "xgboost": {"sample_weight": "sample_weight_eval_set", "base_margin": "base_margin_eval_set"},
    "lightgbm": {"sample_weight": "eval_sample_weight", "init_score": "eval_init_score"},
}


class EvaluationSet(NamedTuple):
    X: Any
    y: np.ndarray
    per_row: dict[str, Any]
    """Weights and the like, under the names that they have for training rows."""


def stops_early(part: Any, model: Any, fit_params: Mapping[str, Any]) -> bool:
    """Whether this part of the model is a booster that may stop early, and lacks an evaluation set."""
    library = booster_of(part)
    if library is None:
        return False
    given = settings(part) | unprefixed(fit_params)
    if any(given.get(name) is not None for name in ("eval_set", "eval_X", "eval_fraction")):
        return False
    tried = [*given.items(), *grid_values(model)]
    callbacks = [each for name, value in tried if name == "callbacks" for each in value or []]
    by_callback = any("EarlyStop" in kind.__name__ for each in callbacks for kind in type(each).__mro__)
    return by_callback or any(
        value not in (None, 0, -1) for name, value in tried if name in _SWITCHES[library]
    )


def reachable_booster(model: Any) -> Any:
    """The part that an evaluation set can be handed to: the final step, or what a final search tunes."""
    last = final_step(model)
    return last.estimator if is_search(last) else last


def with_evaluation_rows(data: Dataset, validation: Dataset | None, seed: int) -> tuple[Dataset, Dataset]:
    """The rows to fit on and those to stop on: the validation rows, or else a share of the training rows."""
    if validation is not None:
        is_known = np.isin(validation.labels.decode(validation.codes), data.classes[data.counts > 0])
        return data, validation.take(is_known)
    is_held = np.zeros(len(data), dtype=bool)
    with suppress(InputError):  # If all rows are one unit, the next step takes some of each class.
        is_held[split(data, EVALUATION_SHARE, seed).held] = True
    for code in np.flatnonzero(data.counts):
        rows = np.flatnonzero(data.codes == code)
        # Both sides need the class, the training side most.
        if is_held[rows].all() or not is_held[rows].any():
            is_held[rows] = np.arange(len(rows)) % round(1 / EVALUATION_SHARE) == 1
    return data.take(~is_held), data.take(is_held) if is_held.any() else data


def fit_stopping(model: Any, X: Any, y: Any, arguments: dict[str, Any], evaluation: EvaluationSet) -> None:
    """Fit with an evaluation set that passes through a Pipeline's fitted transformers."""
    if not isinstance(model, Pipeline):
        extras = _evaluation_arguments(reachable_booster(model), arguments, evaluation, y)
        model.fit(X, y, **extras | arguments)
        return
    name, last = model.steps[-1]
    recorder = _Recorder(last)
    model.steps = [*model.steps[:-1], (name, recorder)]
    model.fit(X, y, **arguments)
    model.steps[-1] = name, last
    fit_stopping(last, *recorder.given_, evaluation._replace(X=transformed(model, evaluation.X)))


def pop_evaluation_pairs(booster: Any, arguments: dict[str, Any], prefix: str) -> list[Any]:
    """Take the user's own evaluation sets out of the arguments, in whichever way the library allows them."""
    X, y, given = (arguments.pop(prefix + name, None) for name in ("eval_X", "eval_y", "eval_set"))
    if (X is None) != (y is None) or (X is not None and given is not None):
        raise InputError("Give either eval_set, or both eval_X and eval_y.")
    if X is not None:
        return list(zip(X, y, strict=True)) if isinstance(X, tuple) else [(X, y)]
    if given is None:
        return []
    return list(given) if isinstance(given, list) or booster_of(booster) == "xgboost" else [given]


def pairs_as_arguments(booster: Any, pairs: list[Any], training_labels: Any) -> dict[str, Any]:
    """Evaluation sets under the names that this booster's `fit` wants."""
    if "eval_X" not in signature(booster.fit).parameters:
        return {"eval_set": pairs}
    # LightGBM 4.7 deprecates eval_set, and leaves it to the caller to encode the labels in eval_y.
    classes = np.unique(training_labels)
    codes = [np.searchsorted(classes, y) if np.isin(y, classes).all() else y for _, y in pairs]
    return {"eval_X": tuple(X for X, _ in pairs), "eval_y": tuple(codes)}


class _Recorder(BaseEstimator):
    """Sits in for a Pipeline's last step, and keeps what that would have been given."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Any, y: Any, **arguments: Any) -> Self:
        self.given_ = X, y, arguments
        return self

    def get_metadata_routing(self) -> Any:
        return self.step.get_metadata_routing()


def _evaluation_arguments(
    booster: Any, arguments: dict[str, Any], evaluation: EvaluationSet, training_labels: Any
) -> dict[str, Any]:
    library = booster_of(booster)
    X, y, per_row = evaluation
    if library == "catboost":
        from catboost import Pool

        given = settings(booster) | arguments
        kinds = {name: given.get(name) for name in ("cat_features", "text_features", "embedding_features")}
        kinds = {name: list(columns) for name, columns in kinds.items() if columns is not None}
        pool = Pool(X, y, weight=per_row.get("sample_weight"), baseline=per_row.get("baseline"), **kinds)
        return {"eval_set": pool}
    names = _EVALUATION_NAMES[str(library)]
    extras = {new: [per_row[name]] for name, new in names.items() if per_row.get(name) is not None}
    quiet = {"verbose": False} if library == "xgboost" else {}
    return pairs_as_arguments(booster, [(X, y)], training_labels) | extras | quiet
