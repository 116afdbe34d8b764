"""Finding a row again by its ids and values, wherever it now stands."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data.hashing import row_hashes
from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.features import cell_texts, distinct_texts, read_feature
from timberguard.readers.spelling import match
from timberguard.reviewing.store import Question
from timberguard.storage import plain

_SAVED_INDEX = re.compile(r"(?i)index|unnamed: \d+|__index_level_\d+__")


def identifying_columns(table: Table) -> dict[str, str]:
    """Ids, roles and features, each with how it is read."""
    if table.cells.sparse is not None:
        return {"features": "sparse"}
    kinds = dict(table.kinds)
    for name, reason in table.left_out.items():
        if reason == "id":
            kinds[name] = "id"
        elif reason in ("group", "reporter"):
            kinds[name] = "text"
        elif reason == "time":
            kinds[name] = read_feature(table.cells.labelled(), name, table.settings, "any")[0]
    return {name: "text" if kind == "category" else kind for name, kind in kinds.items()}


class Contents:
    """What each row of a table holds in these columns, whatever the spelling of its numbers and dates.

    A column that counts the rows may be a lasting id, or be renumbered at each export. It serves as an id
    until one of its numbers turns up on another row. From then on, values that no other row shares also do.
    """

    def __init__(self, table: Table, columns: Mapping[str, str]) -> None:
        self._table, self._columns = table, columns
        values = {name: _values(table, name, kind) for name, kind in columns.items()}
        self._frame = pd.DataFrame(values, copy=False)
        self._counters = [name for name, kind in columns.items() if _counts_rows(table, name, kind)]
        self.hashes = row_hashes(self._frame)
        self._value_hashes = row_hashes(self._frame.drop(columns=self._counters))

    def question(self, row: int) -> Question:
        y = self._table.y
        values = plain(self._frame.iloc[[row]].astype(object).iloc[0].tolist())
        duplicates = np.count_nonzero(self._value_hashes == self._value_hashes[row]) - 1
        return Question(
            int(y.index[row]), int(self._table.lines.iloc[row]), str(y.iloc[row]), values, int(duplicates)
        )

    def locate(self, questions: Mapping[str, Question], answers: Mapping[str, Any]) -> dict[str, int]:
        """The position of each question's row, if it is still there. No two questions share a row."""
        values = [question.values for question in questions.values()]
        asked = pd.DataFrame(values, index=list(questions), columns=self._frame.columns)
        found = self._pair(asked, questions, answers)
        missing = asked.drop(index=list(found))
        if not any(missing[name].isin(self._frame[name]).any() for name in self._counters):
            return found
        # After renumbering, a number may have come to a duplicate by chance. Its label gives that away.
        labels = self._table.y
        found = {
            key: row
            for key, row in found.items()
            if str(labels.iloc[row]) in (questions[key].label, answers.get(key))
        }
        hashes = dict(zip(questions, row_hashes(asked.drop(columns=self._counters)), strict=True))
        for key in dict.fromkeys([*answers, *questions]):
            if key not in found and not questions[key].duplicates:
                rows = np.flatnonzero(self._value_hashes == hashes[key]).tolist()
                if len(rows) == 1 and rows[0] not in found.values():
                    found[key] = rows[0]
        return found

    def _pair(
        self, asked: pd.DataFrame, questions: Mapping[str, Question], answers: Mapping[str, Any]
    ) -> dict[str, int]:
        """Pair equal rows. Duplicates are told apart by their labels, and then by their places."""
        hashes = dict(zip(questions, row_hashes(asked).tolist(), strict=True))
        rows = np.flatnonzero(np.isin(self.hashes, np.array(list(hashes.values()), np.uint64)))
        free: dict[int, dict[str, dict[int, int]]] = {}  # positions, by hash, label and row of the file
        for row, (index, label) in zip(rows.tolist(), self._table.y.iloc[rows].items(), strict=True):
            free.setdefault(int(self.hashes[row]), {}).setdefault(str(label), {})[index] = row
        found: dict[str, int] = {}
        for keys in (list(answers), [key for key in questions if key not in answers]):
            for fit in ("place", "label", "answer", "any label"):
                for key in (key for key in keys if key not in found):
                    question, by_label = questions[key], free.get(hashes[key], {})
                    labels = [answers.get(key) if fit == "answer" else question.label]
                    if fit == "any label" and (self._counters or not question.duplicates):
                        labels = list(by_label)
                    alike = next((by_label[label] for label in labels if label and by_label.get(label)), {})
                    if (index := question.row if fit == "place" else next(iter(alike), -1)) in alike:
                        found[key] = alike.pop(index)
        return found

    def changes(self, questions: Mapping[str, Question]) -> dict[str, tuple[int, str]]:
        """For questions that were not found: the row that has their ids, and a column in which it differs."""
        names = list(self._columns)
        ids = [name for name in names if self._columns[name] == "id" and name not in self._counters]
        if not (ids and questions):
            return {}
        asked = pd.DataFrame([question.values for question in questions.values()], columns=names)[ids]
        id_hashes = pd.Series(row_hashes(self._frame[ids])).drop_duplicates(keep=False)
        places = pd.Index(id_hashes).get_indexer(pd.Index(row_hashes(asked)))
        changes: dict[str, tuple[int, str]] = {}
        for (key, before), place in zip(questions.items(), places, strict=True):
            if place >= 0:
                row = int(id_hashes.index[place])
                for name, old, new in zip(names, before.values, self.question(row).values, strict=True):
                    if old != new:
                        changes.setdefault(key, (row, name))
        return changes


def _counts_rows(table: Table, wanted: str, kind: str) -> bool:
    """Whether the column is a saved index, or holds each number from 0 or 1 up to the file's length."""
    name, cells = match(wanted, table.cells.columns), table.cells
    if name is None or kind not in ("id", "number"):
        return False
    first = pd.Series(cells.columns[name][:100].to_pylist(), dtype="str").str.strip()
    if not first.str.fullmatch(r"0|[1-9]\d*").all() or not first.is_unique:
        return False
    if name in cells.unnamed or name in cells.index or _SAVED_INDEX.fullmatch(name):
        return True
    numbers = np.sort(pd.to_numeric(distinct_texts(cells, name)[0], errors="coerce"))
    return any(np.array_equal(numbers, np.arange(len(cells.lines)) + start) for start in (0, 1))


def _values(table: Table, wanted: str, kind: str) -> Any:
    if kind == "sparse" and table.cells.sparse is not None:
        return pd.array(row_hashes(table.X).astype(str), dtype="str")
    if (name := match(wanted, table.cells.columns)) is None:
        raise InputError(
            f"The review knows its rows by the column {wanted!r}, which {table.path.name} lacks. "
            "If this is another table, give its review a folder of its own with --out."
        )
    rows = table.y.index
    if kind in ("text", "id"):
        return cell_texts(table.cells, name).fillna("").array.take(rows.to_numpy())
    if table.kinds.get(name) == kind:
        values = table.X[name].to_numpy()
    else:
        cells = table.cells.labelled()
        column = pd.Series(read_feature(cells, name, table.settings, kind)[1], cells.positions)
        values = column.loc[rows].to_numpy()
    if kind == "date":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return values.astype(float)
