"""Digests that change whenever data, settings or the user's code do, and are the same in every process."""

import hashlib
import pickle
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.runner.code import is_users_own, source_of

_ROWS_AT_ONCE = 65_536
_SET_BY_PYTHON = {"__slotnames__", "__dict__", "__weakref__"}
_library_source = cache(source_of)


def fingerprint(value: Any) -> str:
    """The SHA-256 of a pickle of the value, in which the user's functions and classes are written in full."""
    return _digest(value, set())


def _digest(value: Any, seen: set[Any], by_content: bool = True) -> str:
    def attempt(has_back_references: bool) -> str:
        digest, met = hashlib.sha256(), set(seen)
        stream: Any = SimpleNamespace(write=digest.update)
        pickler = _ContentPickler(stream, met) if by_content else cloudpickle.Pickler(stream)
        pickler.fast = not has_back_references
        pickler.dump(value)
        seen.update(met)
        return digest.hexdigest()

    try:
        return attempt(False)  # Equal values must not differ by whether they are shared.
    except (ValueError, RecursionError, pickle.PicklingError):
        return attempt(True)  # It contains itself. Its digest may then change needlessly, which is safe.


class _ContentPickler(cloudpickle.Pickler):
    """Writes what objects hold, not how they lie in memory. Its output is hashed, never loaded."""

    def __init__(self, stream: Any, seen: set[Any]) -> None:
        super().__init__(stream)
        self.seen = seen

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            columns = [column.array for _, column in value.items()]
            return "frame", value.columns, value.index, value.attrs, columns
        if isinstance(value, pd.Series):
            return "series", value.name, value.index, value.array
        if isinstance(value, pd.Index):
            return "index", value.to_numpy()
        if isinstance(value, pd.Categorical):
            return "categorical", value.categories, value.ordered, value.codes
        if isinstance(value, pd.api.extensions.ExtensionArray):
            return "column", str(value.dtype), value.to_numpy()
        if isinstance(value, np.ndarray):
            return "array", str(value.dtype), value.shape, self._array_digest(value)
        if sparse.issparse(value):
            rows = value.tocsr()
            return "sparse", rows.shape, rows.data, rows.indices, rows.indptr
        if isinstance(value, set | frozenset):
            return "set", sorted(map(fingerprint, value))
        if isinstance(value, CodeType):
            return "code", value.co_code, value.co_consts, value.co_names
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if hasattr(type(value), "cache_info"):  # Pickle would write no more than a cached function's name.
            return "cached", value.__wrapped__
        return None

    def _array_digest(self, array: np.ndarray) -> str:
        if array.dtype.hasobject:
            items = array.ravel().tolist()
            # A plain pickler is many times faster on columns of text.
            is_plain = set(map(type, items)) <= {str, int, float, bool, type(None), type(pd.NA)}
            return _digest(items, self.seen, by_content=not is_plain)
        digest, rows = hashlib.sha256(), np.atleast_1d(array)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            digest.update(rows[start : start + _ROWS_AT_ONCE].tobytes())
        return digest.hexdigest()

    def _definition(self, value: Any) -> Any:
        """A library's class or function by its name, and the user's own by its code and what that names.

        cloudpickle's own form will not do: it holds a random id for each class, and a notebook's cell number.
        """
        name = value.__module__, value.__qualname__
        if not is_users_own(value.__module__):
            # One made at run time has no name to find it by: cloudpickle writes its code.
            return None if "<" in value.__qualname__ else (name, _library_source(value.__module__))
        if value in self.seen:
            return name
        self.seen.add(value)
        if isinstance(value, type):
            return name, value.__bases__, self._values(vars(value), vars(value).keys() - _SET_BY_PYTHON)
        code, enclosed = value.__code__, {}
        for variable, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                enclosed[variable] = cell.cell_contents
        named = self._values(value.__globals__ | enclosed, _names_in(code) | enclosed.keys())
        return name, code, value.__defaults__, value.__kwdefaults__, named

    def _values(self, namespace: Any, names: set[str], inside: tuple[Any, ...] = ()) -> dict[str, Any]:
        """Digests of what these names stand for. In a module of the user's, the same names count."""
        digests: dict[str, Any] = {}
        for name in sorted(names & namespace.keys()):
            value = namespace[name]
            if isinstance(value, ModuleType) and value not in inside and is_users_own(value.__name__):
                digests[name] = self._values(vars(value), names, (*inside, value))
                continue
            try:
                digests[name] = _digest(_function_behind(value), self.seen)
            except Exception:  # A lock, an open file or a connection: its type is all that can be told.
                digests[name] = type(value).__qualname__
        return digests


def _names_in(code: CodeType) -> set[str]:
    nested = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*nested)


def _function_behind(value: Any) -> Any:
    if isinstance(value, property):
        return value.fget
    if isinstance(value, cached_property):
        return value.func
    is_wrapper = callable(value) and not isinstance(value, type | FunctionType)
    return getattr(value, "__wrapped__", value) if is_wrapper or isinstance(value, classmethod) else value
