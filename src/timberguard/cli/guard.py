"""`timberguard guard`: judge a batch of labels, and write the table to train on."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from typer import Exit

from timberguard.cli.commands import GuardOptions
from timberguard.cli.inputs import load_table, show_table_read
from timberguard.cli.models import fit_arguments, load_model
from timberguard.cli.options import OutputOptions
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.permissions import as_private_as
from timberguard.cli.terminal import say
from timberguard.errors import InputError
from timberguard.guarding.findings import result_of
from timberguard.guarding.keeper import Keeper
from timberguard.guarding.state.store import STATE_NAME
from timberguard.guarding.tables.reading import Reading, next_table, take_table
from timberguard.guarding.tables.sheets import take_sheets, write_questions
from timberguard.guarding.tables.training import write_training_table
from timberguard.readers import Table
from timberguard.report.guard import guard_page, guard_summary
from timberguard.report.markdown import to_markdown
from timberguard.report.page import to_html
from timberguard.reviewing.filled_sheet import sheet_prompt
from timberguard.reviewing.sheet import SHEET_NAME
from timberguard.reviewing.store import STORE_NAME
from timberguard.storage import plain, write_atomically


def guard(options: GuardOptions) -> None:
    folder, file = options.state, options.data.file
    _check(options)
    with (
        output_folder(OutputOptions(folder), "guard", []),
        as_private_as([file, folder / STATE_NAME], folder) as restrict,
    ):
        keeper = _opened(options)
        if options.rewrite is not None:
            name = Path(Reading.in_state(keeper).file_name)
            write_training_table(
                keeper, path := folder / name.with_stem(f"train-{options.rewrite}"), options.rewrite
            )
            say(f"Wrote {path}")
            return
        table = None if file is None else _table(keeper, file, options)
        restrict(folder.iterdir())
        _update(keeper, table, options)
        keeper.save(folder)
        result = _write_outputs(keeper, folder, options.questions)
    if result["incident"]:
        raise Exit(1)


def _check(options: GuardOptions) -> None:
    folder, file = options.state, options.data.file
    is_started = (folder / STATE_NAME).exists()
    if file is None and options.start:
        raise InputError("--start needs the file that holds the history.")
    if not (is_started or options.start):
        raise InputError(f"There is no guard in {folder}. To make this table its history, add --start.")
    if not is_started and any((folder / name).exists() for name in (STORE_NAME, SHEET_NAME, "result.json")):
        raise InputError(f"{folder} holds another command's results. Choose another --state.")
    if file is not None and (options.undo is not None or options.rewrite is not None):
        raise InputError("--undo and --rewrite take no file.")
    if file is not None and file.resolve().parent == folder.resolve() and file.stem in ("train", "review"):
        raise InputError(f"The guard would write over {file}. Keep your table outside {folder}.")


def _opened(options: GuardOptions) -> Keeper:
    model, fit_params = load_model(options.model, options.seed), fit_arguments(options.model.fit)
    if (options.state / STATE_NAME).exists():
        return Keeper.load(options.state, model, fit_params)
    return Keeper(model, fit_params, options.seed)


def _table(keeper: Keeper, file: Path, options: GuardOptions) -> Table:
    if not keeper.is_started:
        return load_table(options.data, options.roles)
    given = asdict(options.data) | asdict(options.roles) | {"file": None}
    table = next_table(keeper, file, {name: value for name, value in given.items() if value is not None})
    show_table_read(table.summary())
    return table


def _update(keeper: Keeper, table: Table | None, options: GuardOptions) -> None:
    """The answers come first, so that they count for the new batch."""
    if keeper.is_started:
        if taken := take_sheets(keeper, options.state, options.answers or [], amend=options.amend):
            say(f"Took {taken:,} new answer(s).")
        if options.undo is not None and options.undo < keeper.step.batch:
            raise InputError(f"Only the last batch can be taken back, and that is {keeper.step.batch}.")
        if options.undo == keeper.step.batch:
            keeper.undo()
        _decide(keeper, options)
    if table is not None:
        versions = len(keeper.state.versions)
        take_table(keeper, table, is_history=options.start)
        if len(keeper.state.versions) == versions:
            say("The table holds no new row.")
        _decide(keeper, options)


def _decide(keeper: Keeper, options: GuardOptions) -> None:
    if both := set(options.block or []) & set(options.clear or []):
        raise InputError(f"{both.pop()} cannot be both blocked and cleared.")
    keeper.decide(options.block or [], "blocked")
    keeper.decide(options.clear or [], "cleared")


def _write_outputs(keeper: Keeper, folder: Path, questions: int) -> dict[str, Any]:
    """All follow from the saved state, so a run that is cut off here is finished by the next."""
    name, asked = Reading.in_state(keeper).file_name, keeper.ask(questions)
    write_training_table(keeper, folder / name)
    review = write_questions(keeper, folder, asked)
    result = plain(result_of(keeper) | {"training_table": name, "sheet": SHEET_NAME, "questions": len(asked)})
    write_result(result, "guard", folder)
    write_atomically(folder / "report.html", to_html(guard_page(result)))
    write_atomically(folder / "summary.md", to_markdown(guard_summary(result)))

    say()
    say(result["summary"])
    for incident in result["incidents"]:
        if incident["status"] == "open" or incident["last_seen"] == result["batch"]:
            say(f"{incident['title']}{' (new)' * incident['is_new']}", style="bold")
            say(f"  {incident['summary']}")
    if result["reminder"]:
        say(result["reminder"])
    say(f"Train on {folder / name}: {result['training_rows']:,} rows, version {result['version']}.")
    if len(asked) and (result["reminder"] or any(each["status"] == "open" for each in result["incidents"])):
        say(f"Next: fill in the answer column of {folder / SHEET_NAME}, and run this again.")
        say(str(sheet_prompt(review)))
    return result
