"""A unit of work, and what comes of it."""

import json
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

from timberguard.runner.code import loaded_sources


@dataclass(frozen=True)
class Cell:
    """One call, `function(shared_data, **arguments)`, that depends on no other cell.

    The function is module-level, leaves its inputs unchanged and returns plain data: numbers, text, None,
    lists and dicts with text keys. Arrays and tuples are accepted, and always come back as lists.
    The name is for people: two cells with the same function, arguments and data are the same work.
    """

    name: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)


class CellError(RuntimeError):
    """A cell whose value is needed has failed."""


@dataclass(frozen=True)
class CellResult:
    """A cell's value, or in `error` the one-line cause of its failure."""

    name: str
    value: Any = None
    error: str | None = None
    sources: Mapping[str, str | None] = field(default_factory=dict, compare=False)
    """The digests of the user's modules that were loaded when it ended, so also of those it imported."""

    def unwrap(self) -> Any:
        """The value, for callers that cannot go on without it."""
        if self.error is not None:
            raise CellError(f"{self.name} failed: {self.error}")
        return self.value


Finishing = Generator[tuple[str, CellResult], None, None]
"""Cells' keys and outcomes, in the order in which they end."""


def failure(name: str, error: BaseException) -> CellResult:
    cause = " ".join(str(error).split())
    return CellResult(name, error=f"{type(error).__name__}: {cause}")


def out_of_time(cell: Cell) -> CellResult:
    return CellResult(cell.name, error="The time ran out.")


def execute(cell: Cell, shared_data: Any) -> CellResult:
    loaded_sources()  # Notes the files as they are now, as they may be edited while the cell runs.
    try:
        value = cell.function(shared_data, **cell.arguments)
        # The round trip makes a fresh value indistinguishable from a stored one.
        value = json.loads(json.dumps(value, default=lambda array: array.tolist()))
    except Exception as error:
        return failure(cell.name, error)
    return CellResult(cell.name, value, sources=loaded_sources())
