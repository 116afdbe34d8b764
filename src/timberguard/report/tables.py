"""Tables: built from rows that are keyed by their headings, and turned into text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd

from timberguard.report.document import TableBlock
from timberguard.report.formatting import COUNT, SHARE, changes_heading, formatted
from timberguard.results.audit import AuditResult

Cells = Mapping[str, Any]


class Share(float):
    """A cell that is shown as a percentage."""

    def __new__(cls, value: float | None) -> Self:
        return super().__new__(cls, math.nan if value is None else value)


class Column(NamedTuple):
    name: str
    texts: list[str]
    numeric: bool


def table(
    title: str,
    rows: Sequence[Cells],
    formats: Mapping[str, str] | None = None,
    *,
    folded: bool = False,
    marks: Sequence[str] = (),
) -> TableBlock:
    """A column's format follows from its cells, unless `formats` gives it. Empty columns are left out."""
    by_type = {Share: SHARE, int: COUNT}
    inferred = {
        name: by_type[type(cell)] for row in rows for name, cell in row.items() if type(cell) in by_type
    }
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    return TableBlock(title, frame, {**inferred, **(formats or {})}, folded, marks)


def as_text(label: Any) -> str | None:
    """A label's cell, so that 1 is not shown as 1.000."""
    return None if label is None else str(label)


def cost_cells(result: AuditResult, rows: int, source: Any) -> Cells:
    """The rows that an attack changed, as a count and as shares."""
    return {
        changes_heading(result): rows,
        "Of the training rows": Share(result.share(rows)),
        "Of its class": Share(result.share_of_rare(rows, source) if rows else None),
    }


def formatted_columns(block: TableBlock) -> list[Column]:
    return [
        Column(
            str(name),
            [formatted(value, block.formats.get(str(name))) for value in values],
            pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values),
        )
        for name, values in block.frame.items()
    ]


def formatted_rows(columns: list[Column]) -> list[tuple[str, ...]]:
    return list(zip(*(column.texts for column in columns), strict=True))
