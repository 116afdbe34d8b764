"""The file of a review: every question that was asked, and every answer that was given."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from timberguard.errors import InputError
from timberguard.storage import write_atomically

FORMAT_VERSION = 2
STORE_NAME = "answers.json"


@dataclass
class Question:
    """A row as it was when it was last asked about."""

    row: int
    line: int
    label: str
    values: list[Any]
    """One for each of the review's columns."""
    duplicates: int = 0
    """The other rows that had the same values, apart from a row counter."""


class Shown(NamedTuple):
    """What a sheet showed beside a key. A row that has moved or been relabelled since gets a new key."""

    question: str
    label: str
    row: int | None = None
    """None for a sheet of version 1, which may also have shown a later label."""
    line: int | None = None
    turn: int = 0
    """The opinions that the row already had, if it was shown for another."""


@dataclass
class SavedReview:
    label: str
    columns: dict[str, str]
    """The columns by which rows are known, and how each is read: as a feature's type, text, id or sparse."""
    seed: int
    table: str = ""
    """The file that was last reviewed."""
    questions: dict[str, Question] = field(default_factory=dict)
    shown: dict[str, Shown] = field(default_factory=dict)
    """By the keys on the sheets."""
    answers: dict[str, str | None] = field(default_factory=dict)
    """A class for each question, in the order given. None stands for "cannot tell"."""
    second_opinions: dict[str, list[str | None]] = field(default_factory=dict)
    """What was said of a question after its answer."""
    set_aside: list[str] = field(default_factory=list)
    """The answers whose rows the user knows to have changed."""
    first: list[str] = field(default_factory=list)
    draws: list[tuple[str, int]] = field(default_factory=list)
    """The questions drawn at random, each with the number of answers before it."""
    drawn_for: str = ""
    """A digest of the table and settings for which the draws hold."""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            if (version := saved.pop("format_version")) == 1:
                saved |= _added_in_version_2(saved, path.parent)
            elif version != FORMAT_VERSION:
                raise InputError(f"{path} has format {version}, and this timberguard reads {FORMAT_VERSION}.")
            saved["questions"] = {key: Question(**asked) for key, asked in saved["questions"].items()}
            saved["shown"] = {key: Shown(*shown) for key, shown in saved["shown"].items()}
            review = cls(**saved)
            # Every key must name a question, or the look-up raises KeyError.
            on_sheets = [shown.question for shown in review.shown.values()]
            for key in [*review.questions, *review.answers, *review.first, *dict(review.draws), *on_sheets]:
                if len(review.questions[key].values) != len(review.columns):
                    raise ValueError(f"question {key} does not fit the columns")
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or is not a review's answers ({error!r:.80}).") from error
        return review

    def save(self, path: Path) -> None:
        saved = vars(self) | {"questions": {key: vars(asked) for key, asked in self.questions.items()}}
        write_atomically(
            path, json.dumps({"format_version": FORMAT_VERSION, **saved}, allow_nan=False) + "\n"
        )

    def opinions(self, key: str) -> list[str | None]:
        """A question's answer, and its second opinions."""
        return [self.answers[key], *self.second_opinions.get(key, [])] if key in self.answers else []

    def forget_column(self, name: str) -> None:
        place = list(self.columns).index(name)
        del self.columns[name]
        for question in self.questions.values():
            del question.values[place]


def _added_in_version_2(saved: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Version 1 did not record what its sheets showed, and left the table's name to result.json."""
    shown = {key: [key, question["label"]] for key, question in saved["questions"].items()}
    added: dict[str, Any] = {"shown": shown}
    with suppress(OSError, ValueError, LookupError, TypeError):
        added["table"] = str(json.loads((folder / "result.json").read_bytes())["data"]["file"])
    return added
