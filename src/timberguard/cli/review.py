"""`timberguard review`: re-check a few labels, and repair the table from the answers."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from timberguard.cli.budgets import parse_budget
from timberguard.cli.commands import ReviewOptions
from timberguard.cli.inputs import load_like, load_table
from timberguard.cli.models import fit_arguments, load_model
from timberguard.cli.outputs import default_folders, output_folder, write_result
from timberguard.cli.permissions import as_private_as
from timberguard.cli.review_terminal import ask_in_terminal
from timberguard.cli.scan_findings import with_file_rows
from timberguard.cli.terminal import progress_bar, say
from timberguard.data import Dataset
from timberguard.data.hashing import row_hashes
from timberguard.errors import InputError
from timberguard.readers import Table
from timberguard.reviewing import ReviewFolder, folder_of
from timberguard.reviewing.filled_sheet import (
    read_first,
    replace_sheet,
    sheet_prompt,
    take_answers,
)
from timberguard.reviewing.review import Review
from timberguard.reviewing.sheet import SHEET_NAME, sheets_in
from timberguard.reviewing.store import STORE_NAME
from timberguard.threat import budget_in_rows
from timberguard.writers import repaired_name, write_scan_repair, write_sheet


def review(options: ReviewOptions) -> None:
    wanted = parse_budget(options.bound)
    if not 0 < options.confidence < 1:
        raise InputError(f"--confidence lies between 0 and 1, such as 0.95, not {options.confidence}.")
    if options.again and options.at_random:
        raise InputError("--again asks about answered rows, and --at-random about new ones. Choose one.")
    model = load_model(options.model, seed=0) if options.model.name else None
    fit_params = fit_arguments(options.model.fit)
    table = load_table(options.data, options.roles, for_a_model=False)
    trusted = load_like(options.trusted, options.data, table)
    direction = {"source": table.class_named(options.source), "target": table.class_named(options.target)}
    inputs = [file for file in (options.data.file, options.trusted) if file is not None]
    results = [repaired_name(table), "changes.csv", "result.json"]
    output = replace(options.output, out=options.output.out or _default_folder(table))
    resumes = output.out is not None and (output.out / STORE_NAME).exists()
    with (
        output_folder(output, "review", [] if resumes else results) as out,
        as_private_as([*inputs, out / STORE_NAME], out) as restrict,
    ):
        for file in inputs:
            if file.resolve() in [(out / name).resolve() for name in [*results, SHEET_NAME]]:
                raise InputError(
                    f"The review would write over {file}. Run it on the original table, or on a copy."
                )
        folder = ReviewFolder.open(out, table, options.seed)
        restrict([folder.path, *sheets_in(out), out / "sheets", *(out / name for name in results)])
        if taken := take_answers(folder, [*sheets_in(out), *(options.answers or [])], amend=options.amend):
            say(f"Took {taken:,} new answer(s).")
        reviewing = _resume(folder, options, trusted, direction)
        ask = partial(_next_rows, reviewing, options)
        if options.interactive:
            ask_in_terminal(folder, reviewing, ask, options.again)
        asked = ask(options.batch)
        folder.keep_draws(reviewing.draws)
        replace_sheet(folder, asked, again=options.again)
        _write_repair(table, reviewing, out)
        result = _findings(table, reviewing, budget_in_rows(wanted, len(table)), options.confidence)
        if model is not None and result["answers"] - result["cannot_tell"] > 1:
            result["model"] = _rows_right(reviewing.effect_on(model, fit_params=fit_params))
        write_result({"data": table.summary(), **direction, **result}, "review", out)
    _show(result, len(asked), folder, out / repaired_name(table))


def _next_rows(reviewing: Review, options: ReviewOptions, count: int) -> list[int]:
    """In the table's order, which does not give away the suspects."""
    if not options.again:
        return sorted(reviewing.ask(count, at_random=options.at_random).tolist())
    if not len(rows := reviewing.ask_again(count)):
        say("No answer is waiting for a second opinion. Leave out --again to check new rows.")
    return sorted(rows.tolist())


def _default_folder(table: Table) -> Path | None:
    """The folder of this table's review, or one that a review has left. None stands for a new one."""
    folders = default_folders("review")
    unused = (
        folder
        for folder in folders
        if not (folder / STORE_NAME).exists()
        and ((folder / "result.json").exists() or not any(folder.iterdir()))
    )
    return folder_of(table, folders) or next(unused, None)


def _resume(
    folder: ReviewFolder, options: ReviewOptions, trusted: Dataset | None, direction: dict[str, Any]
) -> Review:
    table, saved = folder.table, folder.saved
    if options.skip_changed:
        saved.set_aside = folder.lost
    reviewed = folder.reviewed()
    if folder.lost:
        say(f"Set aside {len(folder.lost):,} answer(s) whose rows are not in the table. They are kept.")
    if options.first is not None:
        saved.first = list(map(folder.key_of, read_first(options.first, table)))

    # A digest of these is stored, so a change to their form restarts the bound of every saved review.
    settings = direction | {"keep": [*(options.data.keep or []), *(options.data.category or [])]}
    trusted_hash = None if trusted is None else int(row_hashes(trusted.X).sum())
    had_draws = bool(saved.draws)
    draws = folder.resume_draws([settings, sorted(table.roles), trusted_hash])
    if had_draws and not draws:
        say("The table or the options have changed. Every answer still counts, and the bound starts afresh.")
    known = {"reviewed": reviewed, "first": folder.positions(saved.first), "draws": draws, "trusted": trusted}
    with progress_bar("Scanning") as progress:
        return Review.of(table.dataset, **known, **direction, seed=saved.seed, progress=progress)


def _write_repair(table: Table, reviewing: Review, folder: Path) -> None:
    repaired = folder / repaired_name(table)
    if reviewing.reviewed or repaired.exists():
        suspects = reviewing.suspects
        write_scan_repair(table, suspects, repaired)
        changed = np.flatnonzero(suspects["action"] != "keep")
        changes = suspects.iloc[changed][["label", "likely_label", "action", "risk", "reviewed"]]
        write_sheet(table.identify(changes, changed), folder / "changes.csv")


def _rows_right(effect: pd.DataFrame) -> dict[str, dict[str, int]]:
    right = effect[["before", "after"]].eq(effect["answer"], axis=0)
    parts = {"checked": right, "at_random": right[effect["at_random"]]}
    return {name: {"rows": len(part), **part.sum().to_dict()} for name, part in parts.items()}


def _findings(table: Table, reviewing: Review, wanted: int, confidence: float) -> dict[str, Any]:
    found, answers = reviewing.result, reviewing.reviewed
    counts = found.evidence["answers"].details if answers else {}
    try:
        checks = reviewing.checks_needed(wanted, confidence)
    except InputError:  # rows on which the reviewer could not tell keep the bound above the one wanted
        checks = None
    return {
        "answers": len(answers),
        "wrong": counts.get("wrong", 0),
        "cannot_tell": counts.get("cannot_tell", 0),
        "second_opinions": sum(len(said) - 1 for said in answers.values() if isinstance(said, list)),
        "error_rate": reviewing.error_rate,
        "relabelled": int(found.relabelled.sum()),
        "dropped": int(found.dropped.sum()),
        "done": bool(reviewing.done),
        "advice": reviewing.advice,
        "bound": {
            "wrong": reviewing.bound(confidence),
            "confidence": confidence,
            "wanted": wanted,
            "checks_needed": checks,
        },
        "scan": with_file_rows(found.to_plain(), table),
    }


def _show(result: dict[str, Any], asked: int, folder: ReviewFolder, repaired: Path) -> None:
    say()
    if result["answers"]:
        say("Answers: {answers:,} (wrong labels: {wrong:,}; cannot tell: {cannot_tell:,})".format(**result))
        if result["second_opinions"]:
            say(
                "Second opinions: {second_opinions:,}. About {error_rate:.0%} of answers are wrong.".format(
                    **result
                )
            )
        say(f"Repair: {result['relabelled']:,} relabelled and {result['dropped']:,} dropped, in {repaired}")
        if "model" in result:
            line = "right on {before:,} of {rows:,} before the repair, and on {after:,} after".format
            say(f"Model, on the checked rows (mostly suspects): {line(**result['model']['checked'])}")
            say(f"  On those drawn at random: {line(**result['model']['at_random'])}")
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
