"""How kernels are compiled and cached."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numba import njit
from numba.core import event

from timberguard.engine.linking import HelperCompiler

_ENGINE_IMPORT = re.compile(rb"^from timberguard\.engine\.(\w+) import", re.MULTILINE)

# Helpers never allocate, so they skip reference counting, which would cost more than many of them do.
_HELPER_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": HelperCompiler,
}

# Numba compiles a function anew for each integer type and constant that it is given. This makes them one.
as_int = cast(Callable[[Any], int], np.int64)


def kernel(function: Callable[..., Any], *, allocates: bool = True) -> Any:
    """Compile a function that Python calls. It releases the GIL, and its machine code is kept on disk."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    # Numba names a cache file after its function, and overlooks edits to the files that it calls into.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename))
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # No folder is writable.
        return njit(function, **options)


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that never allocates. Only these may take arrays back from a helper."""
    return kernel(function, allocates=False)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(function, forceinline=False, **_HELPER_OPTIONS)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into each of its callers."""
    return njit(function, forceinline=True, **_HELPER_OPTIONS)


def view(function: Callable[..., Any]) -> Any:
    """An inline helper that returns part of an array, which Numba allows only if it pastes the source."""
    return njit(function, inline="always")


@cache
def _digest(path: Path) -> str:
    """A hash of a source file and of every engine file below it."""
    source = path.read_bytes()
    below = [
        _digest(Path(__file__).with_name(f"{name.decode()}.py")) for name in _ENGINE_IMPORT.findall(source)
    ]
    return hashlib.sha256(source + "".join(below).encode()).hexdigest()[:12]


class _CompileNotice(event.Listener):
    """Explains the wait, once. Loading from the cache is no compile event."""

    is_given = False

    def on_start(self, started: event.Event) -> None:
        if not self.is_given and started.data["dispatcher"].py_func.__module__.startswith("timberguard."):
            self.is_given = True
            logging.getLogger("timberguard").warning(
                "Compiling the engine. This happens once, in under a minute."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
