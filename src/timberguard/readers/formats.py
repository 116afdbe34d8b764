"""From a file of any format to its cells."""

import re
from pathlib import Path

from timberguard.errors import InputError
from timberguard.readers.arff import read_arff
from timberguard.readers.cells import WRITTEN, Cells
from timberguard.readers.delimited import read_csv
from timberguard.readers.libsvm import read_libsvm
from timberguard.readers.numbers import decimal_mark
from timberguard.readers.parquet import read_parquet
from timberguard.readers.settings import Settings
from timberguard.readers.text import decoded, encoding_of, read_bytes
from timberguard.readers.workbook import read_workbook

_ARFF_START = re.compile(rb"(?i)(\s*+%.*+)*+\s*+@relation")
_LIBSVM_START = re.compile(
    rb"(\s*+(#.*+|[-+]?[\d.]++[ \t]*+\n))*+\s*+[-+]?[\d.]++([ \t]++\w++:[-+\w.]++)++[ \t]*+(#|\n|$)"
)


def read_cells(path: Path, settings: Settings, like: Cells | None = None) -> Cells:
    """Read the file, and fill in the settings that it settles."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if settings.format is None and (path.is_dir() or path.suffix.lower() in (".parquet", ".pq")):
        settings.format = "parquet"
    elif settings.format is None and path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        settings.format = "excel"
    try:
        stamp = path.stat()
        if settings.format in ("parquet", "excel"):
            cells = read_parquet(path) if settings.format == "parquet" else read_workbook(path, settings)
        else:
            cells = _read_text(path, settings, like)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"Cannot read {path} as {settings.format or 'text'}: {str(error)[:300]}") from error
    cells.stamp = stamp.st_size, stamp.st_mtime_ns
    if settings.decimal is None:
        written = [column for column in cells.columns.values() if column.type == WRITTEN]
        settings.decimal = decimal_mark(written, settings.separator)
        cells.notes += ["The decimal mark is a comma."] if settings.decimal == "," else []
    return cells


def _read_text(path: Path, settings: Settings, like: Cells | None) -> Cells:
    text = read_bytes(path)
    settings.encoding = settings.encoding or encoding_of(text)
    text = decoded(text, settings.encoding)
    if settings.format is None:
        is_arff, is_libsvm = _ARFF_START.match(text), _LIBSVM_START.match(text)
        settings.format = "arff" if is_arff else "libsvm" if is_libsvm else "csv"
    if settings.format == "libsvm":
        return read_libsvm(text, settings, like)
    cells = (read_arff if settings.format == "arff" else read_csv)(text, settings)
    if settings.encoding == "cp1252":
        cells.notes.append("The text was read as Windows-1252 (--encoding names another).")
    return cells
