"""Values as text, the same in a sentence, a chart and a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from timberguard.plots.budgets import percent
from timberguard.report.document import TableBlock

SHARE = "share"
COUNT = ",.0f"


@dataclass(frozen=True)
class Column:
    name: str
    texts: list[str]
    numeric: bool


def formatted_columns(table: TableBlock) -> list[Column]:
    return [
        Column(
            str(name),
            [formatted(value, table.formats.get(str(name))) for value in values],
            pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values),
        )
        for name, values in table.frame.items()
    ]


def formatted_rows(columns: list[Column]) -> list[tuple[str, ...]]:
    return list(zip(*(column.texts for column in columns), strict=True))


def formatted(value: Any, specification: str | None = None) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if specification == SHARE:
        return percent(value)
    if specification is not None and not isinstance(value, str):
        return format(value, specification)
    return f"{value:z.3f}" if pd.api.types.is_float(value) else str(value)


def quoted(label: Any) -> str:
    return f"“{label}”"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def some_of(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """The first few, and how many more there are."""
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def spelled_out(values: Mapping[str, Any], separator: str) -> str:
    """Columns with their values."""

    def shown(value: Any) -> str:
        return "(missing)" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)

    return separator.join(f"{name} = {shown(value)}" for name, value in values.items())


def tabulated(lines: Iterable[Mapping[str, Any]], headings: Mapping[str, str]) -> pd.DataFrame:
    """The values under these keys, with headings for names. Labels become text, so that 1 is not 1.000."""
    return pd.DataFrame(
        [[_cell(key, line.get(key)) for key in headings] for line in lines], columns=list(headings.values())
    )


def _cell(key: str, value: Any) -> Any:
    is_label = key in ("class", "source", "target", "label", "likely_label", "reporter")
    return str(value) if is_label and value is not None else value
