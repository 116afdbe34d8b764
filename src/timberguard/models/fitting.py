"""Fit a copy of any scikit-learn style classifier on any table and any labels."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, LabelCoding
from timberguard.errors import InputError

# Half of what NumPy takes: LightGBM's seed is a signed 32-bit integer.
SEED_LIMIT = 2**31 - 1
_TRIAL_ROWS_PER_CLASS = 100


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A fitted model that takes the user's table and answers in the user's labels."""

    estimator: Any
    """The fitted clone, or None if the training rows held one class."""
    classes_: NDArray[Any]
    encoder: Any = None
    """What turns the table into the estimator's input, or None if it takes the table as it is."""
    coded: bool = False
    """Whether the estimator was given positions in `classes_` instead of labels."""

    def predict(self, X: Any, *, prepared: bool = False) -> NDArray[Any]:
        if self.estimator is None:
            return self.classes_.repeat(np.shape(X)[0])
        predicted = np.ravel(self.estimator.predict(X if prepared else self.prepare(X)))
        return self.classes_[predicted.astype(np.intp)] if self.coded else predicted

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column per class in `classes_`. A model without probabilities gives its prediction 1."""
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(self.prepare(X))
        return (self.predict(X)[:, None] == self.classes_).astype(np.float64)

    def prepare(self, X: Any) -> Any:
        """The table in the form that `estimator` was fitted on."""
        return X if self.encoder is None else self.encoder.transform(X)


def fit_model(
    model: Any,
    data: Dataset,
    *,
    seed: int | None = None,
    encoder: FeatureEncoder | None = None,
    validation: Dataset | None = None,
) -> FittedModel:
    """Fit a clone of `model`, on the raw table if it takes that and on an encoding if not.

    `seed` replaces every `random_state` in the model. `encoder` is one from `shared_encoder`.
    Raises InputError if no form of the table fits.
    """
    X, sample_weight, labels = data.X, data.weights, LabelCoding(data.labels.decode(data.codes))
    classes = labels.classes
    if len(classes) == 1:
        return FittedModel(None, classes)

    template = _clone(model)
    params = template.get_params()
    coded = _needs_codes(template, params, classes)
    template.set_params(**_seed_params(params, seed), **_class_weight_params(params, classes, coded))
    template.set_params(**_thread_params(template, params))
    if hasattr(template, "fit_on"):
        return FittedModel(template.fit_on(data, validation), classes)
    targets = labels.codes if coded else classes[labels.codes]
    weights = {} if sample_weight is None else {_weight_keyword(template): np.asarray(sample_weight)}
    arguments = {**weights, **data.fit_params}
    if hasattr(final_step(template), "fit_on"):
        prefix = _weight_keyword(template).removesuffix("sample_weight")
        arguments |= {prefix + role: getattr(data, role) for role in ("groups", "times", "reporters")}

    failures: list[Exception] = []
    for form in _encoders(template, params, X) if encoder is None else [encoder]:
        features = X
        if form is not None:
            features = form.fit_transform(X) if encoder is None else form.transform(X)
        estimator = clone(template) if failures else template
        try:
            with config_context(enable_metadata_routing=False):
                estimator.fit(features, targets, **arguments)
        except MemoryError:
            raise
        except Exception as failure:  # Each library refuses a table with an error type of its own.
            failures.append(failure)
        else:
            return FittedModel(estimator, classes, form, coded)
    # A model made of others is built for the raw table. Any other fails on it for a reason that we mend.
    cause = failures[0] if _is_composite(params) else failures[-1]
    raise InputError(f"{type(model).__name__} cannot be fitted: {_first_line(cause)}") from cause


def shared_encoder(model: Any, X: Any) -> FeatureEncoder | None:
    """The encoder for fits of `model` on many parts of X, if it is sure to need one. No label is read."""
    rawest = next(_encoders(model, _clone(model).get_params(), X))
    return rawest.fit(X) if isinstance(rawest, FeatureEncoder) else None


def check_model(model: Any, data: Dataset) -> None:
    """Refuse a model that cannot be cloned, fitted or asked to predict, by a trial on a few rows."""
    _clone(model)
    if hasattr(model, "__sklearn_tags__") and is_regressor(model):
        raise InputError(f"{type(model).__name__} is a regressor. A classifier is needed.")
    codes = pd.Series(data.codes)
    few = np.flatnonzero(codes.groupby(codes).cumcount() < _TRIAL_ROWS_PER_CLASS)
    try:
        _try_model(model, data.take(few))
    except InputError:
        if len(few) == len(codes):
            raise
        # Some models need more rows than the trial gave them. A broken one fails again at once.
        _try_model(model, data)


def resolve_seed(random_state: Any) -> int:
    """An integer seed: the one given, one drawn from a NumPy generator, or a fresh one for None."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int(np.random.default_rng(random_state).integers(SEED_LIMIT))
    raise InputError(f"A seed is None or a whole number from 0 to {2**32 - 1}, not {random_state!r}.")


def own_seed(model: Any) -> int | None:
    """The model's seed, if every `random_state` in it is fixed."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    seeds = [params[name] for name in _seed_params(params, 0)]
    return int(seeds[-1]) if seeds and all(isinstance(seed, Integral) for seed in seeds) else None


def seed_following(model: Any, random_state: Any) -> int:
    """`random_state` as an integer. For None: the model's seed, that of its last fit, or else a fresh one."""
    last = final_step(model)
    choices = random_state, own_seed(model), getattr(last, "seed_", None), getattr(last, "random_state", None)
    # Drawing from a generator would change it, and it may be the caller's.
    return resolve_seed(deepcopy(next((choice for choice in choices if choice is not None), None)))


def final_step(model: Any) -> Any:
    """The classifier at the end of a Pipeline, or the model itself."""
    return final_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


class _TextAsCategories:
    """Turns a frame's text columns into pandas categories, which the boosters split on natively."""

    def fit_transform(self, X: pd.DataFrame) -> pd.DataFrame:
        text = X.select_dtypes(["object", "string", "category"])
        self.categories = {name: text[name].astype("category").cat.categories for name in text}
        return self.transform(X)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.copy(deep=False)
        for name, categories in self.categories.items():
            X[name] = X[name].astype("category").cat.set_categories(categories)
        return X


def _encoders(model: Any, params: dict[str, Any], X: Any) -> Iterator[Any]:
    """The forms of the table to offer the model, the rawest first."""
    takes_missing = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
    # What these take is known. They may fit raw rows, and then refuse a later one with a gap or a word.
    is_known = type(model).__module__.startswith("sklearn.") and not _is_composite(params)
    if not is_known or (takes_missing and not _has_text(X)):
        yield None
    takes_categories = not is_known or params.get("categorical_features") is not None
    if takes_categories and isinstance(X, pd.DataFrame) and X.columns.is_unique and _has_text(X):
        yield _TextAsCategories()
    if takes_missing or not is_known:
        yield FeatureEncoder()
    if not takes_missing:
        yield FeatureEncoder(impute=True)


def _has_text(X: Any) -> bool:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [getattr(X, "dtype", np.dtype(object))]
    of_values = (each.categories.dtype if isinstance(each, pd.CategoricalDtype) else each for each in dtypes)
    return any(dtype.kind in "OU" for dtype in of_values)


def _is_composite(params: dict[str, Any]) -> bool:
    return any("__" in name for name in params)


def _clone(model: Any) -> Any:
    name = type(model).__name__
    if isinstance(model, type):
        raise InputError(f"The model is a class. Pass an instance: {model.__name__}().")
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"{name} is not a classifier: it needs the methods fit and predict.")
    try:
        return clone(model)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{name} cannot be cloned: {_first_line(error)}") from error


def _needs_codes(model: Any, params: dict[str, Any], classes: NDArray[Any]) -> bool:
    """XGBoost takes only 0, 1, 2...; scikit-learn takes text and whole numbers; a defense takes any label."""
    if type(final_step(model)).__module__.startswith("timberguard.defenses."):
        return False
    parts = [model, *params.values()]
    if any(base.__module__.startswith("xgboost.") for part in parts for base in type(part).__mro__):
        return True
    if classes.dtype.kind == "f":
        return bool((classes % 1).any())
    return classes.dtype.kind not in "iub" and not all(isinstance(label, str) for label in classes)


def _seed_params(params: dict[str, Any], seed: int | None) -> dict[str, int]:
    if seed is None:
        return {}
    return {name: int(seed) for name in params if name.rpartition("__")[2] == "random_state"}


def _thread_params(model: Any, params: dict[str, Any]) -> dict[str, int]:
    """LightGBM's n_jobs=None takes every core, even in a worker. With 0 it heeds OpenMP's limit."""
    parts = {"": model} | {f"{name}__": part for name, part in params.items()}
    return {
        f"{prefix}n_jobs": 0
        for prefix, part in parts.items()
        if type(part).__module__.startswith("lightgbm.") and params.get(f"{prefix}n_jobs", 0) is None
    }


def _class_weight_params(params: dict[str, Any], classes: NDArray[Any], coded: bool) -> dict[str, Any]:
    """Class weights for the classes that these rows hold, under the names that the model will see."""
    seen_as = dict(zip(classes.tolist(), range(len(classes)) if coded else classes.tolist(), strict=True))
    return {
        name: {new: weights.get(label, 1.0) for label, new in seen_as.items()}
        for name, weights in params.items()
        if name.rpartition("__")[2] == "class_weight"
        and isinstance(weights, dict)
        and weights.keys() & seen_as.keys()
    }


def _weight_keyword(model: Any) -> str:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    parameters = signature(model.fit).parameters.values()
    if not any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise InputError(f"{type(model).__name__} does not take sample weights.")
    return "sample_weight"


def _try_model(model: Any, data: Dataset) -> None:
    with warnings.catch_warnings(action="ignore"):
        fitted = fit_model(model, data, seed=0)
        try:
            predicted = fitted.predict(data.X)
        except Exception as error:
            raise InputError(f"{type(model).__name__} cannot predict: {_first_line(error)}") from error
    if not pd.Index(predicted).isin(fitted.classes_).all():
        raise InputError(f"{type(model).__name__} is not a classifier: it predicts values that are no label.")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
