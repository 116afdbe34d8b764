"""Writing the sheet of rows to check, and putting earlier ones away."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from timberguard.reviewing.filled_sheet import read_answers
from timberguard.reviewing.folder import ReviewFolder
from timberguard.reviewing.shown import shown_values
from timberguard.storage import write_atomically
from timberguard.writers.sheet import as_sheet

SHEET_NAME = "review.csv"


def replace_sheet(review: ReviewFolder, rows: Sequence[int]) -> None:
    """Ask about these rows. Earlier sheets are put away, and never deleted: they may hold notes."""
    path, content = review.path.with_name(SHEET_NAME), _questions(review, rows) if rows else None
    review.save()  # first, so that every key on a sheet is on record
    for sheet in sheets_in(path.parent):
        if sheet.read_bytes() != content:
            for key, answer in read_answers(review, sheet, amend=True).items():
                if key not in review.saved.answers:  # saved while this run was at work
                    review.record(key, answer)
                    review.save()
            _put_away(sheet)
    if content is not None and not path.exists():
        write_atomically(path, content)


def _questions(review: ReviewFolder, rows: Sequence[int]) -> bytes:
    table, values = review.table, shown_values(review.table, rows)
    ids, part = values.iloc[:, : table.ids.shape[1]], table.take(rows)
    where = pd.DataFrame({"row": part.y.index, "line": part.lines.array})
    asked = pd.DataFrame({"label": part.y.array, "answer": ""})
    keys = pd.DataFrame({"key": list(map(review.show, rows))})
    sheet = pd.concat([where, ids, asked, values.drop(columns=ids.columns), keys], axis=1)
    return as_sheet(sheet).encode("utf-8-sig")  # Excel reads UTF-8 only after a byte-order mark


def sheets_in(folder: Path) -> list[Path]:
    """The sheet, also if a spreadsheet has saved it in a format of its own."""
    saved = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
    return sorted(path for path in folder.iterdir() if path.stem == "review" and path.suffix.lower() in saved)


def _put_away(sheet: Path) -> None:
    (folder := sheet.parent / "sheets").mkdir(exist_ok=True)
    names = (folder / f"review-{number:03}{sheet.suffix}" for number in count(1))
    sheet.rename(next(name for name in names if not name.exists()))
