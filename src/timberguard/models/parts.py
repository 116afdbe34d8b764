"""The estimators and splitters that a user's set-up is made of, and unfitted copies of it."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from timberguard.models.native import COLUMNS, as_classifier, native_library

_BOOSTERS = ("xgboost", "lightgbm", "catboost")
# What `set_output` and `set_fit_request` leave on an estimator beside its settings, and `as_classifier`.
_KEPT_BY_CLONE = ("_sklearn_output_config", "_metadata_request", COLUMNS)
GRIDS = {"param_grid", "param_distributions"}


def parts(value: Any, opaque: Callable[[Any], bool] | None = None) -> list[Any]:
    """Each estimator and splitter in a model, outer ones first, the candidates in a grid included.

    What an `opaque` part holds is left out. So is what a frozen one holds, which the user's own model shares.
    """
    return [part for _, part in parts_by_path(value, opaque)]


def parts_by_path(
    value: Any, opaque: Callable[[Any], bool] | None = None, path: str = ""
) -> Iterator[tuple[str, Any]]:
    if is_estimator(value) or is_splitter(value):
        yield path, value
        if is_splitter(value) or isinstance(value, FrozenEstimator) or (opaque and opaque(value)):
            return
        value = settings(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel())
    if isinstance(value, list | tuple | set):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from parts_by_path(inner, opaque, f"{path}/{name}")


def unprefixed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments without the "step__" that takes each to its part."""
    return {name.rpartition("__")[2]: value for name, value in arguments.items()}


def settings(part: Any) -> dict[str, Any]:
    """An estimator's own parameters, or a splitter's attributes."""
    return part.get_params(deep=False) if is_estimator(part) else getattr(part, "__dict__", {})


def grid_values(model: Any) -> Iterator[tuple[str, Any]]:
    """Each setting that a search in the model tries, without its path, and a value or distribution of it."""
    for part in parts(model):
        for kind in settings(part).keys() & GRIDS:
            grids = settings(part)[kind]
            for grid in [grids] if isinstance(grids, Mapping) else grids:
                for name, values in grid.items():
                    for value in values if np.iterable(values) else [values]:
                        yield name.rpartition("__")[2], value


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def can_predict(value: Any) -> bool:
    """Some wrappers offer `predict` only once they are fitted, and some only by way of what they hold."""
    return hasattr(type(value), "predict") or hasattr(value, "predict")


def is_splitter(value: Any) -> bool:
    return hasattr(value, "get_n_splits") and not isinstance(value, type)


def is_defense(value: Any) -> bool:
    return hasattr(type(value), "fit_on")


def is_search(value: Any) -> bool:
    return isinstance(value, BaseSearchCV)


def booster_of(part: Any) -> str | None:
    """The library of an XGBoost, LightGBM or CatBoost estimator, or of a subclass of one. Else None."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(part).__mro__)
    return next((name for name in libraries if name in _BOOSTERS and hasattr(part, "fit")), None)


def final_step(model: Any) -> Any:
    """The classifier at the end of a Pipeline, or the model itself."""
    return final_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def ends_in_regressor(model: Any) -> bool:
    return hasattr(final_step(model), "__sklearn_tags__") and is_regressor(final_step(model))


def has_transformers(model: Any) -> bool:
    return any(isinstance(part, Pipeline) and len(part.steps) > 1 for part in parts(model))


def transformed(pipeline: Any, X: Any) -> Any:
    """Rows through a fitted Pipeline's steps but the last. Samplers act on training rows only."""
    for _, step in pipeline.steps[:-1]:
        if hasattr(step, "transform") and not hasattr(step, "fit_resample"):
            X = step.transform(X)
    return X


def copy_of(value: Any) -> Any:
    """scikit-learn's `clone`, also for native boosters and for CatBoost, which fails it on any list."""
    if native_library(value):
        return as_classifier(value)
    if hasattr(value, COLUMNS) or any(booster_of(part) == "catboost" for part in parts(value)):
        return rebuilt(value, copy_of)
    return clone(value, safe=False)


def rebuilt(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A new estimator or container, holding what `convert` makes of each thing that this one holds."""
    if isinstance(value, dict):
        return {name: convert(inner) for name, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    if not is_estimator(value) or isinstance(value, FrozenEstimator):
        return clone(value, safe=False)
    twin = type(value)(**rebuilt(settings(value), convert))
    for name in vars(value).keys() & _KEPT_BY_CLONE:
        setattr(twin, name, deepcopy(getattr(value, name)))
    return twin
