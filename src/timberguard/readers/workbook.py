"""Spreadsheets."""

import re
import zipfile
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, column_of, gather, text_of
from timberguard.readers.header import HEAD_LINES, Line, find_head
from timberguard.readers.limits import check_limit, check_shape
from timberguard.readers.settings import ReadSettings
from timberguard.readers.spelling import find, match

_SMALL_SHEET = 2**23


def read_workbook(path: Path, settings: ReadSettings) -> Cells:
    rows, header, start, notes = read_sheet(path, settings)
    columns = [column_of(values) for values in zip(*rows[start:], strict=True)]
    return gather(header, columns, np.arange(start, len(rows)) + 1, notes, from_sheet=True)


def read_sheet(path: Path, settings: ReadSettings) -> tuple[list[list[Any]], Line | None, int, list[str]]:
    """The values of the table's whole sheet, the names, the first line of data (from 0) and notes."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_limit("bytes", sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                if "worksheets/" in member.filename and member.file_size < _SMALL_SHEET:
                    _refuse_far_cells(archive.read(member))
    with CalamineWorkbook.from_path(path) as book:
        names = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
        names = names if settings.sheet is None else [find("sheet", settings.sheet, book.sheet_names)]
        has_merges = path.suffix.lower() != ".ods"
        sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
        sheet = _only_table(sheets, settings.label)
        notes = [f"Read the sheet {sheet.name}."] if len(book.sheet_names) > 1 else []
    settings.sheet = sheet.name
    check_shape(sheet.total_height, sheet.total_width + 1)
    rows = sheet.to_python(skip_empty_area=False)
    first_rows = [list(map(text_of, row)) for row in rows[: HEAD_LINES + (settings.header or 0)]]
    header, start, skipped = find_head(first_rows, settings)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        if top >= start:  # a cell merged down a column holds for each of its rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows, header, start, notes + skipped


def _refuse_far_cells(xml: bytes) -> None:
    """The parser allots memory to every cell up to the farthest, filled or not."""
    filled = re.findall(rb' r="([A-Z]++)(\d++)"[^<>/]*+>', xml) or [(b"A", b"1")]
    column, line = max((len(letters), letters) for letters, _ in filled)[1].decode(), int(filled[-1][1])
    if (_column_place(column) + 1) * line > _SMALL_SHEET:
        raise InputError(f"A nearly empty sheet reaches to {column}{line}. Clear all cells but the table's.")


def _column_place(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _only_table(sheets: list[Any], label: str | None) -> Any:
    if not (filled := [sheet for sheet in sheets if sheet.height]):
        raise InputError("The workbook is empty: no sheet that was read has any cells.")
    tables = [sheet for sheet in filled if sheet.height > 2 and sheet.width > 1] or filled[:1]
    if len(tables) > 1 and label is not None:
        tops = [set(map(text_of, chain(*sheet.to_python(nrows=10)))) for sheet in tables]
        tables = [sheet for sheet, top in zip(tables, tops, strict=True) if match(label, top)] or tables
    if len(tables) > 1:
        names = ", ".join(sheet.name for sheet in tables)
        raise InputError(f"The workbook has several tables. Choose one with --sheet: {names}.")
    return tables[0]
