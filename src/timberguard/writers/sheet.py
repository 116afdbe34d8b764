"""CSV files that people open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from timberguard.storage import write_atomically

# pandas hands these to RE2, which takes linear time.
_FORMULA_START = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"\s*[+-]?(\d[\d.,]*|[.,]\d+)?([eE][+-]?\d+)?%?\s*"


def write_sheet(frame: pd.DataFrame, path: Path) -> None:
    write_atomically(path, as_sheet(frame))


def as_sheet(frame: pd.DataFrame) -> bytes:
    """A table without its index. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[name] = _inert(frame[name])
    safe.columns = _inert(frame.columns.to_series())
    return safe.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")  # Excel needs the mark


def _inert(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    return text.mask(text.str.match(_FORMULA_START) & ~text.str.fullmatch(_NUMBER), "'" + text)
