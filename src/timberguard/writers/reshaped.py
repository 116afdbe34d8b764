"""Repaired tables whose rows are not the file's: a row per vote, or per item. They are Parquet or CSV."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import write_table

from timberguard.readers import Table
from timberguard.readers.cells import taken
from timberguard.readers.spelling import unused_name
from timberguard.storage import write_atomically
from timberguard.writers.edits import Edits
from timberguard.writers.sheet import as_sheet


def write_votes(table: Table, edits: Edits, path: Path) -> None:
    _write(table, _edited(table, edits), path)


def write_items(table: Table, items: pd.DataFrame, path: Path) -> None:
    """A row per item, labelled with its consensus. `items` has each vote's item, consensus and confidence."""
    is_first = ~items["item"].duplicated().to_numpy()
    edits = Edits.of(table, items["consensus"], is_first)
    edits = edits._replace(dropped=np.union1d(edits.dropped, table.cells.unlabelled))
    kept = {table.label, *table.kinds, *table.item_columns(items["item"])}
    columns = {name: column for name, column in _edited(table, edits).items() if name in kept}
    # When the table is read again, the last column is the label, and one of this name is no feature.
    label, name = columns.pop(table.label), unused_name("labelling_confidence", columns)
    confidence = items["confidence"][is_first].round(4)
    if table.settings.decimal == "," and table.settings.format == "csv":
        confidence = confidence.astype("str").str.replace(".", ",")
    _write(table, columns | {name: pa.chunked_array([pa.array(confidence)]), table.label: label}, path)


def _edited(table: Table, edits: Edits) -> dict[str, pa.ChunkedArray]:
    rows, sources = edits.applied_to(len(table.cells.lines))
    columns = table.cells.columns.items()
    return {name: taken(column, sources if name == table.label else rows) for name, column in columns}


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
