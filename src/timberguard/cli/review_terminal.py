"""Reviewing row by row in the terminal."""

from collections.abc import Callable, Hashable

from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from timberguard.cli.terminal import printable, say
from timberguard.errors import InputError
from timberguard.reviewing import ReviewFolder
from timberguard.reviewing.prompt import Meaning, Prompt, Word
from timberguard.reviewing.review import Review
from timberguard.reviewing.sheet import shown_values

_BATCH = 10


def ask_in_terminal(
    folder: ReviewFolder, review: Review, ask: Callable[[int], list[int]], again: bool
) -> None:
    """Ask until the user stops. Each answer is on disk before the next question."""
    prompt = Prompt(folder.classes, in_terminal=True)
    say()
    say(str(prompt))
    while rows := ask(_BATCH):
        folder.keep_draws(review.draws)
        answers = _ask_batch(folder, prompt, rows, again)
        review.tell(list(answers), list(answers.values()), again=again)
        if len(answers) < len(rows):
            return
        say()
        say(review.advice, style="bold")


def _ask_batch(
    folder: ReviewFolder, prompt: Prompt, rows: list[int], again: bool
) -> dict[int, Hashable | None]:
    answers: dict[int, Hashable | None] = {}
    values = shown_values(folder.table, rows).to_dict("records")
    while len(answers) < len(rows):
        row = rows[len(answers)]
        say()
        title = "Second opinion" if again else f"Question {len(folder.saved.answers) + 1}"
        say(f"{title}: line {folder.table.lines.iloc[row]}", style="bold")
        _show(values[len(answers)])
        meaning = _ask(prompt, str(folder.table.y.iloc[row]), can_go_back=bool(answers))
        if meaning is Word.QUIT:
            break
        if meaning is Word.BACK:
            folder.take_back(folder.key_of(answers.popitem()[0]))
        else:
            answer = None if isinstance(meaning, Word) else meaning
            answers[row] = None if answer is None else folder.classes[answer]
            shown = folder.saved.shown[folder.show(row, again=again)]
            folder.record(shown.question, answer, shown.turn)
        folder.save()
    return answers


def _ask(prompt: Prompt, label: str, can_go_back: bool) -> Meaning:
    while True:
        try:
            meaning = prompt.read(input(f"The label is {printable(label)}. Your answer: ").strip(), label)
        except EOFError:
            say()
            return Word.QUIT
        except InputError as error:
            say(str(error))
            continue
        if meaning is not Word.BACK or can_go_back:
            return meaning
        say("The scan has learnt from the earlier answers. To change one, see --amend.")


def _show(values: dict[Hashable, str]) -> None:
    cells = [
        Text.assemble((f"{printable(name)}: ", "dim"), printable(value)) for name, value in values.items()
    ]
    Console().print(Columns(cells, padding=(0, 3), column_first=True))
