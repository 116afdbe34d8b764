"""Values as text, the same in a sentence, a chart and a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from timberguard.plots.budgets import percent
from timberguard.results.audit import AuditResult

SHARE = "share"
COUNT = ",.0f"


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


def of_class(title: str, label: Any) -> str:
    return title if label is None else f"{title} of class {quoted(label)}"


def changes(result: AuditResult, rows: int) -> str:
    """So many of what the audit's budget counts."""
    return counted(rows, "added row" if result.threat.action == "add" else "flipped label")


def changes_heading(result: AuditResult) -> str:
    return "Added rows" if result.threat.action == "add" else "Flipped labels"


def as_listed(rows: pd.DataFrame) -> pd.DataFrame:
    """Lines of the scan's table for reading: a reporter is a name, and a date has no midnight."""
    texts = {name: rows[name].astype("str") for name in ("reporter", "time") if name in rows}
    if "time" in texts:
        texts["time"] = texts["time"].str.removesuffix(".0")
    return rows.assign(**texts)
