"""Columns that say who gave a label, or when.

As features they would explain a bad reporter's labels, or a bad week's, and so hide them.
"""

import re
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from timberguard.data import Dataset
from timberguard.data.roles import checked_ids, checked_times
from timberguard.errors import InputError

# "foreign worker" and "reviewer score" are features, so the vaguer words must stand alone.
_REPORTER = re.compile(
    r"((.* )?(annotator|reporter|labell?er|rater)|(crowd ?)?worker|reviewer|moderator"
    r"|(annotated|reported|labell?ed|rated|reviewed|flagged|tagged) ?by)( ?(id|name|code|no|number|email))?"
)
_OF_THE_LABEL = re.compile(r"label|annotat|report|review|flag|rated")
_OF_THE_SUBJECT = re.compile(r"birth|\bdob\b|\bborn\b|expir")
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
_SAME_CLOCK = 0.9
"""The rank correlation above which a second date column tells the time too."""
_FIRST_ROWS = 100


def with_default_roles(data: Dataset, keep: Collection[Hashable] = ()) -> tuple[Dataset, dict[str, Any]]:
    """Move a date column, and one named like a reporter, from the features to their roles.

    Also returns the columns that took a role, under "times" and "reporters". Roles that are given
    stay, but their copies leave the features. Columns in `keep` stay features, as does the last one left.
    """
    if not isinstance(data.X, pd.DataFrame):
        return data, {}
    X = data.X
    free = {position: column for position, (name, column) in enumerate(X.items()) if name not in keep}
    people = {position: column for position, column in free.items() if _names_reporters(column)}
    dates = {position: found for position, column in free.items() if (found := _dates(column)) is not None}
    roles, times, reporters = {}, data.times, data.reporters
    if reporters is None and people:
        first = min(people, key=lambda position: str(X.columns[position]))
        roles["reporters"], reporters = X.columns[first], checked_ids("reporters", people[first], len(X))
    if times is None and dates:
        first = min(dates, key=lambda position: _preference(X.columns[position]))
        roles["times"], times = X.columns[first], dates[first]
    leaving = [position for position, column in free.items() if _same_ids(column, reporters)]
    leaving += [
        position for position, column in free.items() if _same_clock(column, dates.get(position), times)
    ]
    staying = np.setdiff1d(np.arange(X.shape[1]), leaving)
    if not leaving or len(staying) == 0:
        return data, {}
    return replace(data, X=X.iloc[:, staying], times=times, reporters=reporters), roles


def _words(name: Hashable) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))).lower()


def _preference(name: Hashable) -> tuple[bool, str]:
    """The date of the label comes first. The name breaks ties, so that the order of columns does not."""
    return _OF_THE_LABEL.search(_words(name)) is None, str(name)


def _names_reporters(column: pd.Series) -> bool:
    if not _REPORTER.fullmatch(_words(column.name)) or types.is_bool_dtype(column):
        return False
    return column.nunique() > 1 and not (types.is_float_dtype(column) and (column % 1 > 0).any())


def _dates(column: pd.Series) -> np.ndarray | None:
    """The column as times, if it holds several dates or their ISO text."""
    if types.is_numeric_dtype(column) or _OF_THE_SUBJECT.search(_words(column.name)):
        return None
    first = column.dropna().head(1).astype(object)
    is_date = types.infer_dtype(first) in ("datetime", "datetime64", "date", "period")
    if not (is_date or first.astype("str").str.fullmatch(_ISO_DATE).any()) or column.nunique() < 2:
        return None
    try:
        return checked_times(column, len(column))
    except InputError:
        return None


def _same_ids(column: pd.Series, ids: np.ndarray | None) -> bool:
    if ids is None:
        return False
    # The first rows rule out nearly every column, cheaply.
    parts = (pd.Series(ids[:size]) for size in (_FIRST_ROWS, None))
    return all(_plain(column.head(len(part))) == _plain(part) for part in parts)


def _plain(ids: pd.Series) -> list[Any]:
    return ids.astype(object).where(ids.notna(), None).tolist()


def _same_clock(column: pd.Series, dates: np.ndarray | None, times: np.ndarray | None) -> bool:
    if times is None:
        return False
    if dates is None:
        is_number = types.is_numeric_dtype(column) and times.dtype.kind == "f"
        return is_number and np.array_equal(column.to_numpy(float, na_value=np.nan), times, equal_nan=True)
    ranks = pd.DataFrame({"dates": dates, "times": times}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > _SAME_CLOCK)
