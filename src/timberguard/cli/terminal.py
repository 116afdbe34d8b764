"""What commands print. Users' text is never read as markup or as control codes."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from numbers import Integral, Real
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd

_CONTROL_CODES = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PROGRESS_LINES = 10


def printable(text: object) -> str:
    """The text with control codes spelled out, so that it cannot steer the terminal."""
    return _CONTROL_CODES.sub(lambda code: repr(code.group())[1:-1], str(text))


def _console(*, stderr: bool = False) -> Console:
    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)


def say(line: str = "", *, style: str | None = None) -> None:
    """Print one line."""
    _console().print(printable(line), style=style, soft_wrap=True)


def show_table(columns: Sequence[object], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table. Numbers are set to the right, with three decimals; a missing value is a dash."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(columns):
        numeric = any(isinstance(row[index], Real) for row in rows)
        table.add_column(printable(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    say()
    if title:
        say(title, style="bold")
    console = _console()
    if not console.is_terminal:
        console.width = 200  # a log has no edge to fold at
    console.print(table)


def show_frame(frame: "pd.DataFrame", title: str = "") -> None:
    """Print a DataFrame as `show_table` does, without its index."""
    show_table(list(frame.columns), list(frame.itertuples(index=False)), title)


def _cell(value: object) -> str:
    if value is None or (isinstance(value, Real) and value != value):
        return "-"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:.3f}"
    return printable(value)


@contextmanager
def json_only(enabled: bool) -> Iterator[None]:
    """While this is enabled, everything printed goes to standard error, keeping standard output for JSON."""
    with redirect_stdout(sys.stderr if enabled else sys.stdout):
        yield


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float], None]]:
    """A `progress(done, total)` callback that draws a bar with the time left, on standard error."""
    from rich import progress

    console = _console(stderr=True)
    if not console.is_terminal:
        yield _progress_lines(printable(description))
        return
    columns: list[progress.ProgressColumn | str] = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        "left",
    ]
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(description: str) -> Callable[[float, float], None]:
    """Progress for a log: a line at each tenth of the work."""
    shown = 0

    def report(done: float, total: float) -> None:
        nonlocal shown
        step = int(_PROGRESS_LINES * done / total) if total else 0
        if step > shown:
            print(f"{description}: {done / total:.0%}", file=sys.stderr, flush=True)
        shown = step

    return report
