"""A repaired table is training data: it has the input's format, and differs only where it was repaired."""

from pathlib import Path

import pyarrow as pa
from numpy.typing import ArrayLike

from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.formats import DECOMPRESSORS
from timberguard.readers.parquet import open_parquet
from timberguard.runner import write_atomically
from timberguard.writers.edits import Edits
from timberguard.writers.text import edited_text
from timberguard.writers.workbook import edited_workbook

# The first of each is the usual one. Old and open workbooks (.xls, .xlsb, .ods) come back as CSV.
_SUFFIXES = {
    "csv": [".csv", ".tsv", ".tab"],
    "parquet": [".parquet", ".pq"],
    "excel": [".csv", ".xlsx", ".xlsm"],
    "arff": [".arff"],
    "libsvm": [".svm", ".libsvm", ".svmlight", ".txt"],
}


def repaired_name(table: Table, stem: str = "repaired") -> str:
    """The file name for `write_repaired`. Compressed text is written unpacked."""
    path, fitting = table.path, _SUFFIXES[table.settings.format or "csv"]
    suffix = (Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()
    return stem + (suffix if suffix in fitting else fitting[0])


def write_repaired(table: Table, labels: ArrayLike, path: Path, *, keep: ArrayLike | None = None) -> None:
    """Write the table's file again with these labels, and only the table's rows under the mask `keep`."""
    edits, now = Edits.of(table, labels, keep), table.path.stat()
    if (now.st_size, now.st_mtime_ns) != table.cells.stamp or table.path.is_fifo():
        raise InputError(f"{table.path} has changed since it was read, or is a pipe. Run again on a file.")
    if table.settings.format == "parquet":
        content = _edited_parquet(table, edits)
    elif table.settings.format != "excel":
        content = edited_text(table, edits)
    elif repaired_name(table).endswith(".csv"):
        content = _as_csv(table, edits)
    else:
        content = edited_workbook(table, edits)
    write_atomically(path, content)


def _edited_parquet(table: Table, edits: Edits) -> bytes:
    from pyarrow.parquet import read_metadata, write_table

    dataset = open_parquet(table.path)
    stored, place = dataset.to_table(), list(table.cells.columns).index(table.label)
    positions = table.cells.lines - 1  # the reader skips rows that are all empty
    in_file = Edits(*(positions[rows] for rows in edits))
    rows, sources = in_file.applied_to(len(stored))
    labels = stored.column(place).take(sources)
    edited = stored.take(rows) if len(edits.dropped) else stored
    edited = edited.set_column(place, stored.field(place), labels)
    about = read_metadata(dataset.files[0])
    codec = about.row_group(0).column(0).compression if about.num_row_groups else "SNAPPY"
    write_table(edited, sink := pa.BufferOutputStream(), compression=codec.replace("UNCOMPRESSED", "NONE"))
    return sink.getvalue().to_pybytes()


def _as_csv(table: Table, edits: Edits) -> bytes:
    rows, sources = edits.applied_to(len(table.cells.lines))
    frame = table.original.loc[rows].assign(**{table.label: table.original[table.label].loc[sources].array})
    return frame.to_csv(index=False).encode()
