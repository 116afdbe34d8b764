"""Reviewing row by row in the terminal."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from timberguard.cli.terminal import printable, say
from timberguard.errors import InputError
from timberguard.readers.spelling import match
from timberguard.reviewing import Ledger
from timberguard.reviewing.sheet import CANNOT_TELL, CONFIRMED, meant_by, shown_values

if TYPE_CHECKING:
    from timberguard.diagnostics.scan import Review

_BACK, _QUIT = "<", "quit"
_BATCH = 10


def ask_in_terminal(ledger: Ledger, review: "Review", at_random: bool) -> None:
    """Ask until the user stops. Each answer is on disk before the next question."""
    say()
    say(f"Type the right class ({', '.join(ledger.classes)}), or {CONFIRMED} if the label is right.")
    say(f"Type {CANNOT_TELL} if you cannot tell, {_BACK} to go back a row, and {_QUIT} to stop.")
    while rows := review.ask(_BATCH, at_random=at_random).tolist():
        ledger.keep_draws(review.draws)
        answers = _ask_batch(ledger, sorted(rows))
        review.tell(list(answers), list(answers.values()))
        if len(answers) < len(rows):
            return
        say()
        say(review.advice, style="bold")


def _ask_batch(ledger: Ledger, rows: list[int]) -> dict[int, Hashable | None]:
    answers: dict[int, Hashable | None] = {}
    values = shown_values(ledger.table, rows).to_dict("records")
    while len(answers) < len(rows):
        row = rows[len(answers)]
        label = str(ledger.table.y.iloc[row])
        say()
        say(f"Question {len(ledger.store.answers) + 1}: line {ledger.table.lines.iloc[row]}", style="bold")
        _show(values[len(answers)])
        typed = _typed(ledger, label, can_go_back=bool(answers))
        if typed == _QUIT:
            break
        if typed == _BACK:
            del ledger.store.answers[ledger.key_of(answers.popitem()[0])]
        else:
            answers[row] = meant_by(typed.strip(), label, ledger.classes)
            ledger.record(ledger.key_of(row), answers[row])
        ledger.save()
    return answers


def _typed(ledger: Ledger, label: str, can_go_back: bool) -> str:
    """A command, or a valid answer. An answer has a space before it, so that any class can be one."""
    while True:
        try:
            typed = input(f"The label is {printable(label)}. Your answer: ").strip()
        except EOFError:
            say()
            return _QUIT
        if match(typed, ledger.classes) is None and typed.lower() in (_QUIT, "q", _BACK):
            if typed != _BACK or can_go_back:
                return _BACK if typed == _BACK else _QUIT
            say("The scan has learnt from the earlier answers. To change one, see --amend.")
            continue
        try:
            meant_by(typed, label, ledger.classes)
        except InputError as error:
            say(str(error))
        else:
            return f" {typed}"


def _show(values: dict[Hashable, str]) -> None:
    from rich.columns import Columns
    from rich.console import Console
    from rich.text import Text

    cells = [
        Text.assemble((f"{printable(name)}: ", "dim"), printable(value)) for name, value in values.items()
    ]
    Console().print(Columns(cells, padding=(0, 3), column_first=True))
