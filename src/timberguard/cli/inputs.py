"""Reading and splitting a command's data, and telling the user what was read."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timberguard.cli.options import DataOptions, RoleOptions, SplitOptions
from timberguard.cli.terminal import say
from timberguard.errors import InputError

if TYPE_CHECKING:
    from timberguard.data import Dataset
    from timberguard.readers import Table

_MOST_NAMES_SHOWN = 12
_LAYOUT_OPTIONS = ("format", "header", "separator", "encoding", "sheet")


@dataclass(frozen=True)
class Split:
    """The file as read, and the rows to train and to test on."""

    table: "Table"
    train: "Table"
    test: "Table"
    description: str

    def summary(self) -> dict[str, Any]:
        """How the data was read and split, as plain data."""
        sizes = {"train_rows": len(self.train), "test_rows": len(self.test)}
        return self.table.summary() | sizes | {"split": self.description}


def load_table(data: DataOptions, roles: RoleOptions | None = None, like: "Table | None" = None) -> "Table":
    """Read the file and print what was read. With `like`, it is a test file for that table."""
    from timberguard.readers import read_table

    options = asdict(data) | ({} if roles is None else asdict(roles))
    settings = {name: value for name, value in options.items() if value is not None}
    table = read_table(settings.pop("file"), like=like, **settings)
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


def load_test(data: DataOptions, split: SplitOptions, table: "Table") -> "Table | None":
    """The file of `--test`, if there is one, with its columns matched to the table's by name."""
    return load_like(split.test, data, table)


def load_split(data: DataOptions, split: SplitOptions, seed: int) -> Split:
    """Read the training and test rows, and print what was read."""
    if not 0 < split.test_size < 1:
        raise InputError(f"--test-size is a share between 0 and 1, not {split.test_size}.")
    table = train = load_table(data)
    if (test := load_test(data, split, table)) is not None:
        origin = f"from {test.path.name}"
    else:
        from timberguard.evaluation.splits import holdout

        parts = holdout(table.y, split.test_size, seed=seed)
        train, test = map(table.take, parts)
        origin = f"held out of the same file (stratified, seed {seed})"
    description = f"{len(train):,} training rows; {len(test):,} test rows {origin}"
    say(f"Split: {description}")
    return Split(table, train, test, description)


def _show(read: dict[str, Any]) -> None:
    by_kind = {kind: len(names) for kind, names in read["features"].items()}
    kinds = ", ".join(f"{kind}: {count:,}" for kind, count in by_kind.items())
    say(f"Read {read['file']}: {read['rows']:,} rows, {sum(by_kind.values()):,} features ({kinds})")
    say(f"  Label {read['label']}: " + _listed([f"{name} ({n:,})" for name, n in read["classes"].items()]))
    if read["left_out"]:
        say("  Left out: " + _listed([f"{name} ({reason})" for name, reason in read["left_out"].items()]))
    for note in read["notes"]:
        say(f"  {note}")


def _listed(items: list[str]) -> str:
    hidden = len(items) - _MOST_NAMES_SHOWN
    return ", ".join(items[:_MOST_NAMES_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")
