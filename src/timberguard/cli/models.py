"""The model that --model and --param describe, and the arguments that --fit gives it."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from timberguard.cli.options import ModelOptions
from timberguard.errors import InputError, first_line, import_extra, unknown

NAMED_MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "tree": ("timberguard.trees.forest", "TreeClassifier", {}),
    "forest": ("timberguard.trees.forest", "ForestClassifier", {}),
    "sklearn-tree": ("sklearn.tree", "DecisionTreeClassifier", {}),
    "sklearn-forest": ("sklearn.ensemble", "RandomForestClassifier", {}),
    "extra-trees": ("sklearn.ensemble", "ExtraTreesClassifier", {}),
    "hist-gb": ("sklearn.ensemble", "HistGradientBoostingClassifier", {}),
    "xgboost": ("xgboost", "XGBClassifier", {"enable_categorical": True}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"verbose": -1, "n_jobs": 0}),  # 0 heeds the limit on threads
    "catboost": ("catboost", "CatBoostClassifier", {}),
}
_EXTRAS = {"xgboost", "lightgbm", "catboost"}
_NATIVE_SUFFIXES = {".txt": "lightgbm", ".json": "xgboost", ".ubj": "xgboost"}
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib"}
# skops doubts fitted trees, since predicting with a forged one reads stray memory. Cloning discards them.
_HARMLESS_TYPES = {
    "sklearn.tree._tree.Tree",
    "timberguard.encoding.columns.Category",
    "timberguard.encoding.columns.Quantity",
    "timberguard.encoding.features.FeatureEncoder",
    "timberguard.engine.growth.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "timberguard.trees.forest.ForestClassifier",
    "timberguard.trees.forest.TreeClassifier",
    "xgboost.sklearn.XGBClassifier",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
}
_LIGHTGBM_SETTINGS = {"early_stopping_round", "early_stopping_rounds", "is_unbalance", "scale_pos_weight"}
_IMPORT_PATH = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def load_model(options: ModelOptions, seed: int) -> Any:
    """The user's model with its settings. The seeds that it leaves open follow from `seed`."""
    from timberguard.models.fitting import unfitted
    from timberguard.models.native import as_classifier
    from timberguard.models.parts import can_predict, ends_in_regressor, is_estimator
    from timberguard.models.seeds import seeded

    model = as_classifier(_find(options), is_described=bool(options.param))
    if not (hasattr(model, "fit") and can_predict(model) and is_estimator(model)) or ends_in_regressor(model):
        raise InputError(f"{options.name} gives a {type(model).__name__}, not a scikit-learn classifier.")
    # CatBoost takes no setting once it is fitted, and the user's module may use its model again.
    model = unfitted(model)
    for name, value in (_parse_setting("--param", text) for text in options.param or []):
        _set(model, name, value)
    return seeded(model, seed, keep_fixed=True)


def fit_arguments(texts: Sequence[str] | None) -> dict[str, Any]:
    """The arguments for the model's `fit`. A text is NAME=VALUE, or package.module:name of a dict."""
    arguments: dict[str, Any] = {}
    for text in texts or []:
        if not _IMPORT_PATH.fullmatch(text.strip()):
            arguments.update([_parse_setting("--fit", text)])
        elif isinstance(found := _from_factory(text.strip()), dict):
            arguments.update(found)
        else:
            raise InputError(f"--fit {text} gives a {type(found).__name__}, not a dict of arguments.")
    return arguments


def import_object(name: str) -> Any:
    """What `package.module:name` stands for. The working folder is searched too."""
    # Last on the path, so that a file in the working folder cannot stand in for an installed package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with _loading(name):
        return resolve_name(name)


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The user's own file or code can fail in any way.
        raise InputError(f"Cannot load {what}: {type(error).__name__}: {first_line(error)}") from error


def _set(model: Any, name: str, value: Any) -> None:
    from timberguard.models.parts import booster_of

    known = model.get_params()
    owner, _, setting = name.rpartition("__")
    part = known.get(owner) if owner else model
    # CatBoost lists only the settings that it was given, and LightGBM only the usual ones.
    names = set(known)
    if booster_of(part) == "catboost":
        names |= {name.removesuffix(setting) + each for each in signature(type(part)).parameters}
    elif booster_of(part) == "lightgbm" and setting in _LIGHTGBM_SETTINGS:
        names.add(name)
    if name not in names:
        raise unknown("parameter", name, sorted(names))
    model.set_params(**{name: value})


def _find(options: ModelOptions) -> Any:
    name, path = options.name, Path(options.name)
    if name in NAMED_MODELS:
        module, estimator, settings = NAMED_MODELS[name]
        library = import_extra(module, name) if name in _EXTRAS else import_module(module)
        return getattr(library, estimator)(**settings)
    with _loading(f"the model {name}"):
        if path.suffix == ".skops":
            return _from_skops(path, options.trust or [])
        if _PICKLE_SUFFIXES.intersection(path.suffixes):
            return _from_pickle(path, options.allow_pickle)
        if extra := _NATIVE_SUFFIXES.get(path.suffix):
            return import_extra(extra, extra).Booster(model_file=name)
        if ":" in name:
            return _from_factory(name)
    files = [f"FILE{suffix}" for suffix in (".skops", ".pkl", *_NATIVE_SUFFIXES)]
    raise unknown("model", name, [*NAMED_MODELS, *files, "package.module:factory"])


def _from_skops(path: Path, trusted: list[str]) -> Any:
    import skops.io
    from sklearn.frozen import FrozenEstimator

    from timberguard.models.adapting import drop_caches
    from timberguard.models.parts import copy_of, parts

    found = skops.io.get_untrusted_types(file=path)
    if others := sorted(set(found) - _HARMLESS_TYPES - set(trusted)):
        flags = " ".join(f"--trust {name}" for name in others)
        raise InputError(f"{path} holds types that could run code. If you trust them, add: {flags}")
    model = copy_of(skops.io.load(path, trusted=found))
    drop_caches(model)
    if set(found) - set(trusted) and any(isinstance(part, FrozenEstimator) for part in parts(model)):
        raise InputError(
            f"{path} holds a frozen model. If you trust it, add --trust {' --trust '.join(found)}"
        )
    return model


def _from_pickle(path: Path, allowed: bool) -> Any:
    import joblib

    if not allowed:
        raise InputError(f"{path} is a pickle, which can run any code. If you trust it, add --allow-pickle.")
    return joblib.load(path)


def _from_factory(name: str) -> Any:
    found = import_object(name)
    with _loading(name):
        return found() if callable(found) else found


def _parse_setting(option: str, text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"{option} needs NAME=VALUE, not {text!r}.")
    try:
        return name, _WORDS[value.lower()] if value.lower() in _WORDS else ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return name, value
