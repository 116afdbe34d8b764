"""Reading a command's files, and telling the user what was read."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from timberguard.cli.options import DataOptions, RoleOptions
from timberguard.cli.terminal import say
from timberguard.data import Dataset
from timberguard.errors import InputError
from timberguard.readers import Table, read_table
from timberguard.readers.guesses import with_guesses

_MOST_NAMES_SHOWN = 12
_LAYOUT_OPTIONS = ("format", "header", "separator", "encoding", "sheet")


def load_table(data: DataOptions, roles: RoleOptions, *, for_a_model: bool = True) -> Table:
    """Read the file, guess what its columns are for, and print both."""
    table = with_guesses(read(data, **asdict(roles)), for_a_model=for_a_model)
    show_table_read(table.summary())
    if for_a_model:
        table.dataset.check_features()
        if table.cells.annotators:
            raise InputError("A model needs one label column. timberguard scan --repair writes such a table.")
    return table


def load_like(file: Path | None, data: DataOptions, table: Table) -> Dataset | None:
    """The rows of a further file, if one is named, in the table's columns and classes."""
    pair = load_pair(file, data, table)
    return None if pair is None else table.dataset.alike(str(file), pair)


def load_pair(file: Path | None, data: DataOptions, table: Table) -> tuple[Any, Any] | None:
    """As `load_like`, but as the pair (X, y) that public functions take."""
    if file is None:
        return None
    other = read(options_for(file, data), like=table)
    show_table_read(other.summary())
    return other.X, other.y


def read(data: DataOptions, **more: Any) -> Table:
    settings = {name: value for name, value in (asdict(data) | more).items() if value is not None}
    return read_table(settings.pop("file"), **settings)


def options_for(file: Path, data: DataOptions) -> DataOptions:
    """The options for a further file. What was said of the layout holds only for the same kind of file."""
    reset: dict[str, Any] = dict.fromkeys(() if file.suffixes == data.file.suffixes else _LAYOUT_OPTIONS)
    return replace(data, file=file, **reset)


def show_table_read(read: dict[str, Any]) -> None:
    by_kind = {kind: len(names) for kind, names in read["features"].items()}
    kinds = ", ".join(f"{kind}: {count:,}" for kind, count in by_kind.items())
    features = (
        f"{read['n_features']:,} features ({kinds or 'sparse'})" if read["n_features"] else "no features"
    )
    say(f"Read {read['file']}: {read['rows']:,} rows, {features}")
    say(f"  Label {read['label']}: " + _listed([f"{name} ({n:,})" for name, n in read["classes"].items()]))
    if read["left_out"]:
        say("  Left out: " + _listed([f"{name} ({reason})" for name, reason in read["left_out"].items()]))
    for note in read["notes"]:
        say(f"  {note}")


def _listed(items: list[str]) -> str:
    hidden = len(items) - _MOST_NAMES_SHOWN
    return ", ".join(items[:_MOST_NAMES_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")
