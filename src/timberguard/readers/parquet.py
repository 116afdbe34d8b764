"""Parquet, as one file or as a folder of parts."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile, read_metadata

from timberguard.errors import InputError
from timberguard.readers.cells import Cells, gather
from timberguard.readers.limits import check_limit, check_shape


def parts_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (part for part in path.rglob("*") if part.suffix in (".parquet", ".pq") and part.is_file())
    parts = sorted(p for p in found if not any(name[0] in "._" for name in p.relative_to(path).parts))
    if not parts:
        raise InputError(f"{path} is a folder, and holds no Parquet files.")
    return parts


def load_parquet(path: Path, *, store_index: bool = True) -> pa.Table:
    """The rows of every part, with the columns of any. Folders such as year=2024 give columns too."""
    import pyarrow.dataset as ds

    options = {"partitioning": "hive", "partition_base_dir": str(path)} if path.is_dir() else {}
    stored = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    dataset = ds.dataset(parts_of(path), format=stored, **options)
    parts = list(dataset.get_fragments())
    schemas = [part.physical_schema for part in parts]
    schema = common_schema([dataset.schema, *schemas])
    tables = [
        part.to_table(schema=schema).replace_schema_metadata(own.metadata)
        for part, own in zip(parts, schemas, strict=True)
    ]
    if store_index and not all(map(_only_counts_rows, tables, np.cumsum([0, *map(len, tables)]))):
        tables = list(map(_with_index_column, tables))
    return pa.concat_tables(tables, promote_options="permissive")


def common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """The columns of any, with the metadata of the last."""
    versions: dict[str, list[pa.Field]] = {}
    for field in chain(*schemas):
        versions.setdefault(field.name, []).append(field)
    return pa.schema(map(_common_field, versions.values()), schemas[-1].metadata)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """With gaps in the columns that it lacks."""
    columns = [
        table[each.name] if each.name in table.column_names else pa.nulls(len(table), each.type)
        for each in schema
    ]
    return pa.table(columns, schema.names).cast(schema)


def _common_field(versions: list[pa.Field]) -> pa.Field:
    """The type that holds a column in every part. Text holds any other."""
    try:
        return pa.unify_schemas([pa.schema([field]) for field in versions], promote_options="permissive")[0]
    except pa.ArrowTypeError:
        has_text = any("string" in str(field.type) for field in versions)
        return pa.field(versions[0].name, pa.large_string()) if has_text else versions[0]


def _index_columns(table: pa.Table) -> list[Any]:
    """How pandas has stored its index: each part as a column's name, or as a dict for a range."""
    return (table.schema.pandas_metadata or {}).get("index_columns", [])


def _range_index(table: pa.Table) -> pd.RangeIndex | None:
    """pandas keeps evenly spaced ids in the metadata alone, and forgets them once a row is dropped."""
    for about in _index_columns(table):
        if isinstance(about, dict):
            index = pd.RangeIndex(about["start"], about["stop"], about["step"], name=about["name"])
            return index if len(index) == len(table) else None
    return None


def _only_counts_rows(table: pa.Table, rows_before: int) -> bool:
    if (index := _range_index(table)) is None:
        return not any(isinstance(part, str) for part in _index_columns(table))
    return index.name is None and index.step == 1 and index.start in (0, rows_before)


def _with_index_column(table: pa.Table) -> pa.Table:
    if (index := _range_index(table)) is None:
        return table
    name = "__index_level_0__" if index.name is None else str(index.name)
    if name in table.column_names:  # another part stores it as a column, or the frame had it twice
        is_empty = table[name].null_count == len(table)
        table, name = (table.drop_columns(name), name) if is_empty else (table, "__index_level_0__")
    about = table.schema.pandas_metadata | {"index_columns": [name]}
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    about["columns"].append({"name": index.name, "field_name": name, **types})
    metadata = table.schema.metadata | {b"pandas": json.dumps(about)}
    return table.append_column(name, pa.array(index.to_numpy())).replace_schema_metadata(metadata)


def read_parquet(path: Path) -> Cells:
    _check_size(parts_of(path))
    table = load_parquet(path)
    cells = gather(table.column_names, list(map(_declared, table.columns)), np.arange(len(table)) + 1, [])
    cells.index, cells.metadata = _index_columns(table), table.schema.metadata
    by_pandas = table.schema.pandas_metadata or {}
    for about in by_pandas.get("columns", []):  # Only this tells that numbers are unordered categories.
        name, is_category = about.get("field_name"), about["pandas_type"] == "categorical"
        if is_category and name in cells.columns and not (about["metadata"] or {}).get("ordered"):
            cells.columns[name] = cells.columns[name].dictionary_encode()
    return cells


def _check_size(parts: list[Path]) -> None:
    """Refuse what would unpack beyond the limits. A text that many rows repeat is stored only once."""
    rows = size = 0
    columns: set[str] = set()
    for part in parts:
        about = read_metadata(part)
        columns |= {column.path for column in about.schema}
        check_shape(rows := rows + about.num_rows, len(columns))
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
