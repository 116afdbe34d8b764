"""Digests that change whenever data, settings or code do, and are the same in every process."""

import hashlib
import io
import pickle
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

_NUMERICAL_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy")


def fingerprint(value: Any) -> str:
    return _digest(value, _ContentPickler)


def _digest(value: Any, pickler_type: type[pickle.Pickler]) -> str:
    stream = io.BytesIO()
    pickler = pickler_type(stream)
    pickler.fast = True  # No back-references: equal values must not differ by whether they are shared.
    try:
        pickler.dump(value)
    except (ValueError, RecursionError, pickle.PicklingError):
        # An object that contains itself needs them. Its digest may then change needlessly, which is safe.
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    return hashlib.sha256(stream.getbuffer()).hexdigest()


@cache
def code_version() -> str:
    """A digest of timberguard's source and of the versions of the libraries that compute its results."""
    sources = [path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return fingerprint([sources, [version(library) for library in _NUMERICAL_LIBRARIES]])


class _ContentPickler(cloudpickle.Pickler):
    """Writes what objects hold, not how they lie in memory. Its output is hashed, never loaded."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return "frame", value.columns, value.index, [column.array for _, column in value.items()]
        if isinstance(value, pd.Series):
            return "series", value.name, value.index, value.array
        if isinstance(value, pd.Index):
            return "index", value.to_numpy()
        if isinstance(value, pd.Categorical):
            return "categorical", value.categories, value.ordered, value.codes
        if isinstance(value, pd.api.extensions.ExtensionArray):
            return "column", str(value.dtype), value.to_numpy()
        if isinstance(value, np.ndarray):
            return "array", str(value.dtype), value.shape, _array_digest(value)
        if isinstance(value, set | frozenset):
            return "set", sorted(map(fingerprint, value))
        if isinstance(value, type | FunctionType) and (origin := _origin(value.__module__)):
            # A function made at run time has no name to find it by: cloudpickle writes its code.
            return None if "<" in value.__qualname__ else (origin, value.__qualname__)
        return None


def _array_digest(array: np.ndarray) -> bytes:
    if not array.dtype.hasobject:
        return hashlib.sha256(array.tobytes()).digest()
    # A plain pickler is many times faster on columns of text.
    return _digest(array.tolist(), cloudpickle.Pickler).encode()


@cache
def _origin(module_name: str) -> str | None:
    """A module's name, source and release, so that editing a model's own class counts as a change."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None or not Path(file).is_file():
        return None
    release = getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", "")
    return f"{module_name} {release} {hashlib.sha256(Path(file).read_bytes()).hexdigest()}"
