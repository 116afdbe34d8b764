"""A store of answers, tied to the rows of today's table."""

import hashlib
import secrets
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.util import hash_array

from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.readers.spelling import match
from timberguard.reviewing.identity import Contents, identifying_columns
from timberguard.reviewing.store import STORE_NAME, Store


class Ledger:
    """Rows go by their positions in the table here, and by their keys in the store."""

    def __init__(self, path: Path, store: Store, table: Table) -> None:
        if match(store.label, [table.label]) is None:
            raise InputError(f"{path} holds answers about the column {store.label!r}, not {table.label!r}.")
        self.path, self.store, self.table = path, store, table
        self.contents = Contents(table, store.columns)
        self.rows = self.contents.locate(store.questions, store.answers)
        self._keys = {row: key for key, row in self.rows.items()}
        self.classes: dict[str, Hashable] = {str(label): label for label in sorted(table.y.unique().tolist())}

    @classmethod
    def open(cls, folder: Path, table: Table, seed: int | None = None) -> Self:
        """The folder's review, or a new one. Its seed is random, as an attacker could foresee the draws."""
        path = folder / STORE_NAME
        if path.exists():
            store = Store.load(path)
        else:
            store = Store(table.label, identifying_columns(table), secrets.randbelow(2**31))
        store.seed = store.seed if seed is None else seed
        return cls(path, store, table)

    def save(self) -> None:
        self.store.save(self.path)

    def key_of(self, row: int) -> str:
        """The row's key, which is made when it is first asked about."""
        if (row := int(row)) not in self._keys:
            mark = f"{self.store.seed} {len(self.store.questions)} {self.contents.hashes[row]}"
            # The letter keeps a spreadsheet from taking the key for a number.
            key = "k" + hashlib.sha256(mark.encode()).hexdigest()[:10]
            self.store.questions[key], self.rows[key], self._keys[row] = self.contents.question(row), row, key
        return self._keys[row]

    def record(self, key: str, label: Hashable | None) -> None:
        """Take an answer. If it replaces another, the draws that relied on that one no longer count."""
        answer = None if label is None else str(label)
        if self.store.answers.get(key, answer) != answer:
            self.store.draws = []
        self.store.answers[key] = answer

    @property
    def lost(self) -> list[str]:
        """The answers whose rows are not in the table."""
        return [key for key in self.store.answers if key not in self.rows]

    def reviewed(self) -> dict[int, Any]:
        """The answers by position, in the order given."""
        store, reviewed = self.store, {}
        lost = [key for key in self.lost if key not in store.set_aside and store.answers[key] is not None]
        if lost:
            more = f" So have {len(lost) - 1:,} more." if len(lost) > 1 else ""
            raise InputError(
                f"{self.contents.what_became_of(store.questions[lost[0]])}{more} "
                "Restore it, or run review with --skip-changed, which sets such answers aside."
            )
        for key, answer in store.answers.items():
            if key in self.rows:
                name = answer and match(answer, self.classes)
                if answer and name is None:
                    line = self.table.lines.iloc[self.rows[key]]
                    raise InputError(
                        f"The answer for line {line} is {answer!r}, which is no class of the table."
                    )
                reviewed[self.rows[key]] = self.classes[name] if name else None
        return reviewed

    def positions(self, keys: Iterable[str]) -> list[int]:
        return [self.rows[key] for key in keys if key in self.rows]

    def resume_draws(self, settings: object) -> list[tuple[int, int]]:
        """The random draws so far. They hold only while rows, labels and settings stay the same."""
        labels = hash_array(np.asarray(pd.Series(self.table.y, dtype="str"), object))
        rows = hash_array(self.contents.hashes ^ labels).sum()
        state = (int(rows), sorted(self.table.kinds), self.store.seed, self.lost, settings)
        digest = hashlib.sha256(repr(state).encode()).hexdigest()
        if digest != self.store.drawn_for or any(key not in self.rows for key, _ in self.store.draws):
            self.store.draws, self.store.drawn_for = [], digest
        return [(self.rows[key], after) for key, after in self.store.draws]

    def keep_draws(self, draws: Iterable[tuple[int, int]]) -> None:
        self.store.draws = [(self.key_of(row), after) for row, after in draws]


def load_answers(path: str | Path, table: Table) -> dict[int, Any]:
    """A review's answers as `reviewed=` takes them. `path` is the review's folder, or its answers.json."""
    file = Path(path) / STORE_NAME if Path(path).is_dir() else Path(path)
    if not file.exists():
        raise InputError(f"There is no file {file}. The review command writes it.")
    return Ledger(file, Store.load(file), table).reviewed()
