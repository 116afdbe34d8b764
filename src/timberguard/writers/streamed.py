"""A table that is no edit of one file, in a given format. Parquet and CSV go a chunk at a time."""

import codecs
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter
from scipy import sparse

from timberguard.errors import InputError
from timberguard.readers.settings import ReadSettings
from timberguard.storage import plain, replacing
from timberguard.writers.text import arff_value
from timberguard.writers.workbook import workbook_of

_EXACT_IN_FLOATS = 2**53


def write_stream(
    chunks: Iterable[pa.Table], schema: pa.Schema, settings: ReadSettings, path: Path, *, has_header: bool
) -> None:
    with replacing(path) as file:
        if settings.format == "parquet":
            with ParquetWriter(file, schema) as writer:
                for chunk in chunks:
                    writer.write_table(chunk)
        elif settings.format == "csv":
            _write_csv(chunks, settings, has_header, file)
        elif settings.format == "excel":
            rows = (list(record.values()) for record in _records(chunks))
            file.write(workbook_of([*[schema.names] * has_header, *rows], settings.sheet))
        elif settings.format == "arff":
            file.write(_arff(pd.concat(map(_frame, chunks))).encode())
        else:
            lines = [json.dumps(plain(record), ensure_ascii=False) for record in _records(chunks)]
            is_array = path.suffix == ".json"
            file.write(
                ("[\n" + ",\n".join(lines) + "\n]\n" if is_array else "\n".join(lines) + "\n").encode()
            )


def write_libsvm(X: Any, labels: np.ndarray, first_feature: int, path: Path) -> None:
    matrix = sparse.csr_array(X if sparse.issparse(X) else X.fillna(0).to_numpy(float))
    with replacing(path) as file:
        for label, start, end in zip(labels, matrix.indptr, matrix.indptr[1:], strict=False):
            pairs = zip(matrix.indices[start:end] + first_feature, matrix.data[start:end], strict=True)
            file.write(
                " ".join([str(label), *(f"{at}:{value}".removesuffix(".0") for at, value in pairs)]).encode()
                + b"\n"
            )


def _frame(chunk: pa.Table) -> pd.DataFrame:
    """Whole numbers are written without a point, even beside gaps."""
    frame = chunk.replace_schema_metadata().to_pandas()
    for name, column in frame.select_dtypes(float).items():
        if ((column.dropna() % 1 == 0) & (column.dropna().abs() < _EXACT_IN_FLOATS)).all():
            frame[name] = column.astype("Int64")
    return frame


def _records(chunks: Iterable[pa.Table]) -> Iterator[dict[Any, Any]]:
    for frame in map(_frame, chunks):
        yield from frame.astype(object).where(frame.notna(), None).to_dict("records")


def _write_csv(chunks: Iterable[pa.Table], settings: ReadSettings, has_header: bool, file: BinaryIO) -> None:
    encoder = codecs.getincrementalencoder(settings.encoding or "utf-8")()
    layout: dict[str, Any] = {"sep": settings.separator or ",", "decimal": settings.decimal or "."}
    for number, frame in enumerate(map(_frame, chunks)):
        text = frame.to_csv(index=False, header=has_header and number == 0, lineterminator="\n", **layout)
        try:
            file.write(encoder.encode(text))
        except UnicodeEncodeError as error:
            raise InputError(
                f"{text[error.start]!r} cannot be written in {settings.encoding}, the first file's encoding."
            ) from None


def _arff(frame: pd.DataFrame) -> str:
    head, cells = ["@relation train"], []
    for name, column in frame.items():
        texts = column.astype("str").map(arff_value, na_action="ignore")
        if pd.api.types.is_datetime64_any_dtype(column):
            kind, texts = "date", column.dt.strftime("%Y-%m-%dT%H:%M:%S")
        elif column.dtype.kind in "iuf" and name != frame.columns[-1]:
            kind = "numeric"
        else:
            kind = "{" + ",".join(sorted(texts.dropna().unique())) + "}"
        head.append(f"@attribute {arff_value(str(name))} {kind}")
        cells.append(texts.fillna("?"))
    return "\n".join([*head, "@data", *map(",".join, zip(*cells, strict=True))]) + "\n"
