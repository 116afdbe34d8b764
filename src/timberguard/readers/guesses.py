"""The guesses of `data.guessing`, applied to a table that was read from a file."""

from dataclasses import replace
from typing import Any

from timberguard.data.guessing import GIVES_AWAY, giveaways, is_known_to_a_model, with_guessed_roles
from timberguard.readers.spelling import match
from timberguard.readers.table import Table

_ROLES = {
    "times": ("time", "when each label was given"),
    "reporters": ("reporter", "who gave each label"),
    "groups": ("group", "which item each label is about"),
}


def with_guesses(table: Table, *, for_a_model: bool) -> Table:
    """Give the roles that the user left open, and leave out the columns that are no features.

    A model keeps the dates that were only guessed to say when a label was given.
    """
    stated = [*table.settings.keep, *table.settings.category]
    keep = [name for each in stated if (name := match(each, table.kinds)) is not None]
    data = with_guessed_roles(table.dataset, keep)
    if data.guesses is None:
        return table

    for keyword, column in data.guesses.roles.items():
        role, meaning = _ROLES[keyword]
        table.notes.append(f"{column} is taken to say {meaning}, by a guess (--keep {column} prevents that).")
        table = table.with_role(role, str(column))
    left_out: dict[Any, str] = dict.fromkeys(giveaways(data, keep), GIVES_AWAY)
    for column, reason in data.guesses.left_out.items():
        if not (for_a_model and is_known_to_a_model(column, reason)):
            left_out[column] = reason
    return replace(table.without(left_out), guesses=data.guesses)
