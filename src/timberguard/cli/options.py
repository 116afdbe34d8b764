"""The options that commands share.

A command takes a whole group of them by naming its dataclass as the type of a field or a parameter.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option
from typer.models import OptionInfo

# Below this many estimated CPU seconds, starting worker processes costs more than it saves.
WORTH_WORKERS = 8.0


def _some_cores(jobs: int) -> int:
    if jobs == 0:
        raise BadParameter("it cannot be 0. Use -1 for all cores.")
    return jobs


Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seed of every random choice.")]
Source = Annotated[str | None, Option(metavar="CLASS", help="The true class of the flipped rows.")]
Target = Annotated[str | None, Option(metavar="CLASS", help="The label that flipped rows get.")]
Budget = Annotated[
    str | None,
    Option(metavar="N|N%", help="Flips allowed: rows, or a share of the training rows. Default: 10%."),
]
Budgets = Annotated[str | None, Option(metavar="LIST", help="Budgets, as rows or shares: 1%,5%,400.")]
Jobs = Annotated[int, Option("--jobs", "-j", callback=_some_cores, help="Cores to use; -1 for all.")]
Metric = Annotated[
    str | None,
    Option(
        metavar="NAME[:CLASS]",
        help="f1, precision, recall, accuracy, balanced_accuracy, pr_auc, roc_auc, log_loss, recall@1%fpr, "
        "a scikit-learn scorer's name, or MODULE:SCORER.",
    ),
]
Defenses = Annotated[
    str | None,
    Option(
        metavar="LIST",
        help="Some of label-repair, label-repair-any, knn-sanitizer, hash-bagging, risk-ensemble, "
        "certified-forest and re-check:N, with commas.",
    ),
]
Trusted = Annotated[Path | None, Option(metavar="FILE", help="Rows whose labels are known to be right.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def in_panel(panel: str) -> Callable[..., Any]:
    return lambda help, *names, **settings: Option(*names, help=help, rich_help_panel=panel, **settings)


_reading, _model, _split, _output = map(in_panel, ["Reading the file", "Model", "Test rows", "Output"])
_threat = in_panel("Threat")
_role = partial(in_panel("Columns with a role"), metavar="COLUMN")


@dataclass(frozen=True)
class DataOptions:
    """Which file to read, and how. The names are those of `read_table`."""

    file: Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, Parquet, Excel, JSON, ARFF or LIBSVM.")]
    label: Annotated[
        str | None,
        _reading(
            "The label column, or one per annotator: ann,bo or 'rater_*'. Default: the last.",
            metavar="COLUMN",
        ),
    ] = None
    ids: Annotated[
        list[str] | None, _reading("An id column, carried into the outputs.", "--id", metavar="COLUMN")
    ] = None
    drop: Annotated[list[str] | None, _reading("A column to leave out.", metavar="COLUMN")] = None
    keep: Annotated[
        list[str] | None,
        _reading("A feature, though it has a role or looks like an id or the label.", metavar="COLUMN"),
    ] = None
    category: Annotated[list[str] | None, _reading("A column to read as categories.", metavar="COLUMN")] = (
        None
    )
    parse: Annotated[
        list[str] | None, _reading("A declared text column that holds numbers or dates.", metavar="COLUMN")
    ] = None
    missing: Annotated[list[str] | None, _reading("A text that stands for no value.", metavar="TEXT")] = None
    format: Annotated[
        Literal["csv", "parquet", "excel", "json", "arff", "libsvm"] | None,
        _reading("csv, parquet, excel, json, arff or libsvm.", "--format", metavar="NAME"),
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
    splitter: Annotated[
        str | None, _split("A scikit-learn splitter that decides instead.", metavar="MODULE:NAME")
    ] = None


@dataclass(frozen=True)
class ThreatOptions:
    """What the attacker may do."""

    source: Annotated[str | None, _threat("The true class of the flipped rows.", metavar="CLASS")] = None
    target: Annotated[str | None, _threat("The label that flipped rows get.", metavar="CLASS")] = None
    reachable: Annotated[
        str | None, _threat("Only rows with this value can be flipped.", metavar="COLUMN=VALUE")
    ] = None
    compromised: Annotated[
        int | None, _threat("The attacker takes over the worst N of --reporter.", min=1, metavar="N")
    ] = None
    add_rows: Annotated[bool, _threat("The attacker adds rows, and flips none.", "--add-rows")] = False
    editable: Annotated[
        list[str] | None, _threat("A column that the attacker can set. Default: all.", metavar="COLUMN")
    ] = None


@dataclass(frozen=True)
class ModelOptions:
    """The user's model."""

    name: Annotated[
        str,
        _model(
            "tree, forest, sklearn-tree, sklearn-forest, extra-trees, hist-gb, xgboost, lightgbm, "
            "catboost, a .skops file, a booster's .txt, .json or .ubj file, or package.module:factory.",
            "--model",
            metavar="MODEL",
        ),
    ] = "sklearn-forest"
    param: Annotated[list[str] | None, _model("A setting of the model.", metavar="NAME=VALUE")] = None
    fit: Annotated[
        list[str] | None,
        _model("An argument of its fit, or MODULE:NAME for a dict of them.", metavar="NAME=VALUE"),
    ] = None
    trust: Annotated[list[str] | None, _model("A type that a .skops file may load.", metavar="TYPE")] = None
    allow_pickle: Annotated[bool, _model("Load a pickle, which can run any code.", "--allow-pickle")] = False


@dataclass(frozen=True)
class OutputOptions:
    """Where the results go."""

    out: Annotated[Path | None, _output("The folder for the results.", metavar="DIR")] = None
    overwrite: Annotated[bool, _output("Replace an earlier run's results.", "--overwrite")] = False


@dataclass(frozen=True)
class ExperimentOptions:
    """What attack, defend, certify and audit share."""

    data: DataOptions
    roles: RoleOptions
    split: SplitOptions
    model: ModelOptions
    threat: ThreatOptions
    metric: Metric = None
    seed: Seed = 0


def spread_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: one parameter for each field of its option groups."""

    @wraps(command)
    def gather(**values: Any) -> None:
        _called_with(command, values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in _options_of(command)]
    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather


def as_arguments(group: Any) -> list[str]:
    """The command-line arguments that give this group of options."""
    arguments = []
    for each in fields(group):
        value, declared = getattr(group, each.name), each.type.__metadata__[0]  # type: ignore[union-attr]
        if not isinstance(declared, OptionInfo):
            arguments.append(str(value))
        elif value != each.default:
            # Inside Annotated, Typer takes an option's first argument for its name.
            name = f"--{each.name.replace('_', '-')}"
            if isinstance(declared.default, str):
                name = declared.default
            for one in value if isinstance(value, list) else [value]:
                arguments += [name] if one is True else [name, str(one)]
    return arguments


def _options_of(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function, eval_str=True).parameters.values():
        yield from _options_of(parameter.annotation) if is_dataclass(parameter.annotation) else [parameter]


def _called_with(function: Any, values: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        is_group = is_dataclass(parameter.annotation)
        arguments[name] = _called_with(parameter.annotation, values) if is_group else values[name]
    return function(**arguments)
