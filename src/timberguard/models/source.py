"""A model written out: as Python that runs as pasted, and as plain data for a report."""

import math
import sys
from collections.abc import Mapping
from functools import partial
from inspect import Parameter, isroutine, signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest

from timberguard.errors import InputError
from timberguard.models.parts import booster_of, is_estimator, settings
from timberguard.storage import plain

_WIDTH = 100
_INDENT = "    "


def python_source(model: Any, name: str = "defended", known: Mapping[str, Any] | None = None) -> str:
    """Imports, then a statement that builds `model`, unfitted, under this name.

    `known` holds variables that the reader has: a part with the settings of one is written as its name.
    Raises InputError if another part has no source, as a lambda has none.
    """
    writer = _Writer(known or {}, name)
    statement = f"{name} = {writer.write(model)}"
    modules = sorted(writer.imports)
    imports = [f"from {module} import {', '.join(sorted(writer.imports[module]))}" for module in modules]
    return "\n".join([*imports, *[""] * bool(imports), statement])


def settings_of(value: Any) -> Any:
    """A model's `class` and all its `settings` as JSON data, and likewise each model among those."""
    if isinstance(value, type) or isroutine(value) or isinstance(value, np.ufunc):
        return ".".join(_public_name(value))
    if isinstance(value, Mapping):
        return {str(key): settings_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [settings_of(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(settings_of, value), key=str)
    if value is None or isinstance(value, str | int | float | range | slice) or hasattr(value, "tolist"):
        return plain(value)
    return {"class": settings_of(type(value)), "settings": settings_of(_arguments(value) or {})}


class _Writer:
    def __init__(self, known: Mapping[str, Any], name: str) -> None:
        self.known = {variable: settings_of(value) for variable, value in known.items()}
        self.imports: dict[str, set[str]] = {}
        self.names: dict[str, Any] = dict.fromkeys([*known, name])

    def write(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or isinstance(value, str | bytes | int | float | range | slice):
            return repr(value)
        if isinstance(value, type) or isroutine(value) or isinstance(value, np.ufunc):
            return self._imported(value)
        if isinstance(value, np.ndarray | pd.Index):
            return self._call(np.array, [value.tolist()], {})
        if isinstance(value, Mapping):
            return _wrapped(
                "{", [f"{self.write(key)}: {self.write(item)}" for key, item in value.items()], "}"
            )
        if isinstance(value, set | frozenset):
            return self._call(type(value), [sorted(value, key=repr)], {})
        if isinstance(value, list):
            return _wrapped("[", [*map(self.write, value)], "]")
        if isinstance(value, tuple):
            return _wrapped("(", [*map(self.write, value)], ")", keep_comma=len(value) == 1)
        return self._object(value)

    def _object(self, value: Any) -> str:
        if is_estimator(value):
            described = settings_of(value)
            if variable := next((name for name, each in self.known.items() if each == described), None):
                return variable
        if isinstance(value, partial):
            return self._call(partial, [value.func, *value.args], value.keywords)
        if hasattr(value, "dist") and hasattr(value, "rvs"):  # a distribution of SciPy's, in a random search
            return self._call(self._name("scipy.stats", value.dist.name), value.args, value.kwds)
        arguments = _arguments(value)
        if arguments is None:
            raise InputError(
                f"{type(value).__name__} cannot be written as code: it does not keep its arguments."
            )
        if hasattr(value, "_score_func"):
            maker = self._name("sklearn.metrics", "make_scorer")
            return self._call(maker, [], arguments) + self._requests(value)
        parameters = signature(type(value)).parameters
        changed = {name: each for name, each in arguments.items() if not _is_default(value, name, each)}
        first = [
            changed.pop(name)
            for name in list(parameters)[:1]
            if name in ("estimator", "steps") and name in changed
        ]
        return self._call(type(value), first, changed) + self._requests(value)

    def _call(self, function: Any, values: Any, keywords: Mapping[str, Any]) -> str:
        name = function if isinstance(function, str) else self._imported(function)
        named = [f"{keyword}={self.write(value)}" for keyword, value in keywords.items()]
        return _wrapped(f"{name}(", [*map(self.write, values), *named], ")")

    def _requests(self, value: Any) -> str:
        """The calls of `set_output` and `set_fit_request` that the object has had."""
        calls = {"set_output": getattr(value, "_sklearn_output_config", {})}
        if isinstance(requests := getattr(value, "_metadata_request", None), MetadataRequest):
            for method in ("fit", "score"):
                wishes = getattr(requests, method).requests.items()
                calls[f"set_{method}_request"] = {name: wish for name, wish in wishes if wish is not None}
        return "".join(self._call(f".{method}", [], given) for method, given in calls.items() if given)

    def _imported(self, value: Any) -> str:
        module, name = _public_name(value)
        if "<" in name:
            raise InputError(f"{name} cannot be written as code: it has no name to import it by.")
        return name if module in ("builtins", "__main__") else self._name(module, name)

    def _name(self, module: str, name: str) -> str:
        outer, dot, inner = name.partition(".")
        meaning = (module, outer)
        local = (
            outer
            if self.names.setdefault(outer, meaning) == meaning
            else f"{module.replace('.', '_')}_{outer}"
        )
        self.imports.setdefault(module, set()).add(outer if local == outer else f"{outer} as {local}")
        return local + dot + inner


def _arguments(value: Any) -> dict[str, Any] | None:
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
        return None
    return {name: state[name] for name in names} if state.keys() >= set(names) else None


def _is_default(owner: Any, name: str, value: Any) -> bool:
    for kind in type(owner).__mro__[:3] if booster_of(owner) == "xgboost" else [type(owner)]:
        parameter = signature(kind).parameters.get(name)
        if parameter is not None:
            default = parameter.default
            return (
                default is not Parameter.empty
                and type(value) is type(default)
                and repr(value) == repr(default)
            )
    return False


def _public_name(value: Any) -> tuple[str, str]:
    """The module and name to import it by: from the outermost package that offers it."""
    name = getattr(value, "__qualname__", value.__name__)
    path = (getattr(value, "__module__", None) or "numpy").split(".")
    packages = [".".join(path[: end + 1]) for end in range(len(path))]
    offers = (each for each in packages if getattr(sys.modules.get(each), name, None) is value)
    return next(offers, packages[-1]), name


def _wrapped(opening: str, items: list[str], closing: str, keep_comma: bool = False) -> str:
    line = opening + ", ".join(items) + "," * keep_comma + closing
    if len(line) <= _WIDTH - 3 * len(_INDENT) and "\n" not in line:
        return line
    indented = (_INDENT + item.replace("\n", "\n" + _INDENT) + "," for item in items)
    return "\n".join([opening, *indented, closing])
