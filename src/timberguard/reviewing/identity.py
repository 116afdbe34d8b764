"""Finding a row again by what it holds, wherever it now stands."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data.hashing import row_hashes
from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.features import distinct_texts, read_feature
from timberguard.readers.spelling import match
from timberguard.reviewing.store import Question
from timberguard.storage import plain

_COUNTER = re.compile(r"(?i)index|unnamed: \d+|__index_level_\d+__")


def identifying_columns(table: Table) -> dict[str, str]:
    """Ids, roles and features. A saved index is left out, as it only tells where the row stood."""
    if table.cells.sparse is not None:
        return {"features": "sparse"}
    columns = {name: "text" if kind == "category" else kind for name, kind in table.kinds.items()}
    for name, reason in table.left_out.items():
        if reason == "id" and name not in table.cells.unnamed and not _COUNTER.fullmatch(name):
            columns[name] = "id"
        elif reason in ("group", "reporter"):
            columns[name] = "text"
        elif reason == "time":
            columns[name] = "date" if table.roles["times"].dtype.kind == "M" else "number"
    return columns


class Contents:
    """What each row of a table holds in these columns, whatever the spelling of its numbers and dates."""

    def __init__(self, table: Table, columns: Mapping[str, str]) -> None:
        self._table, self._columns = table, columns
        values = {name: _values(table, name, kind) for name, kind in columns.items()}
        self._frame = pd.DataFrame(values, copy=False)
        self.hashes = row_hashes(self._frame)

    def question(self, row: int) -> Question:
        values = plain(self._frame.iloc[row].tolist())
        return Question(row, int(self._table.lines.iloc[row]), str(self._table.y.iloc[row]), values)

    def locate(self, questions: Mapping[str, Question], answers: Mapping[str, Any]) -> dict[str, int]:
        """The position of each question's row, if it is still there. No two questions share a row.

        Identical rows are told apart by their labels, and then by their places.
        """
        asked = pd.DataFrame([each.values for each in questions.values()], columns=self._frame.columns)
        hashes = dict(zip(questions, row_hashes(asked).tolist(), strict=True))
        rows = np.flatnonzero(np.isin(self.hashes, np.array(list(hashes.values()), np.uint64)))
        free: dict[int, dict[str, dict[int, None]]] = {}
        for row, label in zip(rows.tolist(), self._table.y.iloc[rows], strict=True):
            free.setdefault(int(self.hashes[row]), {}).setdefault(str(label), {})[row] = None
        found: dict[str, int] = {}
        for keys in (list(answers), [key for key in questions if key not in answers]):
            for fit in ("place", "label", "answer", "content"):
                for key in (key for key in keys if key not in found):
                    question, by_label = questions[key], free.get(hashes[key], {})
                    wanted = str(answers.get(key)) if fit == "answer" else question.label
                    labels = list(by_label) if fit == "content" else [wanted]
                    alike = next((by_label[label] for label in labels if by_label.get(label)), {})
                    if (row := question.row if fit == "place" else next(iter(alike), -1)) in alike:
                        found[key] = row
                        del alike[row]
        return found

    def what_became_of(self, question: Question) -> str:
        """For an error about a row that was not found."""
        name, before = self._table.path.name, dict(zip(self._columns, question.values, strict=True))
        ids = [column for column, kind in self._columns.items() if kind == "id"]
        same_ids = (self._frame[ids] == [before[column] for column in ids]).all(axis=1) if ids else []
        for row in np.flatnonzero(same_ids)[:1]:
            now = self.question(int(row))
            for (column, old), new in zip(before.items(), now.values, strict=True):
                if old != new:
                    return f"Line {now.line} of {name} has changed since its review, in column {column!r}."
        return f"The row that was on line {question.line} of {name} has changed since its review, or is gone."


def _values(table: Table, wanted: str, kind: str) -> Any:
    if kind == "sparse" and table.cells.sparse is not None:
        return pd.array(row_hashes(table.X).astype(str), dtype="str")
    if (name := match(wanted, table.cells.columns)) is None:
        raise InputError(
            f"The review knows its rows by the column {wanted!r}, which {table.path.name} lacks. "
            "If this is another table, give its review a folder of its own."
        )
    rows = table.y.index
    if kind in ("text", "id"):
        texts, places = distinct_texts(table.cells, name)
        return texts.fillna("").array.take(places[rows])
    if table.kinds.get(name) == kind:
        values = table.X[name].to_numpy()
    else:
        values = read_feature(table.cells, name, table.settings, kind)[1][rows]
    if kind == "date":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return values.astype(float)
