"""What a reviewer sees of a row. The scan's opinion is no part of it, as it would only sway them."""

from collections.abc import Sequence

import pandas as pd

from timberguard.readers import Table
from timberguard.readers.spelling import match
from timberguard.reviewing.store import Question, SavedReview

OWN_COLUMNS = ("row", "line", "label", "answer", "key")
_LONGEST = 2_000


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
