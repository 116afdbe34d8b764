"""What a reviewer sees of the rows to check. The scan's opinion would sway them, so it is no part of it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from timberguard.readers import Table
from timberguard.readers.spelling import match
from timberguard.reviewing.folder import ReviewFolder
from timberguard.reviewing.store import Question, SavedReview
from timberguard.writers.sheet import as_sheet

SHEET_NAME = "review.csv"
OWN_COLUMNS = ("row", "line", "label", "answer", "key")
_LONGEST = 2_000


def sheet_of(
    review: ReviewFolder, rows: Sequence[int], *, again: bool = False, numbered: bool = True
) -> bytes:
    """The sheet that asks about the rows at these positions. The review records them as shown.

    A table that was gathered from several files has no row numbers that would mean anything to a reader.
    """
    part = review.table.take(rows)
    values = shown_values(review.table, rows)
    ids = values.iloc[:, : part.ids.shape[1]]
    where = pd.DataFrame({"row": part.y.index, "line": part.lines.array})
    asked = pd.DataFrame({"label": part.y.array, "answer": ""})
    keys = pd.DataFrame({"key": [review.show(row, again=again) for row in rows]})
    sheet = pd.concat([where, ids, asked, values.drop(columns=ids.columns), keys], axis=1)
    return as_sheet(sheet if numbered else sheet.drop(columns="row"))


def sheets_in(folder: Path) -> list[Path]:
    """The sheet, also if a spreadsheet has saved it in a format of its own."""
    saved = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
    return sorted(path for path in folder.iterdir() if path.stem == "review" and path.suffix.lower() in saved)


def shown_values(table: Table, rows: Sequence[int]) -> pd.DataFrame:
    """The rows at these positions as text, the ids first."""
    part = table.take(rows)
    if table.cells.sparse is not None:
        pairs = (zip(row.indices + table.cells.first_feature, row.data, strict=True) for row in part.X)
        values = pd.DataFrame({"features": [" ".join(f"{at}:{n:g}" for at, n in row) for row in pairs]})
    else:
        hidden = {table.label, *(name for name, why in table.left_out.items() if why in ("empty", "dropped"))}
        names = dict.fromkeys([*part.ids, *(name for name in part.original if name not in hidden)])
        values = part.original[list(names)].reset_index(drop=True).astype("str").fillna("")
    values = values.rename(columns=heading)
    return values.apply(lambda column: column.astype("str").str.strip().str[:_LONGEST])


def saved_values(saved: SavedReview, question: Question) -> dict[str, str]:
    """The same for a row that has left the table, as far as the review has kept it."""
    texts = {}
    for (name, kind), value in zip(saved.columns.items(), question.values, strict=True):
        if value is not None and kind != "sparse":
            texts[heading(name)] = str(pd.Timestamp(value, unit="s") if kind == "date" else value)[:_LONGEST]
    return texts


def heading(name: str) -> str:
    return f"{name} (data)" if match(name, OWN_COLUMNS) else name
