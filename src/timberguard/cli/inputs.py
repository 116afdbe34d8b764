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
_LAYOUT_OPTIONS = ("format", "header", "separator", "encoding", "sheet")


def load_table(data: DataOptions, roles: RoleOptions | None = None, like: "Table | None" = None) -> "Table":
    """Read the file and print what was read. With `like`, it is a test file for that table."""
    from timberguard.readers import read_table

    options = asdict(data) | ({} if roles is None else asdict(roles))
    settings = {name: value for name, value in options.items() if value is not None}
    table = read_table(settings.pop("file"), like=like, **settings)
    if like is None:
        table = _without_giveaways(table, data.keep or [])
    _show(table.summary())
    return table


def load_like(file: Path | None, data: DataOptions, table: "Table") -> "Table | None":
    """A further file, if one is named, with its columns matched to the table's by name."""
    if file is None:
        return None
    reset: dict[str, Any] = dict.fromkeys(() if file.suffixes == data.file.suffixes else _LAYOUT_OPTIONS)
    return load_table(replace(data, file=file, **reset), like=table)


def dataset_of(table: "Table") -> "Dataset":
    from timberguard.data import Dataset

    return Dataset.of(table.X, table.y, **table.roles)


def _without_giveaways(table: "Table", keep: list[str]) -> "Table":
    from timberguard.data.giveaways import REASON, giveaways

    names = [name for name in giveaways(table.X, table.y) if name not in keep]
    if not names:
        return table
    kinds = {name: kind for name, kind in table.kinds.items() if name not in names}
    left_out = table.left_out | dict.fromkeys(names, REASON)
    return replace(table, X=table.X.drop(columns=names), kinds=kinds, left_out=left_out)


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
