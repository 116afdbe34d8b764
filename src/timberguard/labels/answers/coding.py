"""A reviewer's answers, checked and coded."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.errors import InputError

CANNOT_TELL = -1


class Answers(Mapping[int, int]):
    """The class code that stands for each row, in the order told: the first answer, unless it is outvoted.

    Attributes
    ----------
    opinions : every code that was given for each row, the first answer first
    """

    def __init__(self, opinions: Mapping[int, tuple[int, ...]]) -> None:
        self.opinions = dict(opinions)
        self._standing = {row: _standing(codes) for row, codes in opinions.items()}

    def __getitem__(self, row: int) -> int:
        return self._standing[row]

    def __iter__(self) -> Iterator[int]:
        return iter(self._standing)

    def __len__(self) -> int:
        return len(self._standing)

    def told(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows on which the reviewer could tell, and their classes."""
        pairs = np.array([pair for pair in self.items() if pair[1] != CANNOT_TELL], np.intp).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def first(self, count: int) -> "Answers":
        """The first so many answers, without any second opinion."""
        return Answers({row: codes[:1] for row, codes in islice(self.opinions.items(), count)})


def _standing(codes: tuple[int, ...]) -> int:
    return max((code for code in codes if code != CANNOT_TELL), key=codes.count, default=CANNOT_TELL)


NO_ANSWERS = Answers({})


def answers_of(reviewed: Any, data: Dataset) -> Answers:
    """From a mapping of positions to labels, or from a Series of labels under the table's index.

    A list in place of a label holds the row's answer and its second opinions.
    """
    if reviewed is None:
        return NO_ANSWERS
    if isinstance(reviewed, pd.Series):
        if not (data.index.is_unique and reviewed.index.isin(data.index).all()):
            raise InputError("As a Series, reviewed must name its rows by the table's own, unique index.")
        rows, given = data.index.get_indexer(reviewed.index).tolist(), list(reviewed)
    elif isinstance(reviewed, Mapping):
        rows, given = list(reviewed), list(reviewed.values())
    else:
        raise InputError("reviewed must map the positions of rows to their right labels: {row: label}.")
    lists = [labels if isinstance(labels, list) and labels else [labels] for labels in given]
    coding = len(data), data.labels.code_of
    answers = with_answers(NO_ANSWERS, rows, [labels[0] for labels in lists], *coding)
    later = [(row, label) for row, labels in zip(rows, lists, strict=True) for label in labels[1:]]
    return with_answers(
        answers, [row for row, _ in later], [label for _, label in later], *coding, again=True
    )


def as_reviewed(opinions: Mapping[int, list[Any]]) -> dict[int, Any]:
    """The form that `answers_of` takes: a list only for a row with second opinions."""
    return {row: labels if len(labels) > 1 else labels[0] for row, labels in opinions.items()}


def with_answers(
    answers: Answers,
    rows: Any,
    labels: Any,
    n_rows: int,
    code_of: Callable[[Any], int],
    *,
    again: bool = False,
) -> Answers:
    """The answers and these further ones, or second opinions. A missing label stands for "cannot tell"."""
    positions, given = checked_rows(rows, n_rows).tolist(), as_list(labels)
    if len(positions) != len(given):
        raise InputError(f"There are {len(positions)} rows, but {len(given)} answers.")
    opinions = dict(answers.opinions)
    for row, label in zip(positions, given, strict=True):
        code = CANNOT_TELL if np.ndim(label) == 0 and pd.isna(label) else code_of(label)
        if again or row not in opinions:
            opinions[row] = (*opinions.get(row, ()), code)
        elif code not in opinions[row]:
            raise InputError(
                f"Row {row} already has another answer, which is final unless second opinions outvote it. "
                "Tell those with again=True."
            )
    return Answers(opinions)


def checked_rows(rows: Any, n_rows: int) -> NDArray[np.intp]:
    positions = np.asarray(as_list(rows))
    if positions.size and (positions.ndim != 1 or positions.dtype.kind not in "iu"):
        raise InputError("Name rows by their positions in the table, as whole numbers from 0.")
    outside = positions[(positions < 0) | (positions >= n_rows)]
    if len(outside):
        raise InputError(f"There is no row {outside[0]}: positions run from 0 to {n_rows - 1}.")
    return positions.astype(np.intp)


def as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
