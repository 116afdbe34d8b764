"""Parquet files and spreadsheets."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.header import HEAD_LINES, find_head
from timberguard.readers.limits import check_limits, check_shape
from timberguard.readers.settings import Settings
from timberguard.readers.spelling import find, match


def read_parquet(path: Path, settings: Settings) -> Cells:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        table = file.read()
    # pandas stores its index after the columns, where it would be taken for the label.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(table.num_columns), key=lambda place: table.field(place).name not in index)
    table = table.select(order)
    return gather(
        table.column_names, [_legible(column) for column in table.columns], np.arange(len(table)) + 1, []
    )


def _legible(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """UUIDs and raw bytes as text."""
    if not (isinstance(column.type, pa.BaseExtensionType) or "binary" in str(column.type)):
        return column
    values = (v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in column.to_pylist())
    return pa.array(["" if value is None else str(value) for value in values])


def read_workbook(path: Path, settings: Settings) -> Cells:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_limits(bytes=sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as workbook:
        sheet = _choose_sheet(workbook, settings, merged=path.suffix.lower() != ".ods")
        notes = [f"Read the sheet {sheet.name}."] if len(workbook.sheet_names) > 1 else []
    check_shape(sheet.total_height, sheet.total_width + 1)
    rows = sheet.to_python(skip_empty_area=False)
    head = find_head(_first_lines(rows, HEAD_LINES + (settings.header or 0)), settings)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        if top >= head.start:  # a cell merged down a column holds for each of its rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    columns = [_column(values) for values in zip(*rows[head.start :], strict=True)]
    return gather(head.names, columns, np.arange(head.start, len(rows)) + 1, notes + head.notes)


def _choose_sheet(workbook: Any, settings: Settings, *, merged: bool) -> Any:
    """The sheet that was named, or else the only visible one with a table (that has the label)."""
    from python_calamine import SheetVisibleEnum

    if settings.sheet is not None:
        return workbook.get_sheet_by_name(
            find("sheet", settings.sheet, workbook.sheet_names), load_merged_cells=merged
        )
    visible = [about.name for about in workbook.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    sheets = [
        workbook.get_sheet_by_name(name, load_merged_cells=merged) for name in visible or workbook.sheet_names
    ]
    tables = [sheet for sheet in sheets if sheet.height > 2 and sheet.width > 1] or sheets[:1]
    if len(tables) > 1 and (label := settings.label) is not None:
        heads = {sheet.name: _first_lines(sheet.to_python(nrows=10), 10) for sheet in tables}
        wide = {name: [line for line in lines if match(label, line[1:])] for name, lines in heads.items()}
        tables = [sheet for sheet in tables if wide[sheet.name]] or tables
    if len(tables) > 1:
        names = ", ".join(sheet.name for sheet in tables)
        raise InputError(f"The workbook has several tables. Choose one with --sheet: {names}.")
    return tables[0]


def _first_lines(rows: list[list[Any]], count: int) -> list[list[str]]:
    return [list(map(_text, row)) for row in rows[:count]]


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _column(values: Sequence[Any]) -> pa.Array:
    """Numbers or booleans if the column holds nothing else, and otherwise text."""
    types = set(map(type, values))
    if str in types and not any(value for value in values if isinstance(value, str)):
        values, types = [None if value == "" else value for value in values], types - {str}
    if types == {bool}:
        return pa.array(values)
    if types <= {int, float}:
        numbers = pa.array(values, pa.float64())
        with suppress(pa.ArrowInvalid):
            return numbers.cast(pa.int64())  # a workbook stores the id 7 as 7.0
        return numbers
    return pa.array(["" if value is None else _text(value) for value in values])
