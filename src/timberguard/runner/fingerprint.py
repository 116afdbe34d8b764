"""Digests that change whenever data, settings or the user's code do, and are the same in every process."""

import hashlib
import pickle
from functools import cache, cached_property
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse

from timberguard.runner.code import is_users_own, names_in, source_of, sources_behind

_ROWS_AT_ONCE = 65_536


def fingerprint(value: Any, sources: dict[str, str] | None = None) -> str:
    """`sources` gains a digest for each of the user's modules that the value depends on."""
    found: dict[str, str] = {}
    digest = _digest(value, found, set())
    if sources is not None:
        sources.update(found)
    return hashlib.sha256(repr((digest, sorted(found.items()))).encode()).hexdigest()


def _digest(value: Any, sources: dict[str, str], seen: set[Any], by_content: bool = True) -> str:
    def attempt(has_back_references: bool) -> str:
        digest, met = hashlib.sha256(), set(seen)
        stream: Any = SimpleNamespace(write=digest.update)
        pickler = _ContentPickler(stream, sources, met) if by_content else cloudpickle.Pickler(stream)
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

    def __init__(self, stream: Any, sources: dict[str, str], seen: set[Any]) -> None:
        super().__init__(stream)
        self.sources, self.seen = sources, seen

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
            return "set", sorted(fingerprint(each, self.sources) for each in value)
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
            return _digest(items, self.sources, self.seen, by_content=not is_plain)
        digest, rows = hashlib.sha256(), np.atleast_1d(array)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            digest.update(rows[start : start + _ROWS_AT_ONCE].tobytes())
        return digest.hexdigest()

    def _definition(self, value: Any) -> Any:
        """A library's class or function by its name. The user's own by what it is, and all that it uses."""
        name = value.__module__, value.__qualname__
        if not is_users_own(value.__module__):
            # One made at run time has no name to find it by: cloudpickle writes its code.
            return None if "<" in value.__qualname__ else (*name, _library_source(value.__module__))
        if value in self.seen:
            return name
        self.seen.add(value)
        self._note_sources(value.__module__)
        if isinstance(value, type):
            members = {key: _function_behind(member) for key, member in vars(value).items()}
            tallies = names_in(each for each in members.values() if isinstance(each, FunctionType))[1]
            kept = [
                key for key in members if key not in {*tallies, "__slotnames__", "__dict__", "__weakref__"}
            ]
            return *name, value.__bases__, self._used(members, kept)
        names, tallies = names_in([value])
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        held = {key: cell.cell_contents for key, cell in cells if _is_filled(cell)}
        defaults = value.__defaults__, value.__kwdefaults__
        return (
            *name,
            value.__code__,
            defaults,
            self._used(value.__globals__ | held, sorted({*names, *held} - tallies)),
        )

    def _used(self, namespace: dict[str, Any], names: list[str], inside: tuple[Any, ...] = ()) -> list[Any]:
        """Digests of what these names stand for. In a module of the user's, the same names count."""
        used: list[Any] = []
        for name, value in ((name, namespace[name]) for name in names if name in namespace):
            if not isinstance(value, ModuleType):
                used.append((name, self._digest_if_any(_function_behind(value))))
            elif value not in inside and is_users_own(value.__name__):
                self._note_sources(value.__name__)
                used.append((name, self._used(vars(value), names, (*inside, value))))
            else:
                used.append((name, value.__name__))
        return used

    def _digest_if_any(self, value: Any) -> str:
        try:
            return _digest(value, self.sources, self.seen)
        except Exception:  # A lock, an open file or a connection: its type is all that can be told.
            return type(value).__qualname__

    def _note_sources(self, module_name: str | None) -> None:
        if module_name is not None and module_name not in self.sources:
            self.sources.update(sources_behind(module_name))


def _is_filled(cell: CellType) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return False
    return True


def _function_behind(value: Any) -> Any:
    if isinstance(value, property):
        return value.fget
    if isinstance(value, cached_property):
        return value.func
    is_wrapper = callable(value) and not isinstance(value, type | FunctionType)
    return getattr(value, "__wrapped__", value) if is_wrapper or isinstance(value, classmethod) else value


_library_source = cache(source_of)
