"""What identifies the code behind a result: the user's own files, and the releases of the libraries."""

import hashlib
import platform
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path

_NUMERICAL_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy")
_MODEL_LIBRARIES = ("catboost", "imblearn", "lightgbm", "polars", "xgboost")
_PACKAGE = Path(__file__).parents[1]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_SCRIPT = ("__main__", "__mp_main__")
_FIRST_SEEN: dict[str, tuple[object, str | None]] = {}
"""For each module of the user's, its spec, which every import or reload renews, and its digest then."""


@cache
def code_version() -> str:
    """A digest of timberguard's source."""
    return _digest(path.read_text("utf-8").encode() for path in sorted(_PACKAGE.rglob("*.py")))


@cache
def installed_version() -> str:
    """A digest of all installed packages, as a model may call any. Their records hold each file's hash."""
    records = (each.read_text("RECORD") or each.version or "" for each in distributions())
    return _digest([sys.version.encode(), *sorted({record.encode() for record in records})])


def releases(optional: Iterable[str] | None = None) -> dict[str, str]:
    """What two machines must share. By default, the `optional` libraries are those that this process uses."""
    names = [name for name in _MODEL_LIBRARIES if name in (sys.modules if optional is None else optional)]
    return _core_releases() | {name: import_module(name).__version__ for name in names if find_spec(name)}


def is_users_own(module_name: str | None) -> bool:
    """Whether the module can change without a package being installed."""
    return module_name not in sys.modules or module_name in _SCRIPT or _has_users_file(module_name)


def loaded_sources() -> dict[str, str | None]:
    """A digest of the file of each module of the user's that this process has imported.

    A process goes on running what it imported, whatever becomes of the file, so each file is read only once.
    """
    sources = {}
    for name, module in sys.modules.copy().items():
        if name not in _SCRIPT and _has_users_file(name):
            spec = getattr(module, "__spec__", None)
            if name not in _FIRST_SEEN or _FIRST_SEEN[name][0] is not spec:
                _FIRST_SEEN[name] = spec, source_of(name)
            sources[name] = _FIRST_SEEN[name][1]
    return sources


def source_of(module_name: str) -> str | None:
    """A digest of the module's file as it is now, found without importing anything. None if it has none."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if module_name not in sys.modules:
        outermost, *inner = module_name.split(".")
        try:
            spec = find_spec(outermost)
        except ValueError:  # a module made at run time
            return None
        for name in inner:
            spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or []))
        file = spec.origin if spec else None
    return _digest([Path(file).read_bytes()]) if file and Path(file).is_file() else None


@cache
def _core_releases() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    libraries = {name: version(name) for name in _NUMERICAL_LIBRARIES}
    return {"Python": python, "timberguard": f"build {code_version()[:12]}", **libraries}


@cache
def _has_users_file(module_name: str) -> bool:
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not isinstance(file, str):
        return False
    path = Path(file)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_installed or path.is_relative_to(_PACKAGE) or path.is_relative_to(_STANDARD_LIBRARY))


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()
