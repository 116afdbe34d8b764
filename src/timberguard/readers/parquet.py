"""Parquet, as one file or as a folder of parts."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.limits import check_limit, check_shape


def open_parquet(path: Path) -> Any:
    """The file or the folder's parts as an Arrow dataset. Folders such as year=2024 give columns."""
    import pyarrow.dataset as ds

    stored = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    if not path.is_dir():
        return ds.dataset(path, format=stored)
    found = (part for part in path.rglob("*") if part.suffix in (".parquet", ".pq") and part.is_file())
    parts = sorted(p for p in found if not any(name[0] in "._" for name in p.relative_to(path).parts))
    if not parts:
        raise InputError(f"{path} is a folder, and holds no Parquet files.")
    return ds.dataset(parts, format=stored, partitioning="hive", partition_base_dir=str(path))


def read_parquet(path: Path) -> Cells:
    dataset = open_parquet(path)
    _check_size(dataset.files)
    table = dataset.to_table()
    cells = gather(table.column_names, list(map(_declared, table.columns)), np.arange(len(table)) + 1, [])
    by_pandas = table.schema.pandas_metadata or {}
    cells.index = by_pandas.get("index_columns", [])
    for about in by_pandas.get("columns", []):  # Only this tells that numbers are unordered categories.
        name, is_category = about.get("field_name"), about["pandas_type"] == "categorical"
        if is_category and name in cells.columns and not (about["metadata"] or {}).get("ordered"):
            cells.columns[name] = cells.columns[name].dictionary_encode()
    return cells


def _check_size(parts: list[str]) -> None:
    """Refuse what would unpack beyond the limits. A text that many rows repeat is stored only once."""
    from pyarrow.parquet import ParquetFile, read_metadata

    rows = size = 0
    for part in parts:
        about = read_metadata(part)
        check_shape(rows := rows + about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        chunks = [group.column(place) for group in groups for place in range(about.num_columns)]
        check_limit("cells", sum(chunk.num_values for chunk in chunks))
        check_limit("bytes", sum(chunk.total_uncompressed_size for chunk in chunks))
        for chunk in chunks:
            mean = chunk.total_uncompressed_size / (chunk.num_values + 1)
            check_limit("bytes in a cell", mean, f"Column {chunk.path_in_schema!r}")
        size += sum(about.num_rows * max(column.length, 0) for column in about.schema)
        check_limit("bytes", size)
        texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
        packed = {chunk.path_in_schema for chunk in texts if any("DELTA" in way for way in chunk.encodings)}
        coded = {chunk.path_in_schema for chunk in texts} - packed
        for names, batch_rows in [(coded, 2**17), (packed, 64)]:
            with ParquetFile(part, read_dictionary=list(coded)) as file:
                for batch in file.iter_batches(batch_rows, columns=list(names)) if names else []:
                    check_limit("bytes", size := size + sum(map(_unpacked_size, batch.columns)))


def _unpacked_size(values: pa.Array) -> int:
    if pa.types.is_nested(values.type):
        inner = values.flatten() if pa.types.is_struct(values.type) else [values.values]
        return sum(map(_unpacked_size, inner))
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes


def _declared(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Text of every kind, UUIDs and raw bytes included, as the one type of declared text."""
    if pa.types.is_nested(column.type) or not any(kind in str(column.type) for kind in ("binary", "uuid")):
        return column.cast(pa.string()) if column.type in (pa.large_string(), pa.string_view()) else column
    values = (v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in column.to_pylist())
    return pa.array([value and str(value) for value in values], pa.string())
