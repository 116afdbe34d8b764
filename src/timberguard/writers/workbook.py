"""A workbook's table, written as the values of one sheet."""

import io
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from timberguard.readers import Table
from timberguard.readers.workbook import read_sheet
from timberguard.writers.edits import Edits

# XML cannot hold these characters, so a workbook writes them as _x000B_, and escapes text that looks so.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")


def edited_workbook(table: Table, edits: Edits) -> bytes:
    rows = read_sheet(table.path, replace(table.settings))[0]
    places, column = table.cells.lines - 1, list(table.cells.columns).index(table.label)
    labels = [rows[donor][column] for donor in places[edits.donors]]
    for place, label in zip(places[edits.relabelled], labels, strict=True):
        rows[place][column] = label
    dropped = set(places[edits.dropped])
    return workbook_of((row for place, row in enumerate(rows) if place not in dropped), table.settings.sheet)


def workbook_of(rows: Iterable[list[Any]], title: str | None) -> bytes:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    for row in rows:
        sheet.append([None if value == "" else _cell(sheet, value) for value in row])
    book.save(written := io.BytesIO())
    return written.getvalue()


def _cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value))
        cell.data_type = "s"  # or =A1 would become a formula
    elif isinstance(value, float):
        cell = WriteOnlyCell(sheet, repr(value).removesuffix(".0"))
        cell.data_type = "n"  # Given a float, openpyxl writes 16 of its 17 digits.
    else:
        cell = WriteOnlyCell(sheet, value)
    return cell
