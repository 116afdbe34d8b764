"""`timberguard review`: re-check a few labels, and repair the table from the answers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from timberguard.cli.budgets import parse_budget
from timberguard.cli.inputs import dataset_of, load_like, load_table
from timberguard.cli.options import DataOptions, OutputOptions, RoleOptions, Source, Target, Trusted, in_panel
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.terminal import progress_bar, say
from timberguard.errors import InputError

if TYPE_CHECKING:
    from timberguard.diagnostics.scan import Review
    from timberguard.readers import Table
    from timberguard.reviewing import Ledger

_FOLDER = Path("timberguard-review")
_asking, _answers, _bound = map(in_panel, ["Questions", "Answers", "The bound"])


@dataclass(frozen=True)
class ReviewOptions:
    batch: Annotated[int, _asking("The rows on a sheet.", min=1, metavar="N")] = 20
    interactive: Annotated[bool, _asking("Ask row by row in the terminal.", "--interactive", "-i")] = False
    first: Annotated[
        Path | None,
        _asking("Start with the rows that this output lists, such as trace's top.csv.", metavar="FILE"),
    ] = None
    seed: Annotated[
        int | None, _asking("Default: a random one, which the review keeps.", min=0, max=2**31 - 1)
    ] = None
    answers: Annotated[
        list[Path] | None, _answers("A filled-in sheet that was saved elsewhere.", metavar="FILE")
    ] = None
    amend: Annotated[bool, _answers("Let a sheet replace earlier answers.", "--amend")] = False
    skip_changed: Annotated[
        bool, _answers("Set aside the answers whose rows have changed or gone.", "--skip-changed")
    ] = False
    at_random: Annotated[
        bool, _bound("Draw every row at random, which tightens the bound fastest.", "--at-random")
    ] = False
    bound: Annotated[str, _bound("Say how many more checks this bound takes.", metavar="N|N%")] = "1%"
    confidence: Annotated[float, _bound("The confidence of the bound.", metavar="SHARE")] = 0.95


def review(
    data: DataOptions,
    roles: RoleOptions,
    options: ReviewOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    trusted: Trusted = None,
) -> None:
    """Write a sheet of labels to re-check. Fill it in and run again, for the next sheet and the repair."""
    from timberguard.reviewing import Ledger
    from timberguard.reviewing.store import STORE_NAME
    from timberguard.writers import repaired_name

    wanted = parse_budget(options.bound)
    if not 0 < options.confidence < 1:
        raise InputError(f"--confidence lies between 0 and 1, such as 0.95, not {options.confidence}.")
    table, output = load_table(data, roles), replace(output, out=output.out or _FOLDER)
    checked = load_like(trusted, data, table)
    direction = {"source": table.class_named(source), "target": table.class_named(target)}
    results = [repaired_name(table), "changes.csv", "result.json"]
    with output_folder(
        output, "review", [] if Path(output.out or "", STORE_NAME).exists() else results
    ) as folder:
        for file in filter(None, [data.file, trusted]):
            if file.resolve() in [(folder / name).resolve() for name in [*results, "review.csv"]]:
                raise InputError(
                    f"The review would write over {file}. Run it on the original table, or on a copy."
                )
        ledger = Ledger.open(folder, table, options.seed)
        _take_answers(ledger, options)
        settings = {**direction, "keep": [*(data.keep or []), *(data.category or [])]}
        reviewing = _resume(ledger, options, checked, settings)
        if options.interactive:
            from timberguard.cli.review_terminal import ask_in_terminal

            ask_in_terminal(ledger, reviewing, options.at_random)
        asked = _write_next_sheet(ledger, reviewing, options)
        result = _write_repair(table, reviewing, folder, wanted, options.confidence)
        write_result({"data": table.summary(), **direction, **result}, "review", folder / "result.json")
    _show(result, asked, ledger, folder / results[0])


def _take_answers(ledger: "Ledger", options: ReviewOptions) -> None:
    """The answers are on disk before any sheet is moved, and before the long work starts."""
    from timberguard.reviewing.sheet import read_answers, sheets_in

    taken = 0
    for sheet in [*sheets_in(ledger.path.parent), *(options.answers or [])]:
        answers = read_answers(ledger, sheet, amend=options.amend)
        for key, label in answers.items():
            ledger.record(key, label)
        if answers:
            ledger.save()
        taken += len(answers)
    if taken:
        say(f"Took {taken:,} new answer(s).")
    if options.skip_changed:
        ledger.store.set_aside = ledger.lost


def _resume(
    ledger: "Ledger", options: ReviewOptions, checked: "Table | None", settings: dict[str, Any]
) -> "Review":
    from timberguard.data.hashing import row_hashes
    from timberguard.diagnostics.scan import Review
    from timberguard.reviewing.sheet import read_first

    table, store, reviewed = ledger.table, ledger.store, ledger.reviewed()
    if ledger.lost:
        say(f"Set aside {len(ledger.lost):,} answer(s) whose rows have changed or gone.")
    if options.first is not None:
        store.first = list(map(ledger.key_of, read_first(options.first, table)))
    data = dataset_of(table)
    trusted = None if checked is None else data.alike("--trusted", (checked.X, checked.y))
    had_draws = bool(store.draws)
    draws = ledger.resume_draws([settings, sorted(table.roles), trusted and int(row_hashes(trusted.X).sum())])
    if had_draws and not draws:
        say("The table or the options have changed. Every answer still counts, and the bound starts afresh.")
    known = {"reviewed": reviewed, "first": ledger.positions(store.first), "draws": draws}
    with progress_bar("Scanning") as progress:
        return Review.of(data, **known, **settings, trusted=trusted, seed=store.seed, progress=progress)


def _write_next_sheet(ledger: "Ledger", reviewing: "Review", options: ReviewOptions) -> int:
    from timberguard.reviewing.sheet import SHEET_NAME, replace_sheet

    rows = sorted(reviewing.ask(options.batch, at_random=options.at_random).tolist())
    ledger.keep_draws(reviewing.draws)
    replace_sheet(ledger, rows, ledger.path.with_name(SHEET_NAME))
    return len(rows)


def _write_repair(
    table: "Table", reviewing: "Review", folder: Path, wanted: float, confidence: float
) -> dict[str, Any]:
    import numpy as np

    from timberguard.threat import budget_in_rows
    from timberguard.writers import repaired_name, write_repaired, write_sheet

    found, answers = reviewing.result, reviewing.reviewed
    if answers or (folder / repaired_name(table)).exists():
        suspects, changed = reviewing.suspects, np.flatnonzero(found.relabelled | found.dropped)
        labels = suspects["likely_label"].where(found.relabelled, suspects["label"])
        write_repaired(table, labels, folder / repaired_name(table), keep=~found.dropped)
        changes = suspects.iloc[changed][["label", "likely_label", "action", "risk", "reviewed"]]
        changes.insert(0, "line", table.lines.iloc[changed].array)
        write_sheet(table.identify(changes, changed), folder / "changes.csv")
    untold, goal = sum(label is None for label in answers.values()), budget_in_rows(wanted, len(table))
    try:
        checks = reviewing.checks_needed(goal, confidence)
    except InputError:  # rows on which the reviewer could not tell keep the bound above the goal
        checks = None
    return {
        "answers": len(answers),
        "wrong": sum(label not in (None, table.y.iloc[row]) for row, label in answers.items()),
        "cannot_tell": untold,
        "relabelled": int(found.relabelled.sum()),
        "dropped": int(found.dropped.sum()),
        "done": bool(reviewing.done),
        "advice": reviewing.advice,
        "bound": {
            "wrong": reviewing.bound(confidence),
            "confidence": confidence,
            "wanted": goal,
            "checks_needed": checks,
        },
        "scan": found,
    }


def _show(result: dict[str, Any], asked: int, ledger: "Ledger", repaired: Path) -> None:
    say()
    if result["answers"]:
        say("Answers: {answers:,} (wrong labels: {wrong:,}; cannot tell: {cannot_tell:,})".format(**result))
        say(f"Repair: {result['relabelled']:,} relabelled and {result['dropped']:,} dropped, in {repaired}")
        _show_bound(len(ledger.table), **result["bound"])
        say(result["advice"], style="bold")
    else:
        say(result["scan"].summary)
    if asked:
        sheet, classes = repaired.with_name("review.csv"), ", ".join(ledger.classes)
        say()
        say(f"Next: fill in the answer column of {sheet} ({asked:,} rows), and run this again.")
        say(f"An answer is the right class ({classes}), ok if the label is right, or ? if you cannot tell.")


def _show_bound(rows: int, wrong: int, confidence: float, wanted: int, checks_needed: int | None) -> None:
    level = f"{100 * confidence:g}% confidence"
    say(f"Bound: at most {wrong:,} labels ({wrong / rows:.1%}) are still wrong, at {level}.")
    if checks_needed:
        say(f"  A bound of {wanted:,} takes {checks_needed:,} more --at-random checks, if all are right.")
