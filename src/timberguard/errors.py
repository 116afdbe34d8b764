"""The errors that users are meant to read."""

from collections.abc import Iterable
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any

_MOST_CHOICES_SHOWN = 60


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the cause."""


def unknown(kind: str, value: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the valid ones, which it lists."""
    names = [str(choice) for choice in choices]
    if len(names) > _MOST_CHOICES_SHOWN:  # Both ends are kept, as a label column is usually the last.
        half = _MOST_CHOICES_SHOWN // 2
        names[half:-half] = [f"({len(names) - 2 * half} more)"]
    return InputError(f"Unknown {kind} {value!r}. Valid ones: {', '.join(names)}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_lengths(n_rows: int, n_labels: int, table: str = "X") -> None:
    if n_rows != n_labels:
        raise InputError(f"{table} has {n_rows} rows, but there are {n_labels} labels.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs the {extra} extra. In a clone of timberguard, run: pip install ".[{extra}]"'
        ) from error


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
