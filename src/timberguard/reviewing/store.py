"""The file of a review: every question that was asked, and every answer that was given."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from timberguard.errors import InputError
from timberguard.runner import write_atomically

FORMAT_VERSION = 1
STORE_NAME = "answers.json"


@dataclass
class Question:
    """A row as it was when it was first asked about."""

    row: int
    line: int
    label: str
    values: list[Any]
    """One for each of the store's columns."""


@dataclass
class Store:
    label: str
    columns: dict[str, str]
    """The columns by which rows are known, and how each is read: as a feature's type, text, id or sparse."""
    seed: int
    questions: dict[str, Question] = field(default_factory=dict)
    """By the key that the sheets show."""
    answers: dict[str, str | None] = field(default_factory=dict)
    """A class for each key, in the order given. None stands for "cannot tell"."""
    set_aside: list[str] = field(default_factory=list)
    """The answers whose rows the user knows to be changed or gone."""
    first: list[str] = field(default_factory=list)
    draws: list[tuple[str, int]] = field(default_factory=list)
    """The questions drawn at random, each with the number of answers before it."""
    drawn_for: str = ""
    """A digest of the table and settings for which the draws hold."""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            if (version := saved.pop("format_version")) != FORMAT_VERSION:
                raise InputError(f"{path} has format {version}, and this timberguard reads {FORMAT_VERSION}.")
            saved["questions"] = {key: Question(**asked) for key, asked in saved["questions"].items()}
            store = cls(**saved)
            for key in [*store.answers, *store.first, *dict(store.draws)]:
                dict(zip(store.columns, store.questions[key].values, strict=True))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or is not a review's answers ({error!r:.80}).") from error
        return store

    def save(self, path: Path) -> None:
        saved = vars(self) | {"questions": {key: vars(asked) for key, asked in self.questions.items()}}
        write_atomically(
            path, json.dumps({"format_version": FORMAT_VERSION, **saved}, allow_nan=False) + "\n"
        )
