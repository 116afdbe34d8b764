"""A repaired table is training data: it has the input's format, and differs only where it was repaired."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from pyarrow.parquet import read_metadata, write_table

from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.cells import taken
from timberguard.readers.formats import DECOMPRESSORS
from timberguard.readers.parquet import load_parquet, parts_of
from timberguard.storage import write_atomically
from timberguard.writers.edits import Edits
from timberguard.writers.reshaped import write_votes
from timberguard.writers.text import edited_text
from timberguard.writers.workbook import edited_workbook

# The first of each is the usual one.
_SUFFIXES = {
    "csv": [".csv", ".tsv", ".tab"],
    "parquet": [".parquet", ".pq"],
    "excel": [".xlsx"],
    "json": [".json", ".jsonl", ".ndjson"],
    "arff": [".arff"],
    "libsvm": [".svm", ".libsvm", ".svmlight", ".txt"],
}


def repaired_name(table: Table, stem: str = "repaired", *, per_item: bool = False) -> str:
    """The file name for `write_repaired`. Compressed text is written unpacked."""
    is_csv = (per_item or table.cells.annotators) and table.settings.format != "parquet"
    path, fitting = table.path, _SUFFIXES["csv" if is_csv else table.settings.format or "csv"]
    suffix = (Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()
    return stem + (suffix if suffix in fitting else fitting[0])


def write_repaired(table: Table, labels: ArrayLike, path: Path, *, keep: ArrayLike | None = None) -> None:
    """Write the table's file again with these labels, and only the table's rows under the mask `keep`."""
    edits = Edits.of(table, labels, keep)
    if table.cells.annotators:
        write_votes(table, edits, path)
        return
    now = table.path.stat()
    if (now.st_size, now.st_mtime_ns) != table.cells.stamp or table.path.is_fifo():
        raise InputError(f"{table.path} has changed since it was read, or is a pipe. Run again on a file.")
    binary_formats = {"parquet": _edited_parquet, "excel": edited_workbook}
    edited = binary_formats.get(str(table.settings.format), edited_text)
    write_atomically(path, edited(table, edits))


def write_scan_repair(table: Table, suspects: pd.DataFrame, path: Path) -> None:
    """`write_repaired`, by the `action` that a scan's table gives each row."""
    labels = suspects["likely_label"].where(suspects["action"] == "relabel", suspects["label"])
    write_repaired(table, labels, path, keep=suspects["action"] != "drop")


def _edited_parquet(table: Table, edits: Edits) -> bytes:
    stored = load_parquet(table.path, store_index=table.path.is_dir() or len(edits.dropped) > 0)
    rows, sources = edits.applied_to(len(stored))
    place = list(table.cells.columns).index(table.label)
    columns = [taken(column, sources if at == place else rows) for at, column in enumerate(stored.columns)]
    edited = pa.table(columns, schema=stored.schema)
    about = read_metadata(parts_of(table.path)[0])
    codec = about.row_group(0).column(0).compression if about.num_row_groups else "SNAPPY"
    write_table(edited, sink := pa.BufferOutputStream(), compression=codec.replace("UNCOMPRESSED", "NONE"))
    return sink.getvalue().to_pybytes()
