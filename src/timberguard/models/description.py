"""A model's settings as plain data, for a report."""

import sys
from collections.abc import Mapping
from inspect import isroutine, signature
from typing import Any

import numpy as np

from timberguard.models.parts import is_estimator, settings
from timberguard.storage import plain


def settings_of(value: Any) -> Any:
    """A model's `class` and all its `settings` as JSON data, and likewise each model among those."""
    if isinstance(value, type) or isroutine(value) or isinstance(value, np.ufunc):
        return ".".join(public_name(value))
    if isinstance(value, Mapping):
        return {str(key): settings_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [settings_of(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(settings_of, value), key=str)
    if value is None or isinstance(value, str | int | float | range | slice) or hasattr(value, "tolist"):
        return plain(value)
    return {"class": settings_of(type(value)), "settings": settings_of(_arguments(value))}


def _arguments(value: Any) -> dict[str, Any]:
    """What the object was built from, if its attributes tell."""
    if is_estimator(value):
        return settings(value)
    if hasattr(value, "_score_func"):
        how = {"response_method": value._response_method, "greater_is_better": value._sign > 0}
        return {"score_func": value._score_func, **how, **value._kwargs}
    state = getattr(value, "__dict__", {})
    state = state | state.get("cvargs", {})  # where the repeated splitters keep n_splits
    try:
        names = list(signature(type(value)).parameters)
    except ValueError:
        return {}
    return {name: state[name] for name in names} if state.keys() >= set(names) else {}


def public_name(value: Any) -> tuple[str, str]:
    """The module and name to import it by: from the outermost package that offers it."""
    name = getattr(value, "__qualname__", value.__name__)
    path = (getattr(value, "__module__", None) or "numpy").split(".")
    packages = [".".join(path[: end + 1]) for end in range(len(path))]
    offers = (each for each in packages if getattr(sys.modules.get(each), name, None) is value)
    return next(offers, packages[-1]), name
