"""`timberguard scan`: which rows look poisoned, by whom and since when?"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from timberguard.cli.inputs import dataset_of, load_like, load_table
from timberguard.cli.options import DataOptions, OutputOptions, RoleOptions, Seed, Source, Target, Trusted
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.scan_findings import show_findings, with_file_rows
from timberguard.cli.terminal import progress_bar, say
from timberguard.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from timberguard.labels.scan import ScanResult
    from timberguard.readers import Table

_SHEETS = ["suspects.csv", "reporters.csv", "conflicts.csv"]

Reviewed = Annotated[Path | None, Option(metavar="DIR", help="A review, whose answers the scan takes.")]
Probability = Annotated[
    list[str] | None,
    Option(metavar="CLASS=COLUMN", help="A column with your model's out-of-fold probability of a class."),
]
Repair = Annotated[bool, Option("--repair", help="Also write repaired.csv.")]
Action = Annotated[
    Literal["auto", "relabel", "drop"],
    Option(help="What to do with flagged rows. auto relabels clear cases and drops doubtful ones."),
]
MaxFlagged = Annotated[int | None, Option(min=0, metavar="N", help="Exit with 1 if more rows are flagged.")]


def scan(
    data: DataOptions,
    roles: RoleOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    trusted: Trusted = None,
    reviewed: Reviewed = None,
    probability: Probability = None,
    repair: Repair = False,
    action: Action = "auto",
    max_flagged: MaxFlagged = None,
    seed: Seed = 0,
) -> None:
    """Find the labels that look flipped, who gave them and since when, and repair them if asked."""
    from timberguard.labels.scan import loss_changes, repair_actions, scan_dataset
    from timberguard.reviewing import load_answers
    from timberguard.writers import repaired_name, write_repaired

    pairs = _classes_and_columns(probability or [])
    keep = [*(data.keep or []), *pairs.values()]
    table = load_table(replace(data, keep=keep or None), roles, for_a_model=False)
    answers = None if reviewed is None else load_answers(reviewed, table)
    table, probabilities = _take_probabilities(table, pairs)
    rows, checked = dataset_of(table), load_like(trusted, data, table)
    known = None if checked is None else rows.alike("--trusted", (checked.X, checked.y))
    direction = {"source": table.class_named(source), "target": table.class_named(target)}
    given = {"trusted": known, "reviewed": answers, "probabilities": probabilities}
    repaired = repaired_name(table)
    with output_folder(output, "scan", [*_SHEETS, "result.json", repaired], data.file) as folder:
        with progress_bar("Scanning") as progress:
            found = scan_dataset(rows, **direction, **given, seed=seed, progress=progress)
        suspects = found.table()
        suspects.attrs = {}
        suspects["action"] = repair_actions(suspects, action)
        suspects = suspects.assign(**loss_changes(None, rows, known, seed))
        counts = {name: int((suspects["action"] == name).sum()) for name in ("keep", "relabel", "drop")}
        written = [*_write_sheets(table, found, suspects, folder), "result.json"]
        findings = with_file_rows(found.to_plain(), table)
        result = {"data": table.summary(), **direction, **findings, "actions": counts}
        write_result(result, "scan", folder / "result.json")
        show_findings(table, found, suspects)
        say()
        if repair:
            labels = suspects["likely_label"].where(suspects["action"] == "relabel", suspects["label"])
            write_repaired(table, labels, folder / repaired, keep=suspects["action"] != "drop")
            written.append(repaired)
            say(f"Repair: {counts['relabel']:,} rows relabelled, {counts['drop']:,} dropped.")
        for name in {*_SHEETS, repaired, "repaired.csv"} - set(written):
            _remove_stale(folder / name, output, inputs=[data.file, trusted])
    say(f"Wrote {', '.join(written)} to {folder}")
    if max_flagged is not None and (flagged := found.flagged.sum()) > max_flagged:
        say(f"{flagged:,} rows are flagged, more than the {max_flagged:,} allowed.")
        raise Exit(1)


def _classes_and_columns(texts: list[str]) -> dict[str, str]:
    """A class may hold an equals sign, as in <=50K, so the last one parts the two."""
    if unparted := [text for text in texts if "=" not in text]:
        raise InputError(f"--probability takes CLASS=COLUMN, such as spam=p_spam, not {unparted[0]!r}.")
    return dict(text.rpartition("=")[::2] for text in texts)


def _take_probabilities(table: "Table", pairs: dict[str, str]) -> "tuple[Table, pd.DataFrame | None]":
    """The table without these columns, and a column per class. One class may be left to make up the rest."""
    import pandas as pd

    if not pairs:
        return table, None
    numbers = [name for name, kind in table.kinds.items() if kind == "number"]
    if others := [name for name in pairs.values() if name not in numbers]:
        raise unknown("column of numbers", others[0], numbers)
    given = pd.DataFrame({table.class_named(label): table.X[name] for label, name in pairs.items()})
    rest = [label for label in table.y.unique().tolist() if label not in given]
    if len(rest) > 1:
        raise InputError(f"--probability needs a column for every class but one. {rest[0]!r} has none.")
    for label in rest:
        given[label] = (1 - given.sum(axis=1)).clip(lower=0)
    left_out = dict.fromkeys(pairs.values(), "probability")
    kinds = {name: kind for name, kind in table.kinds.items() if name not in left_out}
    X = table.X.drop(columns=list(left_out))
    return replace(table, X=X, kinds=kinds, left_out=table.left_out | left_out), given


def _write_sheets(table: "Table", found: "ScanResult", suspects: "pd.DataFrame", folder: Path) -> list[str]:
    import numpy as np

    from timberguard.writers import write_sheet

    sheets = {"suspects.csv": table.identify(suspects)}
    if "reporters" in found.evidence and (ratings := found.evidence["reporters"].table) is not None:
        sheets["reporters.csv"] = ratings.reset_index()
    if found.conflicts:
        rows, sizes = np.concatenate(found.conflicts), [len(part) for part in found.conflicts]
        labels = suspects.iloc[rows][["label"]].assign(conflict=np.repeat(np.arange(len(sizes)) + 1, sizes))
        sheets["conflicts.csv"] = table.identify(labels, rows)
    for name, sheet in sheets.items():
        write_sheet(sheet, folder / name)
    return list(sheets)


def _remove_stale(path: Path, output: OutputOptions, inputs: list[Path | None]) -> None:
    """An earlier run's file must not pass for this run's, unless this run read it."""
    if output.overwrite and path.exists() and not any(file and path.samefile(file) for file in inputs):
        path.unlink()
