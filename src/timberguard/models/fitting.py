"""Fit a copy of any scikit-learn style classifier as its owner would, on any table and any labels."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.frozen import FrozenEstimator

from timberguard.data import Dataset
from timberguard.encoding import FeatureEncoder, take_rows
from timberguard.errors import InputError, first_line
from timberguard.models.adapting import adapt, needs_codes
from timberguard.models.arguments import fit_arguments, innermost_classifier, request_unclaimed, uses_routing
from timberguard.models.fitted import FittedModel
from timberguard.models.forms import NamedGaps, catboosts_on_the_table, forms
from timberguard.models.native import as_classifier, as_the_booster_had_them
from timberguard.models.parts import (
    booster_of,
    can_predict,
    copy_of,
    ends_in_regressor,
    final_step,
    has_transformers,
    is_defense,
    is_estimator,
    parts,
    rebuilt,
    settings,
    unprefixed,
)
from timberguard.models.seeds import own_seed, set_seeds
from timberguard.models.stopping import (
    EvaluationSet,
    fit_stopping,
    pairs_as_arguments,
    pop_evaluation_pairs,
    reachable_booster,
    stops_early,
    with_evaluation_rows,
)

_TRIAL_ROWS_PER_CLASS = 100
_LIBRARIES = ("sklearn.", "imblearn.", "xgboost.", "lightgbm.", "catboost.", "timberguard.")


def fit_model(
    model: Any,
    data: Dataset,
    *,
    seed: int | None = None,
    encoder: FeatureEncoder | None = None,
    validation: Dataset | None = None,
) -> FittedModel:
    """Fit a copy of `model`, on the raw table if it takes that and on an encoding if not.

    `seed` replaces the model's seeds, as `seeded` does. `encoder` is one from `shared_encoder`. A model that
    stops early does so on `validation`, or else on a share of `data`. Raises InputError if no form fits.
    """
    template = unfitted(model)
    blank = FittedModel(None, data.classes, absent=tuple(np.flatnonzero(data.counts == 0).tolist()))
    if len(blank.present) == 1:
        return blank
    if seed is not None:
        set_seeds(template, seed)
    if is_defense(template):
        return replace(blank, estimator=template.fit_on(data, validation))

    blank = replace(blank, coded=needs_codes(template, blank.classes_))
    adapt(template, blank.classes_, blank.coded, data.fit_params)
    data = as_the_booster_had_them(template, data)
    held = None
    stops = partial(stops_early, model=template, fit_params=data.fit_params)
    if stops(booster := reachable_booster(template)):
        data, held = with_evaluation_rows(data, validation, own_seed(booster) or 0)
    elif any(map(stops, parts(template, opaque=is_defense))):
        template = _stopping_alone(template, stops)

    failures: list[Exception] = []
    for form in forms(template, data.X) if encoder is None else [encoder]:
        try:
            features = form.fit_transform(data.X) if encoder is None else form.transform(data.X)
            fitted = replace(blank, estimator=copy_of(template), encoder=form)
            _fit(fitted, features, data, held)
        except MemoryError:
            raise
        except Exception as failure:  # Each library refuses a table with an error type of its own.
            failures.append(failure)
        else:
            return fitted
    # A model made of others is built for the raw table. Any other fails on it for a reason that we mend.
    cause = failures[0] if len(parts(template)) > 1 else failures[-1]
    raise InputError(f"{type(model).__name__} cannot be fitted: {first_line(cause)}") from cause


def shared_encoder(model: Any, X: Any) -> FeatureEncoder | None:
    """The encoder for fits of `model` on many parts of X, if it is sure to need one. No label is read."""
    rawest = next(forms(unfitted(model), X))
    return rawest.fit(X) if isinstance(rawest, FeatureEncoder) else None


def check_model(model: Any, data: Dataset) -> None:
    """Refuse a model that cannot be copied, fitted or asked to predict, by a trial on a few rows."""
    model = unfitted(model)
    if ends_in_regressor(model):
        raise InputError(f"{type(final_step(model)).__name__} is a regressor. A classifier is needed.")
    codes = pd.Series(data.codes)
    few = np.flatnonzero(codes.groupby(codes).cumcount() < _TRIAL_ROWS_PER_CLASS)
    try:
        _try_model(model, data.take(few))
    except InputError:
        if len(few) == len(codes):
            raise
        # Some models need more rows than the trial gave them. A broken one fails again at once.
        _try_model(model, data)


def _fit(fitted: FittedModel, features: Any, data: Dataset, held: Dataset | None) -> None:
    estimator = fitted.estimator
    routes = uses_routing(estimator, data)
    arguments = fit_arguments(estimator, data, routes)
    if isinstance(fitted.encoder, NamedGaps) and fitted.encoder.text:
        # CatBoost must be told which columns hold categories.
        for part in catboosts_on_the_table(estimator):
            if not (settings(part) | unprefixed(arguments)).keys() & {"cat_features", "text_features"}:
                part.set_params(
                    cat_features=tuple(features.columns.get_indexer(fitted.encoder.text).tolist())
                )
    targets = _targets(fitted, data.labels.decode(data.codes))
    prefix, last = innermost_classifier(estimator)
    prefix = "" if routes else prefix
    if booster_of(last) and (pairs := pop_evaluation_pairs(last, arguments, prefix)):
        pairs = [_like_the_training_rows(fitted, pair) for pair in pairs]
        arguments |= {prefix + name: each for name, each in pairs_as_arguments(last, pairs, targets).items()}
    if arguments.get("X_val") is not None:  # scikit-learn's histogram boosting
        pair = arguments["X_val"], arguments["y_val"]
        arguments["X_val"], arguments["y_val"] = _like_the_training_rows(fitted, pair)
    with config_context(enable_metadata_routing=routes):
        if routes:
            request_unclaimed(estimator, list(arguments))
        if held is None:
            estimator.fit(features, targets, **arguments)
            return
        per_row = unprefixed(held.fit_params) | {"sample_weight": held.weights}
        held_targets = _targets(fitted, held.labels.decode(held.codes))
        evaluation = EvaluationSet(fitted.prepare(held.X), held_targets, per_row)
        fit_stopping(estimator, features, targets, arguments, evaluation)


def _targets(fitted: FittedModel, labels: Any) -> np.ndarray:
    return np.searchsorted(fitted.classes_, np.asarray(labels)) if fitted.coded else np.asarray(labels)


def _like_the_training_rows(fitted: FittedModel, pair: Any) -> Any:
    """An evaluation set of the user's. It has no say on a class that the training rows lack."""
    if not isinstance(pair, tuple | list):  # such as CatBoost's Pool
        return pair
    X, y = pair[0], np.ravel(pair[1])
    if pd.Index(y).isin(fitted.all_classes).all():  # If not, the user has encoded them.
        is_known = pd.Index(y).isin(fitted.classes_)
        X = X if is_known.all() else take_rows(X, is_known)
        y = _targets(fitted, y[is_known])
    # Behind a Pipeline's transformers, it is not in the table's columns.
    return X if has_transformers(fitted.estimator) else fitted.prepare(X), y


class StoppingAlone(ClassifierMixin, BaseEstimator):
    """A booster that cuts its own evaluation set, for wrappers that cannot hand it one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        data = Dataset.of(X, y, sample_weight=sample_weight, fit_params=fit_params)
        self.model_, self.classes_ = fit_model(self.estimator, data), data.classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(X)

    def set_params(self, **params: Any) -> Self:
        """A grid names the booster's settings, and a wrapper names them as `get_params` gives them."""
        self.estimator.set_params(**{name.removeprefix("estimator__"): params[name] for name in params})
        return self

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()


def _stopping_alone(value: Any, stops: Callable[[Any], bool]) -> Any:
    if stops(value):
        return StoppingAlone(value)
    if booster_of(value) or is_defense(value):
        return value
    return rebuilt(value, partial(_stopping_alone, stops=stops))


def unfitted(model: Any) -> Any:
    """An unfitted copy of a classifier that a refit can change."""
    name = type(model).__name__
    model = as_classifier(model)
    if isinstance(model, type):
        raise InputError(f"The model is a class. Pass an instance: {model.__name__}().")
    if not (hasattr(model, "fit") and can_predict(model)):
        raise InputError(f"{name} is not a classifier: it needs the methods fit and predict.")
    if not is_estimator(model):
        raise InputError(f"{name} cannot be cloned: it needs the method get_params.")
    selectors = [part for part in parts(model) if settings(part).get("prefit") is True]
    if not all(isinstance(settings(part).get("estimator"), FrozenEstimator) for part in selectors):
        raise InputError(
            f"A copy of {name} would lose what is prefit. Wrap that in a FrozenEstimator instead."
        )
    # A transformer may well be trained in advance, and may hold a classifier to choose its features.
    for part in parts(model, opaque=lambda part: hasattr(part, "transform") and not can_predict(part)):
        is_frozen = isinstance(part, FrozenEstimator) and is_classifier(part)
        if is_frozen or (isinstance(cv := getattr(part, "cv", None), str) and cv == "prefit"):
            raise InputError(
                f"{name} is or holds a frozen classifier. No label can change that, so it would look immune. "
                "Give the model as it is before training."
            )
    try:
        return copy_of(model)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{name} cannot be cloned: {first_line(error)}") from error


def _try_model(model: Any, data: Dataset) -> None:
    with warnings.catch_warnings(action="ignore"):
        answers = _trial_answers(model, data)
        if all(type(part).__module__.startswith(_LIBRARIES) for part in parts(model)):
            return
        shifted = data.relabelled(np.roll(np.arange(len(data.classes)), 1)[data.codes])
        if np.ptp(answers, axis=0).any() and np.array_equal(answers, _trial_answers(model, shifted)):
            raise InputError(
                f"{type(model).__name__} answers the same whatever labels it is fitted on, as if frozen, "
                "so it would look immune. Its fit must learn from y."
            )


def _trial_answers(model: Any, data: Dataset) -> np.ndarray:
    fitted = fit_model(model, data, seed=0)
    try:
        return np.column_stack([fitted.predict_codes(data.X), fitted.scores(data.X)])
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{type(model).__name__} cannot predict: {first_line(error)}") from error
