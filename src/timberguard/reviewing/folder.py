"""A saved review, tied to the rows of today's table."""

import hashlib
import secrets
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.util import hash_array

from timberguard.errors import InputError
from timberguard.labels.answers.coding import as_reviewed
from timberguard.readers import Table
from timberguard.readers.spelling import match
from timberguard.reviewing.identity import Contents, identifying_columns
from timberguard.reviewing.store import STORE_NAME, SavedReview, Shown

_RECENT_QUESTIONS = 20


class ReviewFolder:
    """Rows go by their positions in the table here, and by their keys in the saved review."""

    def __init__(self, path: Path, saved: SavedReview, table: Table) -> None:
        if match(saved.label, [table.label]) is None:
            raise InputError(f"{path} holds answers about the column {saved.label!r}, not {table.label!r}.")
        self.path, self.saved, self.table = path, saved, table
        self.contents = Contents(table, saved.columns)
        self.rows = self.contents.locate(saved.questions, saved.answers)
        self._keys = {row: key for key, row in self.rows.items()}
        self.classes: dict[str, Hashable] = {str(label): label for label in sorted(table.y.unique().tolist())}

    @classmethod
    def open(cls, folder: Path, table: Table, seed: int | None = None) -> Self:
        """The folder's review, or a new one. Its seed is random, as an attacker could foresee the draws."""
        path = folder / STORE_NAME
        if path.exists():
            saved = SavedReview.load(path)
        else:
            saved = SavedReview(table.label, identifying_columns(table), secrets.randbelow(2**31))
        saved.table = str(table.path)
        if seed is not None:
            saved.seed = seed
        review = cls(path, saved, table)
        review._forget_dropped_columns()
        return review

    def _forget_dropped_columns(self) -> None:
        """A column that is dropped in the course of a review leaves its file too."""
        left_out = self.table.left_out
        dropped = [name for name in self.saved.columns if left_out.get(name) == "dropped"]
        if len(dropped) == len(self.saved.columns):
            raise InputError(f"{self.path} knows its rows only by dropped columns. Choose another --out.")
        if dropped:
            for name in dropped:
                self.saved.forget_column(name)
            self.contents = Contents(self.table, self.saved.columns)
            for key, question in self.saved.questions.items():
                if key in self.rows:  # Its place may now be all that tells it from another row.
                    now = self.contents.question(self.rows[key])
                    question.row, question.duplicates = now.row, now.duplicates

    def save(self) -> None:
        self.saved.save(self.path)

    def key_of(self, row: int) -> str:
        """The key of the row's question, which is made when it is first needed."""
        if (row := int(row)) not in self._keys:
            key = _key(self.saved.seed, len(self.saved.questions), int(self.contents.hashes[row]))
            self.saved.questions[key] = self.contents.question(row)
            self.rows[key] = row
            self._keys[row] = key
        return self._keys[row]

    def show(self, row: int, *, again: bool = False) -> str:
        """Record that the row is put to a reviewer as it now stands. Returns its key for a sheet."""
        key, question = self.key_of(row), self.contents.question(row)
        turn = len(self.saved.opinions(key)) if again else 0
        shown = Shown(key, question.label, question.row, question.line, turn)
        self.saved.questions[key] = question
        sheet_key = key if self.saved.shown.get(key, shown) == shown else _key(*shown)
        self.saved.shown[sheet_key] = shown
        return sheet_key

    def record(self, key: str, answer: str | None, turn: int = 0) -> None:
        """Take an answer or, from turn 1, a second opinion. Draws that relied on a replaced answer lapse."""
        if turn:
            self.saved.second_opinions.setdefault(key, [])[turn - 1 : turn] = [answer]
            return
        if self.saved.answers.get(key, answer) != answer:
            self.saved.draws = []
        self.saved.answers[key] = answer

    def take_back(self, key: str) -> None:
        """Forget the last thing that was said of a question."""
        if self.saved.second_opinions.get(key):
            self.saved.second_opinions[key].pop()
        else:
            del self.saved.answers[key]

    @property
    def lost(self) -> list[str]:
        """The answers whose rows are not in the table."""
        return [key for key in self.saved.answers if key not in self.rows]

    def reviewed(self) -> dict[int, Any]:
        """The answers by position, in the order given. Those whose rows have left wait for their return."""
        saved = self.saved
        lost = [key for key in self.lost if key not in saved.set_aside and saved.answers[key] is not None]
        if changes := list(self.contents.changes({key: saved.questions[key] for key in lost}).values()):
            row, column = changes[0]
            more = f" So have {len(changes) - 1:,} more." if len(changes) > 1 else ""
            raise InputError(
                f"Line {self.table.lines.iloc[row]} of {self.table.path.name} has changed since its review, "
                f"in column {column!r}.{more} "
                "Restore it, or run review with --skip-changed, which sets such answers aside."
            )
        return as_reviewed(
            {
                self.rows[key]: [self._class_of(key, answer) for answer in saved.opinions(key)]
                for key in saved.answers
                if key in self.rows
            }
        )

    def _class_of(self, key: str, answer: str | None) -> Hashable | None:
        """An answer whose class has left the table counts as "cannot tell" until the class is back."""
        if answer is None:
            return None
        if (name := match(answer, self.classes)) is not None:
            return self.classes[name]
        if match(self.saved.questions[key].label, self.classes) is None:  # The classes have been renamed.
            line = self.table.lines.iloc[self.rows[key]]
            raise InputError(f"The answer for line {line} is {answer!r}, which is no class of the table.")
        return None

    def positions(self, keys: Iterable[str]) -> list[int]:
        return [self.rows[key] for key in keys if key in self.rows]

    def resume_draws(self, settings: object) -> list[tuple[int, int]]:
        """The random draws so far. They hold only while rows, labels and settings stay the same."""
        labels = hash_array(np.asarray(pd.Series(self.table.y, dtype="str"), object))
        rows = hash_array(self.contents.hashes ^ labels).sum()
        state = (int(rows), sorted(self.table.kinds), self.saved.seed, self.lost, settings)
        digest = hashlib.sha256(repr(state).encode()).hexdigest()
        if digest != self.saved.drawn_for or any(key not in self.rows for key, _ in self.saved.draws):
            self.saved.draws, self.saved.drawn_for = [], digest
        return [(self.rows[key], after) for key, after in self.saved.draws]

    def keep_draws(self, draws: Iterable[tuple[int, int]]) -> None:
        self.saved.draws = [(self.key_of(row), after) for row, after in draws]


def _key(*parts: object) -> str:
    # The letter keeps a spreadsheet from taking the key for a number.
    return "k" + hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def folder_of(table: Table, folders: Iterable[Path]) -> Path | None:
    """Which of the folders holds this table's review: that of the same file, or else of the same rows."""
    paths = [folder / STORE_NAME for folder in folders]
    reviews = {path: SavedReview.load(path) for path in paths if path.exists()}
    for belongs in (_is_of_this_file, _is_of_these_rows):
        for path, saved in reviews.items():
            if match(saved.label, [table.label]) and belongs(saved, table):
                return path.parent
    return None


def _is_of_this_file(saved: SavedReview, table: Table) -> bool:
    """The file may have moved, and may have lost a column, which is an error that should be heard."""
    file = Path(saved.table)
    is_same = file.resolve() == table.path.resolve() or (file.name == table.path.name and not file.exists())
    names = [*table.cells.columns, *identifying_columns(table)]
    return is_same and 2 * sum(match(name, names) is not None for name in saved.columns) > len(saved.columns)


def _is_of_these_rows(saved: SavedReview, table: Table) -> bool:
    """Two tables may share a few rows, so while the earlier file exists, it takes half of the latest ones."""
    with suppress(InputError):  # It has other columns.
        contents = Contents(table, saved.columns)
        rows = contents.locate(saved.questions, saved.answers)
        recent = list(saved.questions)[-_RECENT_QUESTIONS:]
        now = [(contents.question(rows[key]), saved.questions[key]) for key in recent if key in rows]
        if sum(new == old for new, old in now) == len(recent) > 0:
            return True
        distinct = sum(not (new.duplicates or old.duplicates) for new, old in now)
        return distinct > 0 and (2 * distinct >= len(recent) or not Path(saved.table).is_file())
    return False


def load_answers(path: str | Path, table: Table) -> dict[int, Any]:
    """A review's answers as `reviewed=` takes them. `path` is the review's folder, or its answers.json."""
    file = Path(path) / STORE_NAME if Path(path).is_dir() else Path(path)
    if not file.exists():
        raise InputError(f"There is no file {file}. The review command writes it.")
    return ReviewFolder(file, SavedReview.load(file), table).reviewed()
