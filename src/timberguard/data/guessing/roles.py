"""Which columns of a table are no features, and the roles that they take. No label is read.

As a feature, the reporter or the date would explain a bad reporter's labels, or a bad week's, and so hide
them. An id would make the votes for one item look like different rows.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from timberguard.data.dataset import Dataset, Guesses
from timberguard.data.guessing import names
from timberguard.data.guessing.ids import is_id
from timberguard.data.guessing.times import dates_in, preference, tells_the_time
from timberguard.data.guessing.votes import ReportedRows, annotator_columns, names_items, names_reporters
from timberguard.data.hashing import row_hashes
from timberguard.data.roles import checked_ids
from timberguard.errors import unknown

_ID, _GROUP, _TIME, _REPORTER = "id", "group", "time", "reporter"
_OF_THE_REPORTER = "describes the reporter"
_VOTES = "an annotator's labels"
OF_THE_LABELLING = "describes the labelling"
_FIRST_ROWS = 100


def with_guessed_roles(data: Dataset, keep: Collection[Hashable] = ()) -> Dataset:
    """Fill in the times, reporters and groups that were not given, and note the columns that are no features.

    X stays whole, as a user's model may ask for any column. One in `keep` is a feature and takes no role.
    If the guesses are already made they stand, but for that.
    """
    if not isinstance(data.X, pd.DataFrame):
        return data
    keep = [keep] if isinstance(keep, str) else list(keep)
    if data.guesses is not None:
        return _keeping(data, data.guesses, keep)
    for name in keep:
        if name not in data.X.columns:
            raise unknown("column to keep", name, data.X.columns)

    free = data.X.loc[:, ~(data.X.columns.isin(keep) | data.X.columns.duplicated(keep=False))]
    guesses = Guesses()
    for step in (_guess_reporters, _guess_times, _guess_by_name, _guess_from_reporters):
        data = step(data, free.drop(columns=list(guesses.left_out)), guesses)
    are_votes = data.groups is not None and data.reporters is not None
    if len(guesses.left_out) == data.X.shape[1] and not are_votes:
        # Only votes need no feature, so the last stays one. A reporter or a time would explain the labels.
        return _keeping(data, guesses, list(guesses.left_out))
    return replace(data, guesses=guesses)


def is_known_to_a_model(name: Hashable, reason: str) -> bool:
    """Whether a model could have a column that is left out for this reason, at the time it predicts."""
    return reason == _TIME and not names.is_named(name, names.LABELLING)


def _keeping(data: Dataset, guesses: Guesses, keep: Collection[Hashable]) -> Dataset:
    withdrawn = [role for role, name in guesses.roles.items() if name in keep and name in guesses.left_out]
    remaining = Guesses(
        {role: name for role, name in guesses.roles.items() if role not in withdrawn},
        {name: reason for name, reason in guesses.left_out.items() if name not in keep},
    )
    no_values: dict[str, Any] = dict.fromkeys(withdrawn)
    return replace(data, guesses=remaining, **no_values)


def _guess_reporters(data: Dataset, free: pd.DataFrame, guesses: Guesses) -> Dataset:
    if data.reporters is None and (named := [name for name in free if names_reporters(free[name])]):
        guesses.roles["reporters"] = name = min(named, key=str)
        data = replace(data, reporters=checked_ids("reporters", free[name], len(data)))
    if data.reporters is not None:
        copies = (name for name in free if _has_values(free[name], pd.Series(data.reporters)))
        guesses.left_out.update(dict.fromkeys(copies, _REPORTER))
    return data


def _guess_times(data: Dataset, free: pd.DataFrame, guesses: Guesses) -> Dataset:
    dates = {name: found for name in free if (found := dates_in(free[name])) is not None}
    if data.times is None and dates:
        guesses.roles["times"] = name = min(dates, key=preference)
        data = replace(data, times=dates[name])
    if data.times is not None:
        clocks = (name for name in free if tells_the_time(free[name], dates.get(name), data.times))
        guesses.left_out.update(dict.fromkeys(clocks, _TIME))
    return data


def _guess_by_name(data: Dataset, free: pd.DataFrame, guesses: Guesses) -> Dataset:
    patterns = [names.LABELLING] if data.reporters is None else [names.LABELLING, names.LABELLING_IF_REPORTED]
    guesses.left_out.update(dict.fromkeys(annotator_columns(free.columns, free.__getitem__), _VOTES))
    for name, column in free.items():
        if is_id(column):
            guesses.left_out[name] = _ID
        elif any(names.is_named(name, pattern) for pattern in patterns):
            guesses.left_out[name] = OF_THE_LABELLING
    return data


def _guess_from_reporters(data: Dataset, free: pd.DataFrame, guesses: Guesses) -> Dataset:
    if data.reporters is None:
        return data
    rows = ReportedRows(free, data.reporters)
    of_the_reporter = rows.of_the_reporter()
    guesses.left_out.update(dict.fromkeys(of_the_reporter, _OF_THE_REPORTER))

    item = rows.item_column(without=of_the_reporter) if data.groups is None else None
    if item is None:
        return data
    guesses.roles["groups"] = item
    is_last = len(guesses.left_out) + 1 == data.X.shape[1]
    if names_items(free[item]) or (is_last and names.is_named(item, names.ID)):
        guesses.left_out[item] = _GROUP
    return replace(data, groups=checked_ids("groups", free[item], len(data)))


def _has_values(column: pd.Series, values: pd.Series) -> bool:
    # The first rows rule out nearly every column, cheaply.
    sizes = _FIRST_ROWS, len(column)
    return all((row_hashes(column.head(size)) == row_hashes(values.head(size))).all() for size in sizes)
