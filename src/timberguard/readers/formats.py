"""From a file of any format, compression and encoding to its cells."""

import bz2
import gzip
import lzma
import re
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from timberguard.errors import InputError
from timberguard.readers.arff import read_arff
from timberguard.readers.cells import WRITTEN, Cells
from timberguard.readers.delimited import read_csv
from timberguard.readers.libsvm import read_libsvm
from timberguard.readers.limits import LIMITS, check_limit
from timberguard.readers.parquet import read_parquet
from timberguard.readers.records import read_json
from timberguard.readers.settings import ReadSettings
from timberguard.readers.values import decimal_mark
from timberguard.readers.workbook import read_workbook

DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BY_SUFFIX: dict[str, Any] = dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")
_BY_SUFFIX |= dict.fromkeys([".parquet", ".pq"], "parquet")
_BY_SUFFIX |= dict.fromkeys([".json", ".jsonl", ".ndjson"], "json")
_JSON = rb'\s*+(\[\s*+\[|(\[\s*+)?\{\s*+")'
_ARFF = rb"(?i)(\s*+%.*+)*+\s*+@relation"
_LIBSVM = rb"(\s*+(#.*+|[-+]?[\d.]++[ \t]*+\n))*+\s*+[-+]?[\d.]++([ \t]++\w++:[-+\w.]++)++[ \t]*+(#|\n|$)"
_BY_START: dict[bytes, Any] = {_JSON: "json", _ARFF: "arff", _LIBSVM: "libsvm"}


def read_cells(path: Path, settings: ReadSettings, like: Cells | None = None) -> Cells:
    """Read the file, and fill in the settings that it settles."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    settings.format = settings.format or ("parquet" if path.is_dir() else _BY_SUFFIX.get(path.suffix.lower()))
    try:
        stamp = path.stat()
        if settings.format in ("parquet", "excel"):
            cells = read_parquet(path) if settings.format == "parquet" else read_workbook(path, settings)
        else:
            cells = _read_text(_decoded(read_bytes(path), settings), settings, like)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"Cannot read {path} as {settings.format or 'text'}: {str(error)[:300]}") from error
    cells.stamp = stamp.st_size, stamp.st_mtime_ns
    if settings.decimal is None:
        written = [column for column in cells.columns.values() if column.type == WRITTEN]
        settings.decimal = decimal_mark(written, settings.separator)
        if settings.decimal == ",":
            cells.notes.append("The decimal mark is a comma.")
    return cells


def read_bytes(path: Path) -> bytes:
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
        content: bytes = file.read(LIMITS["bytes"] + 1)
    check_limit("bytes", len(content))
    return content


def _decoded(content: bytes, settings: ReadSettings) -> bytes:
    """The text in UTF-8, with plain line ends and no byte-order mark."""
    if settings.encoding is None and not content.isascii():
        # How plausible a table's text looks is no guide, so the library gets next to no sample to judge.
        usual = ["utf_8", "utf_16", "cp1252"]
        found = from_bytes(content, 1, 1, threshold=10, cp_isolation=usual, preemptive_behaviour=False).best()
        if found and (found.encoding != "cp1252" or content.decode(errors="ignore").isascii()):
            settings.encoding = found.encoding  # Windows-1252 that holds UTF-8 letters is damaged UTF-8.
    try:
        if settings.encoding or not content.isascii():
            content = content.decode(settings.encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        line, byte = content.count(b"\n", 0, error.start) + 1, content[error.start]
        raise InputError(
            f"Line {line} has a byte ({byte:#04x}) that is not {settings.encoding or 'UTF-8'} text. "
            "Remove it, or name the file's --encoding or its --format."
        ) from None
    if content.count(b"\0", 0, 40) > 10:
        raise InputError("The file is not text in a usual encoding. Name its --encoding or its --format.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _read_text(text: bytes, settings: ReadSettings, like: Cells | None) -> Cells:
    if settings.format is None:
        settings.format = next((name for start, name in _BY_START.items() if re.match(start, text)), "csv")
    if settings.format == "libsvm":
        return read_libsvm(text, settings, like)
    cells = {"arff": read_arff, "json": read_json}.get(settings.format, read_csv)(text, settings)
    if settings.encoding == "cp1252":
        cells.notes.append("The text was read as Windows-1252 (--encoding names another).")
    return cells
