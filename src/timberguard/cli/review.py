"""`timberguard review`: re-check a few labels, and repair the table from the answers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from timberguard.cli.budgets import parse_budget
from timberguard.cli.inputs import dataset_of, load_like, load_table
from timberguard.cli.options import DataOptions, OutputOptions, RoleOptions, Source, Target, Trusted, in_panel
from timberguard.cli.outputs import default_folders, output_folder, write_result
from timberguard.cli.permissions import as_private_as
from timberguard.cli.scan_findings import with_file_rows
from timberguard.cli.terminal import progress_bar, say
from timberguard.errors import InputError

if TYPE_CHECKING:
    from timberguard.readers import Table
    from timberguard.reviewing import ReviewFolder
    from timberguard.reviewing.review import Review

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
        bool, _answers("Set aside the answers whose rows have changed.", "--skip-changed")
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
    from timberguard.reviewing import ReviewFolder
    from timberguard.reviewing.sheet import sheets_in
    from timberguard.reviewing.store import STORE_NAME
    from timberguard.writers import repaired_name

    wanted = parse_budget(options.bound)
    if not 0 < options.confidence < 1:
        raise InputError(f"--confidence lies between 0 and 1, such as 0.95, not {options.confidence}.")
    table = load_table(data, roles, for_a_model=False)
    checked = load_like(trusted, data, table)
    direction = {"source": table.class_named(source), "target": table.class_named(target)}
    results = [repaired_name(table), "changes.csv", "result.json"]
    output = replace(output, out=output.out or _default_folder(table))
    resumes = output.out is not None and (output.out / STORE_NAME).exists()
    with (
        output_folder(output, "review", [] if resumes else results) as out,
        as_private_as([data.file, trusted, out / STORE_NAME], out) as restrict,
    ):
        for file in filter(None, [data.file, trusted]):
            if file.resolve() in [(out / name).resolve() for name in [*results, "review.csv"]]:
                raise InputError(
                    f"The review would write over {file}. Run it on the original table, or on a copy."
                )
        folder = ReviewFolder.open(out, table, options.seed)
        restrict([folder.path, *sheets_in(out), out / "sheets", *(out / name for name in results)])
        _take_answers(folder, options)
        settings = {**direction, "keep": [*(data.keep or []), *(data.category or [])]}
        reviewing = _resume(folder, options, checked, settings)
        if options.interactive:
            from timberguard.cli.review_terminal import ask_in_terminal

            ask_in_terminal(folder, reviewing, options.at_random)
        asked = _write_next_sheet(folder, reviewing, options)
        result = _write_repair(table, reviewing, out, wanted, options.confidence)
        write_result({"data": table.summary(), **direction, **result}, "review", out / "result.json")
    _show(result, asked, folder, out / results[0])


def _default_folder(table: "Table") -> Path | None:
    """The folder of this table's review, or one that a review has left. None stands for a new one."""
    from timberguard.reviewing import folder_of
    from timberguard.reviewing.store import STORE_NAME

    folders = default_folders("review")
    unused = (
        folder
        for folder in folders
        if not (folder / STORE_NAME).exists()
        and ((folder / "result.json").exists() or not any(folder.iterdir()))
    )
    return folder_of(table, folders) or next(unused, None)


def _take_answers(folder: "ReviewFolder", options: ReviewOptions) -> None:
    """The answers are on disk before any sheet is moved, and before the long work starts."""
    from timberguard.reviewing.filled_sheet import read_answers
    from timberguard.reviewing.sheet import sheets_in

    taken = 0
    for sheet in [*sheets_in(folder.path.parent), *(options.answers or [])]:
        answers = read_answers(folder, sheet, amend=options.amend)
        for key, label in answers.items():
            folder.record(key, label)
        if answers:
            folder.save()
        taken += len(answers)
    if taken:
        say(f"Took {taken:,} new answer(s).")
    if options.skip_changed:
        folder.saved.set_aside = folder.lost


def _resume(
    folder: "ReviewFolder", options: ReviewOptions, checked: "Table | None", settings: dict[str, Any]
) -> "Review":
    from timberguard.data.hashing import row_hashes
    from timberguard.reviewing.filled_sheet import read_first
    from timberguard.reviewing.review import Review

    table, saved, reviewed = folder.table, folder.saved, folder.reviewed()
    if folder.lost:
        say(f"Set aside {len(folder.lost):,} answer(s) whose rows are not in the table. They are kept.")
    if options.first is not None:
        saved.first = list(map(folder.key_of, read_first(options.first, table)))
    data = dataset_of(table)
    trusted = None if checked is None else data.alike("--trusted", (checked.X, checked.y))
    had_draws = bool(saved.draws)
    draws = folder.resume_draws([settings, sorted(table.roles), trusted and int(row_hashes(trusted.X).sum())])
    if had_draws and not draws:
        say("The table or the options have changed. Every answer still counts, and the bound starts afresh.")
    known = {"reviewed": reviewed, "first": folder.positions(saved.first), "draws": draws}
    with progress_bar("Scanning") as progress:
        direction = {"source": settings["source"], "target": settings["target"]}
        return Review.of(data, **known, **direction, trusted=trusted, seed=saved.seed, progress=progress)


def _write_next_sheet(folder: "ReviewFolder", reviewing: "Review", options: ReviewOptions) -> int:
    from timberguard.reviewing.sheet import replace_sheet

    rows = sorted(reviewing.ask(options.batch, at_random=options.at_random).tolist())
    folder.keep_draws(reviewing.draws)
    replace_sheet(folder, rows)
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
        "scan": with_file_rows(found.to_plain(), table),
    }


def _show(result: dict[str, Any], asked: int, folder: "ReviewFolder", repaired: Path) -> None:
    from timberguard.reviewing.filled_sheet import sheet_prompt
    from timberguard.reviewing.sheet import SHEET_NAME

    say()
    if result["answers"]:
        say("Answers: {answers:,} (wrong labels: {wrong:,}; cannot tell: {cannot_tell:,})".format(**result))
        say(f"Repair: {result['relabelled']:,} relabelled and {result['dropped']:,} dropped, in {repaired}")
        _show_bound(len(folder.table), **result["bound"])
        say(result["advice"], style="bold")
    else:
        say(result["scan"]["summary"])
    if asked:
        sheet = repaired.with_name(SHEET_NAME)
        say()
        say(f"Next: fill in the answer column of {sheet} ({asked:,} rows), and run this again.")
        say(str(sheet_prompt(folder)))


def _show_bound(rows: int, wrong: int, confidence: float, wanted: int, checks_needed: int | None) -> None:
    level = f"{100 * confidence:g}% confidence"
    say(f"Bound: at most {wrong:,} labels ({wrong / rows:.1%}) are still wrong, at {level}.")
    if checks_needed:
        say(f"  A bound of {wanted:,} takes {checks_needed:,} more --at-random checks, if all are right.")
