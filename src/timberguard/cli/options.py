"""The options that commands share.

A command takes a whole group by naming its dataclass as a parameter's type, as in
`def scan(data: DataOptions, output: OutputOptions, source: Source = None, seed: Seed = 0)`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

# Below this many estimated CPU seconds, starting worker processes costs more than it saves.
WORTH_WORKERS = 8.0


def _some_cores(jobs: int) -> int:
    if jobs == 0:
        raise BadParameter("it cannot be 0. Use -1 for all cores.")
    return jobs


Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seed of every random choice.")]
Source = Annotated[str | None, Option(metavar="CLASS", help="The true class of the flipped rows.")]
Target = Annotated[str | None, Option(metavar="CLASS", help="The label that flipped rows get.")]
Budget = Annotated[str, Option(metavar="N|N%", help="Flips allowed: rows, or a share of the training rows.")]
Budgets = Annotated[str, Option(metavar="LIST", help="Budgets, as rows or shares: 1%,5%,400.")]
Jobs = Annotated[int, Option("--jobs", "-j", callback=_some_cores, help="Cores to use; -1 for all.")]
Trusted = Annotated[Path | None, Option(metavar="FILE", help="Rows whose labels are known to be right.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def in_panel(panel: str) -> Callable[..., Any]:
    return lambda help, *names, **settings: Option(*names, help=help, rich_help_panel=panel, **settings)


_reading, _model, _split, _output = map(in_panel, ["Reading the file", "Model", "Test rows", "Output"])
_role = partial(in_panel("Columns with a role"), metavar="COLUMN")


@dataclass(frozen=True)
class DataOptions:
    """Which file to read, and how. The names are those of `read_table`."""

    file: Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, Parquet, Excel, ARFF or LIBSVM.")]
    label: Annotated[str | None, _reading("The label column. Default: the last.", metavar="COLUMN")] = None
    ids: Annotated[
        list[str] | None, _reading("An id column, carried into the outputs.", "--id", metavar="COLUMN")
    ] = None
    drop: Annotated[list[str] | None, _reading("A column to leave out.", metavar="COLUMN")] = None
    keep: Annotated[
        list[str] | None, _reading("A feature, though it looks like an id.", metavar="COLUMN")
    ] = None
    category: Annotated[list[str] | None, _reading("A column to read as categories.", metavar="COLUMN")] = (
        None
    )
    missing: Annotated[list[str] | None, _reading("A text that stands for no value.", metavar="TEXT")] = None
    format: Annotated[
        Literal["csv", "parquet", "excel", "arff", "libsvm"] | None,
        _reading("csv, parquet, excel, arff or libsvm.", "--format", metavar="NAME"),
    ] = None
    header: Annotated[
        int | None, _reading("The line of the column names, from 1; 0 for none.", min=0, metavar="LINE")
    ] = None
    separator: Annotated[str | None, _reading("The character between cells.", metavar="CHAR")] = None
    decimal: Annotated[Literal[".", ","] | None, _reading("The decimal mark.")] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None,
        _reading("01/02/2024 is day-first or month-first.", metavar="ORDER"),
    ] = None
    case: Annotated[Literal["merge", "keep"] | None, _reading("Whether A and a are one value.")] = None
    encoding: Annotated[str | None, _reading("The text encoding, such as cp1250.", metavar="NAME")] = None
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", metavar="NAME")] = None


@dataclass(frozen=True)
class RoleOptions:
    """Columns that say something about a row. They are no features, unless --keep names them."""

    group: Annotated[str | None, _role("Rows that belong together, such as a customer.")] = None
    time: Annotated[str | None, _role("When each row was labelled.")] = None
    reporter: Annotated[str | None, _role("Who gave each label.")] = None
    weight: Annotated[str | None, _role("Each row's weight in training.")] = None


@dataclass(frozen=True)
class SplitOptions:
    """Where the test rows come from."""

    test: Annotated[Path | None, _split("A file of trusted test rows.", metavar="FILE")] = None
    test_size: Annotated[float, _split("Without --test, the share of rows held out.")] = 0.2


@dataclass(frozen=True)
class ModelOptions:
    """The user's model."""

    name: Annotated[
        str,
        _model(
            "tree, forest, sklearn-tree, sklearn-forest, extra-trees, hist-gb, xgboost, lightgbm, "
            "a .skops file, or package.module:factory.",
            "--model",
            metavar="MODEL",
        ),
    ] = "sklearn-forest"
    param: Annotated[list[str] | None, _model("A setting of the model.", metavar="NAME=VALUE")] = None
    trust: Annotated[list[str] | None, _model("A type that a .skops file may load.", metavar="TYPE")] = None
    allow_pickle: Annotated[bool, _model("Load a pickle, which can run any code.", "--allow-pickle")] = False


@dataclass(frozen=True)
class OutputOptions:
    """Where the results go."""

    out: Annotated[Path | None, _output("The folder for the results.", metavar="DIR")] = None
    overwrite: Annotated[bool, _output("Replace an earlier run's results.", "--overwrite")] = False


def spread_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: one parameter for each field of its option groups."""
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    flat = [parameter for name, parameter in own.items() if name not in groups]
    for group in groups.values():
        flat += inspect.signature(group).parameters.values()

    @wraps(command)
    def gather(**values: Any) -> None:
        gathered = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**gathered, **values)

    gather.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather
