"""A unit of work, and what comes of it."""

import json
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any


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
    cpu_seconds: float = 0.0

    def unwrap(self) -> Any:
        """The value, for callers that cannot go on without it."""
        if self.error is not None:
            raise CellError(f"{self.name} failed: {self.error}")
        return self.value


Finishing = Generator[tuple[str, CellResult], None, None]
"""Cells' keys and outcomes, in the order in which they end."""


def failure(cell: Cell, error: BaseException) -> CellResult:
    cause = " ".join(str(error).split())
    return CellResult(cell.name, error=f"{type(error).__name__}: {cause}")


def out_of_time(cell: Cell) -> CellResult:
    return CellResult(cell.name, error="The time ran out.")


def execute(cell: Cell, shared_data: Any, clock: Callable[[], float] = time.process_time) -> CellResult:
    start = clock()
    try:
        value = cell.function(shared_data, **cell.arguments)
        # The round trip makes a fresh value indistinguishable from a stored one.
        value = json.loads(json.dumps(value, default=lambda array: array.tolist()))
    except Exception as error:
        return failure(cell, error)
    return CellResult(cell.name, value, cpu_seconds=clock() - start)
