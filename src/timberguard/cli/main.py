"""The `timberguard` program: its commands, and how errors become exit codes."""

import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from timberguard.cli.options import spread_groups
from timberguard.errors import InputError

COMMANDS = ["audit", "attack", "scan", "review", "trace", "defend", "certify", "report", "reproduce"]
BAD_INPUT = 2


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"timberguard {version('timberguard')}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Attack, scan, defend and certify tree models against flipped labels."""


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, callback=_program)
    for name in COMMANDS:
        command = getattr(import_module(f"timberguard.cli.{name}"), name)
        app.command(name)(spread_groups(command))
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
    from timberguard.cli.terminal import printable

    print(f"Error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return BAD_INPUT
