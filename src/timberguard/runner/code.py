"""What identifies the code behind a result: the user's own, and the releases of the libraries."""

import ast
import dis
import hashlib
import platform
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import distributions, version
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType

_NUMERICAL_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy")
_MODEL_LIBRARIES = ("catboost", "imblearn", "lightgbm", "polars", "xgboost")
_PACKAGE = Path(__file__).parents[1]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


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
    if module_name is None or module_name not in sys.modules:
        return True
    file = getattr(sys.modules[module_name], "__file__", None)
    return module_name == "__main__" or (file is not None and _is_users_file(file))


def sources_behind(module_name: str) -> dict[str, str]:
    """Digests of the user's module and of all those of theirs that it imports, even inside a function."""
    found: dict[str, str] = {}
    waiting, seen = [module_name], set()
    while waiting:
        name = waiting.pop()
        if name not in seen and (file := _file_of(name)) and _is_users_file(str(file)):
            source = file.read_bytes()
            found[name] = _digest([source])
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting += [package, *_imports(source, package)] if file.suffix == ".py" else []
        seen.add(name)
    return found


def source_of(module_name: str) -> str | None:
    file = _file_of(module_name)
    return None if file is None else _digest([file.read_bytes()])


def names_in(functions: Iterable[FunctionType]) -> tuple[set[str], set[str]]:
    """The globals and attributes that these functions use, and those that they write to, such as tallies."""
    used: set[str] = set()
    written: set[str] = set()
    for code in (each for function in functions for each in _nested(function.__code__)):
        used |= set(code.co_names)
        for step, following in pairwise(dis.get_instructions(code)):
            if step.opname in ("STORE_GLOBAL", "STORE_ATTR") or following.argval == "append":
                written.add(step.argval if isinstance(step.argval, str) else "")
    return used, written


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def _core_releases() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    libraries = {name: version(name) for name in _NUMERICAL_LIBRARIES}
    return {"Python": python, "timberguard": f"build {code_version()[:12]}", **libraries}


@cache
def _is_users_file(file: str) -> bool:
    path = Path(file)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_installed or path.is_relative_to(_PACKAGE) or path.is_relative_to(_STANDARD_LIBRARY))


def _file_of(module_name: str) -> Path | None:
    """Found without importing anything."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if module_name and module_name not in sys.modules:
        outermost, *inner = module_name.split(".")
        try:
            spec = find_spec(outermost)
        except ValueError:  # a module made at run time
            return None
        for name in inner:
            spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or []))
        file = spec.origin if spec else None
    return Path(file) if file and Path(file).is_file() else None


@lru_cache(maxsize=1024)
def _imports(source: bytes, package: str) -> list[str]:
    """The names in a module's import statements, and in calls such as import_module("name")."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return []
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [start, node.module]))
            names += [base, *(f"{base}.{alias.name}".lstrip(".") for alias in node.names)]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names += [str(each.value).lstrip(".") for each in node.args[:1] if isinstance(each, ast.Constant)]
    return names


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()
