"""The settings that a refit changes in its copy of a model.

The copy must fit the classes that its rows hold, start afresh, write no file and keep to its cores.
"""

from collections.abc import Mapping
from typing import Any

from joblib import cpu_count
from numpy.typing import NDArray
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier

from timberguard.models.parts import (
    GRIDS,
    booster_of,
    final_step,
    grid_values,
    is_defense,
    is_estimator,
    parts,
    settings,
    unprefixed,
)

# What these hold sees codes of their making, and its class weights are keyed by those.
_RECODERS = (
    BaggingClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    StackingClassifier,
    VotingClassifier,
)
_CATBOOST_VERBOSITY = {"verbose", "silent", "logging_level", "verbose_eval"}


def needs_codes(model: Any, classes: NDArray[Any]) -> bool:
    """XGBoost takes only 0, 1, 2...; scikit-learn takes text and whole numbers; a defense takes any label."""
    if is_defense(final_step(model)):
        return False
    boosters = {booster_of(part) for part in _seeing_the_labels(model)}
    if "xgboost" in boosters or ("catboost" in boosters and classes.dtype.kind == "b"):
        return True
    if classes.dtype.kind == "f":
        return bool((classes % 1).any())
    return classes.dtype.kind not in "iub" and not all(isinstance(label, str) for label in classes)


def adapt(model: Any, classes: NDArray[Any], coded: bool, fit_params: Mapping[str, Any]) -> None:
    """Changes the model, so give it a copy. `coded` says that it will see codes in place of the classes."""
    _rename_class_weights(model, classes, coded)
    if len(classes) == 2:
        for part in parts(model, opaque=is_defense):
            _allow_two_classes(part)
    drop_caches(model)
    for part in parts(model):
        if booster_of(part) == "xgboost":
            _restart_callbacks(part, model)
        elif booster_of(part) == "catboost":
            _adapt_catboost(part, unprefixed(fit_params), is_wrapped=part is not final_step(model))
        elif booster_of(part) == "lightgbm" and settings(part).get("n_jobs", 0) is None:
            part.set_params(n_jobs=0)  # None takes every core, even in a worker. 0 heeds OpenMP's limit.


def drop_caches(model: Any) -> None:
    """A Pipeline's `memory` is a folder of pickles, which may be stale or planted. A grid can set it too."""
    for part in filter(is_estimator, parts(model)):
        given = settings(part)
        if given.get("memory") is not None and type(part).__module__.startswith(("sklearn.", "imblearn.")):
            part.set_params(memory=None)
        for name in given.keys() & GRIDS:
            part.set_params(**{name: _without_caches(given[name])})


def _without_caches(grid: Any) -> Any:
    if not isinstance(grid, Mapping):
        return [_without_caches(each) for each in grid]
    return {name: [None] if name.rpartition("__")[2] == "memory" else values for name, values in grid.items()}


def _rename_class_weights(model: Any, classes: NDArray[Any], coded: bool) -> None:
    """Keep class weights to the classes that the rows hold, under the names that the model will see."""
    seen_as = dict(zip(classes.tolist(), range(len(classes)) if coded else classes.tolist(), strict=True))
    for part in _seeing_the_labels(model):
        for name, weights in settings(part).items():
            is_by_class = name in ("class_weight", "class_weights") and isinstance(weights, dict)
            if is_by_class and weights.keys() & seen_as.keys() and (coded or weights.keys() - seen_as.keys()):
                part.set_params(**{name: {new: weights.get(label, 1.0) for label, new in seen_as.items()}})


def _seeing_the_labels(model: Any) -> list[Any]:
    return parts(model, opaque=lambda part: isinstance(part, _RECODERS) or is_defense(part))


def _allow_two_classes(part: Any) -> None:
    """A booster that is set up for several classes must also fit rows that hold only two of them."""
    if not str(settings(part).get("objective")).startswith("multi"):
        return
    if booster_of(part) == "lightgbm":
        part.set_params(num_class=2)
    elif booster_of(part) == "xgboost" and settings(part).get("num_class"):
        # With "multi:softprob", which grows the same trees, it would predict two labels for each row.
        part.set_params(objective="multi:softmax", num_class=2)
    elif booster_of(part) == "xgboost":  # A fit on more classes has overwritten the objective.
        part.set_params(objective="binary:logistic")


def _adapt_catboost(booster: Any, fit_params: dict[str, Any], is_wrapped: bool) -> None:
    given = settings(booster) | fit_params
    booster.set_params(allow_writing_files=False, save_snapshot=False)
    if is_wrapped:  # Wrappers fail to clone it with a list.
        for name in settings(booster).keys() & {"cat_features", "text_features"}:
            booster.set_params(**{name: tuple(settings(booster)[name])})
    if "thread_count" not in given:
        booster.set_params(thread_count=cpu_count())
    if not given.keys() & _CATBOOST_VERBOSITY:
        booster.set_params(silent=True)


def _restart_callbacks(booster: Any, model: Any) -> None:
    """XGBoost keeps its callbacks among its settings, and they remember the fit that they last served."""
    from xgboost.callback import EarlyStopping, TrainingCheckPoint

    if booster.callbacks:
        booster.set_params(callbacks=list(booster.callbacks))
    for name, callbacks in [("callbacks", booster.callbacks), *grid_values(model)]:
        if name == "callbacks" and isinstance(callbacks, list):
            callbacks[:] = [each for each in callbacks if not isinstance(each, TrainingCheckPoint)]
            for each in callbacks:
                if isinstance(each, EarlyStopping):
                    each.stopping_history = {}  # Without a history, it resets the rest.
