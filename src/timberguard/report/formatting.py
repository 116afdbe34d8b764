"""A table's values as text, the same in every format."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from timberguard.studies.study import Table


@dataclass(frozen=True)
class Column:
    name: str
    texts: list[str]
    numeric: bool


def formatted_columns(table: Table) -> list[Column]:
    return [
        Column(
            str(name),
            [_format(value, table.formats.get(str(name))) for value in values],
            pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values),
        )
        for name, values in table.frame.items()
    ]


def formatted_rows(columns: list[Column]) -> list[tuple[str, ...]]:
    return list(zip(*(column.texts for column in columns), strict=True))


def _format(value: Any, specification: str | None) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if specification is not None and not isinstance(value, str):
        return format(value, specification)
    return f"{value:z.3f}" if pd.api.types.is_float(value) else str(value)
