"""The model that --model and --param describe."""

import ast
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from timberguard.cli.options import ModelOptions
from timberguard.errors import InputError, import_extra, unknown

NAMED_MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "tree": ("timberguard.models.forest", "TreeClassifier", {}),
    "forest": ("timberguard.models.forest", "ForestClassifier", {}),
    "sklearn-tree": ("sklearn.tree", "DecisionTreeClassifier", {}),
    "sklearn-forest": ("sklearn.ensemble", "RandomForestClassifier", {}),
    "extra-trees": ("sklearn.ensemble", "ExtraTreesClassifier", {}),
    "hist-gb": ("sklearn.ensemble", "HistGradientBoostingClassifier", {}),
    "xgboost": ("xgboost", "XGBClassifier", {"enable_categorical": True}),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"verbose": -1, "n_jobs": 0}),  # 0 heeds the limit on threads
}
_EXTRAS = {"xgboost", "lightgbm"}
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib"}
# skops doubts fitted trees, since predicting with a forged one reads stray memory. Cloning discards them.
_HARMLESS_TYPES = {
    "sklearn.tree._tree.Tree",
    "timberguard.encoding.columns.Category",
    "timberguard.encoding.columns.Quantity",
    "timberguard.encoding.features.FeatureEncoder",
    "timberguard.engine.growth.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "timberguard.models.forest.ForestClassifier",
    "timberguard.models.forest.TreeClassifier",
    "xgboost.sklearn.XGBClassifier",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
}
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def load_model(options: ModelOptions, seed: int) -> Any:
    """The user's model with its settings. A random_state that it leaves open becomes the seed."""
    from sklearn.base import is_regressor

    model = _find(options)
    has_methods = all(hasattr(model, method) for method in ("fit", "predict", "get_params"))
    if not has_methods or (hasattr(model, "__sklearn_tags__") and is_regressor(model)):
        raise InputError(f"{options.name} gives a {type(model).__name__}, not a scikit-learn classifier.")
    for name, value in map(_parse_setting, options.param or []):
        if name not in model.get_params():
            raise unknown("parameter", name, sorted(model.get_params()))
        model.set_params(**{name: value})
    open_seeds = [n for n, v in model.get_params().items() if n.endswith("random_state") and v is None]
    return model.set_params(**dict.fromkeys(open_seeds, seed))


def _find(options: ModelOptions) -> Any:
    name, path = options.name, Path(options.name)
    if name in NAMED_MODELS:
        module, estimator, settings = NAMED_MODELS[name]
        library = import_extra(module, name) if name in _EXTRAS else import_module(module)
        return getattr(library, estimator)(**settings)
    try:
        if path.suffix == ".skops":
            return _from_skops(path, options.trust or [])
        if _PICKLE_SUFFIXES.intersection(path.suffixes):
            return _from_pickle(path, options.allow_pickle)
        if ":" in name:
            return _from_factory(name)
    except InputError:
        raise
    except Exception as error:  # the user's own file or code can fail in any way
        raise InputError(f"Cannot load the model {name}: {type(error).__name__}: {error}") from error
    raise unknown("model", name, [*NAMED_MODELS, "FILE.skops", "FILE.pkl", "package.module:factory"])


def _from_skops(path: Path, trusted: list[str]) -> Any:
    import skops.io
    from sklearn.base import clone
    from sklearn.frozen import FrozenEstimator

    found = skops.io.get_untrusted_types(file=path)
    if others := sorted(set(found) - _HARMLESS_TYPES - set(trusted)):
        flags = " ".join(f"--trust {name}" for name in others)
        raise InputError(f"{path} holds types that could run code. If you trust them, add: {flags}")
    model = clone(skops.io.load(path, trusted=found))
    if set(found) - set(trusted) and any(
        isinstance(part, FrozenEstimator) for part in [model, *model.get_params().values()]
    ):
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
    # Last on the path, so that a file in the working folder cannot stand in for an installed package.
    sys.path.append(str(Path.cwd()))
    found = resolve_name(name)
    return found() if callable(found) else found


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--param needs NAME=VALUE, such as max_depth=20, not {text!r}.")
    try:
        return name, _WORDS[value.lower()] if value.lower() in _WORDS else ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError):
        return name, value
