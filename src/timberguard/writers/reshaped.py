"""Repaired tables whose rows are not the file's: a row per vote, or per item. They are Parquet or CSV."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import write_table

from timberguard.readers import Table
from timberguard.readers.cells import taken
from timberguard.storage import write_atomically
from timberguard.writers.edits import Edits
from timberguard.writers.sheet import as_sheet


def write_votes(table: Table, edits: Edits, path: Path) -> None:
    rows, sources = edits.applied_to(len(table.cells.lines))
    columns = table.cells.columns.items()
    _write(
        table,
        {name: taken(column, sources if name == table.label else rows) for name, column in columns},
        path,
    )


def _write(table: Table, columns: dict[str, pa.ChunkedArray], path: Path) -> None:
    if table.settings.format == "parquet":
        write_table(pa.table(columns), sink := pa.BufferOutputStream())
        write_atomically(path, sink.getvalue().to_pybytes())
        return
    frame = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    if table.settings.format == "excel":  # Its text was no formula, and must not become one.
        write_atomically(path, as_sheet(frame))
    else:  # The cells are as written, so their decimal mark needs the file's separator.
        write_atomically(
            path, frame.to_csv(index=False, sep=table.settings.separator or ",", lineterminator="\n")
        )
