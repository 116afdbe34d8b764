"""Boosters from `lightgbm.train` and `xgboost.train`, which have no `fit`."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.errors import InputError

COLUMNS = "_booster_columns"
"""The attribute in which a booster's classifier keeps the names of the booster's columns."""

_NUMBERS = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?|\[[-+.,eE\d ]*\]")
_OBJECTIVES = {
    "lightgbm": ("binary", "cross_entropy", "multiclass", "multiclassova"),
    "xgboost": ("binary:logistic", "binary:hinge", "reg:logistic", "multi:softmax", "multi:softprob"),
}
# LightGBM's main names, and LGBMClassifier's for them. Of two aliases, one would be silently ignored.
_LIGHTGBM_NAMES = {
    "bagging_fraction": "subsample",
    "bagging_freq": "subsample_freq",
    "bin_construct_sample_cnt": "subsample_for_bin",
    "boosting": "boosting_type",
    "categorical_feature": "categorical_column",
    "feature_fraction": "colsample_bytree",
    "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda",
    "min_data_in_leaf": "min_child_samples",
    "min_gain_to_split": "min_split_gain",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "num_iterations": "n_estimators",
    "num_threads": "n_jobs",
    "seed": "random_state",
}
# A refit has no evaluation set of the user's, and runs on this machine alone.
_LIGHTGBM_LEFT_OUT = {"early_stopping_round", "machines", "machine_list_filename", "num_machines"}
_XGBOOST_GROUPS = ("dart_train_param", "tree_train_param", "reg_loss_param", "softmax_multiclass_param")
_XGBOOST_OTHERS = ("booster", "device", "multi_strategy", "num_parallel_tree", "random_state", "tree_method")
_XGBOOST_ALIASES = {"alpha", "eta", "lambda", "min_split_loss"}


def native_library(model: Any) -> str | None:
    """The library of a native booster, else None."""
    found = (kind.__module__.partition(".")[0] for kind in type(model).__mro__ if kind.__name__ == "Booster")
    return next((library for library in found if library in _OBJECTIVES), None)


def as_classifier(model: Any, *, is_described: bool = False) -> Any:
    """A native booster as its library's unfitted classifier, with its parameters and its number of rounds.

    Any other model is returned as it is. `is_described` says that the caller will set the parameters.
    """
    library = native_library(model)
    if library is None:
        return model
    trained = TrainedBooster(model)
    if not (is_described or _has_parameters(trained)):
        raise InputError(
            "The booster was loaded from a file that holds no training parameters, so it cannot be refitted. "
            "Give them with --param, or give an XGBClassifier or LGBMClassifier that has them."
        )
    classifier = _lightgbm_classifier(trained) if library == "lightgbm" else _xgboost_classifier(trained)
    setattr(classifier, COLUMNS, trained.columns)
    return classifier


def as_the_booster_had_them(classifier: Any, data: Dataset) -> Dataset:
    """The rows for a booster's classifier, whose parameters name columns by position."""
    if not hasattr(classifier, COLUMNS):
        return data
    data = replace(data, X=_in_columns(data.X, getattr(classifier, COLUMNS)))
    if (categories := getattr(classifier, "categorical_column", None)) is None:
        return data
    # LightGBM would otherwise go by the frame's types alone.
    return replace(data, fit_params={"categorical_feature": categories, **data.fit_params})


class TrainedBooster:
    """A native booster that answers as a fitted classifier does. Its classes are 0, 1, 2..."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self.library = str(native_library(booster))
        if self.library == "lightgbm":
            self.stored = booster.dump_model(num_iteration=1)
            self.objective = self.stored.get("objective", "custom").split()[0]
            self.columns = booster.feature_name()
        else:
            self.stored = _xgboost_settings(booster)
            self.objective = self.stored["objective"]
            self.columns = booster.feature_names or [f"f{n}" for n in range(booster.num_features())]
        if self.objective not in _OBJECTIVES[self.library]:
            raise InputError(
                f"The booster's objective is {self.objective}. A classifier is needed, with one of "
                f"{', '.join(_OBJECTIVES[self.library])}. A booster does not store a custom objective: "
                "give that to an LGBMClassifier or XGBClassifier."
            )
        if self.stored.get("num_target", 1) > 1:
            raise InputError("The booster predicts several labels for each row. One is needed.")
        self.classes_ = np.arange(max(2, self.stored["num_class"]))

    def predict(self, X: Any) -> NDArray[np.intp]:
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> NDArray[np.floating]:
        if self.objective == "multi:softmax":  # It answers with the class alone.
            odds = np.exp(self._answer(X, output_margin=True).astype(np.float64))
            return odds / odds.sum(axis=1, keepdims=True)
        probabilities = self._answer(X)
        return (
            np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities
        )

    def apply(self, X: Any) -> NDArray[Any]:
        return self._answer(X, pred_leaf=True)

    def _answer(self, X: Any, **options: bool) -> NDArray[Any]:
        X = _in_columns(X, self.columns)
        if isinstance(X, pd.DataFrame):
            X = X.astype(dict.fromkeys(X.select_dtypes(["object", "string"]), "category"))
        if self.library == "lightgbm":
            return self.booster.predict(X, **options)
        from xgboost import DMatrix

        rows = DMatrix(X, enable_categorical=True, feature_types=self.booster.feature_types)
        return self.booster.predict(rows, validate_features=False, **options)


def _in_columns(X: Any, names: list[str]) -> Any:
    """The booster's columns in its order: by name if the table has any of them, else by position."""
    # LightGBM writes a space in a name as an underscore.
    own = {str(name).replace(" ", "_"): name for name in getattr(X, "columns", ())}
    own |= {str(name): name for name in getattr(X, "columns", ())}
    absent = [name for name in names if name not in own]
    if not absent:
        return X[[own[name] for name in names]]
    is_made_up = names in ([f"{stem}{n}" for n in range(len(names))] for stem in ("f", "Column_"))
    if len(absent) < len(names) and not is_made_up:
        raise InputError(f"The booster was trained with the column {absent[0]!r}, which is no feature here.")
    if X.shape[1:] != (len(names),):
        raise InputError(f"The booster was trained on {len(names)} columns, but X has the shape {X.shape}.")
    return X


def _has_parameters(trained: TrainedBooster) -> bool:
    """Loading an XGBoost file fills in defaults. Those are the user's only if `train` left its metric."""
    booster, stored = trained.booster, trained.stored
    if trained.library == "lightgbm":
        return bool(booster.params)
    if stored["metrics"] or stored["disable_default_eval_metric"]:
        return True
    from xgboost import Booster

    defaults = _xgboost_settings(Booster(model_file=booster.save_raw())) | {"device": stored["device"]}
    return _xgboost_parameters(stored) != _xgboost_parameters(defaults)


def _lightgbm_classifier(trained: TrainedBooster) -> Any:
    from lightgbm import LGBMClassifier
    from lightgbm.basic import _ConfigAliases

    booster = trained.booster
    given: dict[str, Any] = {"categorical_column": []}
    for main, aliases in _ConfigAliases._get_all_param_aliases().items():
        values = [booster.params[name] for name in aliases if booster.params.get(name) is not None]
        if values and main not in _LIGHTGBM_LEFT_OUT:
            given[_LIGHTGBM_NAMES.get(main, main)] = values[0]
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    given |= {"objective": trained.objective, "n_estimators": rounds, "verbosity": -1}
    return LGBMClassifier(**given)


def _xgboost_classifier(trained: TrainedBooster) -> Any:
    from xgboost import XGBClassifier

    booster, stored = trained.booster, trained.stored
    if stored["booster"] == "gblinear":
        raise InputError("A linear booster does not keep its training parameters. Give an XGBClassifier.")
    given = _xgboost_parameters(stored)
    if not stored["boost_from_average"]:  # Otherwise it was estimated from the labels.
        given["base_score"] = stored["base_score"]
    if stored["specified_updater"]:
        given["updater"] = stored["updater"]
    if "c" in (booster.feature_types or ()):
        given |= {"enable_categorical": True, "feature_types": booster.feature_types}
    rounds, threads = booster.num_boosted_rounds(), stored["nthread"] or None
    return XGBClassifier(**given, objective=trained.objective, n_estimators=rounds, n_jobs=threads)


def _xgboost_parameters(stored: dict[str, Any]) -> dict[str, Any]:
    names = {*_XGBOOST_OTHERS, *(name for group in _XGBOOST_GROUPS for name in stored.get(group, ()))}
    return {name: stored[name] for name in sorted(names - _XGBOOST_ALIASES) if stored.get(name, "") != ""}


def _xgboost_settings(booster: Any) -> dict[str, Any]:
    """Every entry of XGBoost's nested configuration by its own name, with numbers as numbers."""
    found: dict[str, Any] = {"specified_updater": False}

    def collect(group: dict[str, Any]) -> dict[str, Any]:
        for name, value in group.items():
            if name in ("objective", "updater") and not isinstance(value, str):
                continue  # A group that has the name of a setting.
            is_number = name != "interaction_constraints" and _NUMBERS.fullmatch(str(value))
            found[name] = json.loads(value) if is_number and isinstance(value, str) else value
        return group

    json.loads(booster.save_config(), object_hook=collect)
    return found
