"""A reviewer's answers, checked and coded."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from timberguard.data import Dataset
from timberguard.errors import InputError

Answers = Mapping[int, int]
"""The class code that the reviewer gave each row, in the order told."""
CANNOT_TELL = -1


def answers_of(reviewed: Any, data: Dataset) -> dict[int, int]:
    """From a mapping of positions to labels, or from a Series of labels under the table's index."""
    if reviewed is None:
        return {}
    if isinstance(reviewed, pd.Series):
        if not (data.index.is_unique and reviewed.index.isin(data.index).all()):
            raise InputError("As a Series, reviewed must name its rows by the table's own, unique index.")
        return with_answers({}, data.index.get_indexer(reviewed.index), reviewed, data)
    if not isinstance(reviewed, Mapping):
        raise InputError("reviewed must map the positions of rows to their right labels: {row: label}.")
    return with_answers({}, reviewed.keys(), reviewed.values(), data)


def with_answers(answers: Answers, rows: Any, labels: Any, data: Dataset) -> dict[int, int]:
    """The answers and these further ones. A missing label stands for "cannot tell"."""
    positions, given = checked_rows(rows, len(data)).tolist(), _as_list(labels)
    if len(positions) != len(given):
        raise InputError(f"There are {len(positions)} rows, but {len(given)} answers.")
    joined = dict(answers)
    for row, label in zip(positions, given, strict=True):
        code = CANNOT_TELL if np.ndim(label) == 0 and pd.isna(label) else data.labels.code_of(label)
        if joined.setdefault(row, code) != code:
            raise InputError(f"Row {row} already has another answer, and an answer is final.")
    return joined


def checked_rows(rows: Any, n_rows: int) -> NDArray[np.intp]:
    positions = np.asarray(_as_list(rows))
    if positions.size and (positions.ndim != 1 or positions.dtype.kind not in "iu"):
        raise InputError("Name rows by their positions in the table, as whole numbers from 0.")
    outside = positions[(positions < 0) | (positions >= n_rows)]
    if len(outside):
        raise InputError(f"There is no row {outside[0]}: positions run from 0 to {n_rows - 1}.")
    return positions.astype(np.intp)


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
