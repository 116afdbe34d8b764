"""Reading and splitting a command's data, and telling the user what was read."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timberguard.cli.options import DataOptions, RoleOptions
from timberguard.cli.terminal import say

if TYPE_CHECKING:
    from timberguard.data import Dataset
    from timberguard.readers import Table

_MOST_NAMES_SHOWN = 12
_ROLES = {
    "times": ("time", "when each label was given"),
    "reporters": ("reporter", "who gave each label"),
    "groups": ("group", "which item each label is about"),
}
_LAYOUT_OPTIONS = ("format", "header", "separator", "encoding", "sheet")


def load_table(data: DataOptions, roles: RoleOptions | None = None, *, for_a_model: bool = True) -> "Table":
    """Read the file, guess what its columns are for, and print both.

    A model keeps the dates that were only guessed to say when a label was given.
    """
    table = _with_guesses(read(data, roles), for_a_model=for_a_model)
    _show(table.summary())
    return table


def load_like(file: Path | None, data: DataOptions, table: "Table") -> "Table | None":
    """A further file, if one is named, with its columns matched to the table's by name."""
    if file is None:
        return None
    other = read(options_for(file, data), like=table)
    _show(other.summary())
    return other


def read(data: DataOptions, roles: RoleOptions | None = None, like: "Table | None" = None) -> "Table":
    from timberguard.readers import read_table

    options = asdict(data) | ({} if roles is None else asdict(roles))
    settings = {name: value for name, value in options.items() if value is not None}
    return read_table(settings.pop("file"), like=like, **settings)


def options_for(file: Path, data: DataOptions) -> DataOptions:
    """The options for a further file. What was said of the layout holds only for the same kind of file."""
    reset: dict[str, Any] = dict.fromkeys(() if file.suffixes == data.file.suffixes else _LAYOUT_OPTIONS)
    return replace(data, file=file, **reset)


def dataset_of(table: "Table") -> "Dataset":
    from timberguard.data import Dataset

    return replace(Dataset.of(table.X, table.y, **table.roles), guesses=table.guesses)


def _with_guesses(table: "Table", *, for_a_model: bool) -> "Table":
    """Give the roles that the user left open, and leave out the columns that are no features."""
    from timberguard.data.guessing import GIVES_AWAY, giveaways, is_known_to_a_model, with_guessed_roles
    from timberguard.readers.spelling import match

    stated = [*table.settings.keep, *table.settings.category]
    keep = [name for each in stated if (name := match(each, table.kinds)) is not None]
    data = with_guessed_roles(dataset_of(table), keep)
    if data.guesses is None:
        return table

    for keyword, column in data.guesses.roles.items():
        role, meaning = _ROLES[keyword]
        table.notes.append(f"{column} is taken to say {meaning}, by a guess (--keep {column} prevents that).")
        table = table.with_role(role, str(column), keep=True)
    left_out: dict[Any, str] = dict.fromkeys(giveaways(data, keep), GIVES_AWAY) | {
        name: reason
        for name, reason in data.guesses.left_out.items()
        if not (for_a_model and is_known_to_a_model(name, reason))
    }
    kinds = {name: kind for name, kind in table.kinds.items() if name not in left_out}
    X = table.X.drop(columns=list(left_out))
    return replace(table, X=X, kinds=kinds, left_out=table.left_out | left_out, guesses=data.guesses)


def _show(read: dict[str, Any]) -> None:
    by_kind = {kind: len(names) for kind, names in read["features"].items()}
    kinds = ", ".join(f"{kind}: {count:,}" for kind, count in by_kind.items())
    say(f"Read {read['file']}: {read['rows']:,} rows, {read['n_features']:,} features ({kinds or 'sparse'})")
    say(f"  Label {read['label']}: " + _listed([f"{name} ({n:,})" for name, n in read["classes"].items()]))
    if read["left_out"]:
        say("  Left out: " + _listed([f"{name} ({reason})" for name, reason in read["left_out"].items()]))
    for note in read["notes"]:
        say(f"  {note}")


def _listed(items: list[str]) -> str:
    hidden = len(items) - _MOST_NAMES_SHOWN
    return ", ".join(items[:_MOST_NAMES_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")
