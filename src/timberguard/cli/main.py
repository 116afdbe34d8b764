"""The `timberguard` program: its commands, and how errors become exit codes."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any

import typer

import timberguard
from timberguard.cli import commands
from timberguard.cli.options import spread_groups
from timberguard.cli.terminal import printable
from timberguard.errors import InputError

COMMANDS = ["audit", "guard", "attack", "scan", "review", "trace", "defend", "certify", "report", "reproduce"]
BAD_INPUT = 2


def _loaded_on_use(name: str) -> Callable[..., None]:
    """`scan` is `cli.scan.scan`, called with `commands.ScanOptions`."""
    options_type = getattr(commands, f"{name.title()}Options")

    def run(options: Any) -> None:
        getattr(import_module(f"timberguard.cli.{name}"), name)(options)

    run.__doc__ = options_type.__doc__
    run.__annotations__["options"] = options_type
    return run


def _show_version(asked: bool) -> None:
    if asked:
        print(f"timberguard {timberguard.__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Attack, scan, guard, defend and certify tree models against flipped labels."""


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, callback=_program)
    for name in COMMANDS:
        app.command(name)(spread_groups(_loaded_on_use(name)))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show is no error
    try:
        return build_app()(arguments or ["--help"], prog_name="timberguard", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _refuse(error.format_message())
    except (InputError, OSError) as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("There is not enough memory. Try a sample of the rows, or fewer --jobs.")


def _refuse(message: str) -> int:
    print(f"Error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return BAD_INPUT
