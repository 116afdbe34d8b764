"""`timberguard scan`: which rows look poisoned, by whom and since when?"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from typer import Exit

from timberguard.cli.commands import ScanOptions
from timberguard.cli.inputs import load_like, load_table
from timberguard.cli.outputs import output_folder, remove_earlier, write_result
from timberguard.cli.scan_findings import show_findings, with_file_rows
from timberguard.cli.terminal import progress_bar, say
from timberguard.errors import InputError, unknown
from timberguard.labels.scan import ScanResult, loss_changes, repair_actions, scan_dataset
from timberguard.readers import Table
from timberguard.reviewing import load_answers
from timberguard.writers import repaired_name, write_items, write_scan_repair, write_sheet

_SHEETS = ["suspects.csv", "reporters.csv", "items.csv", "conflicts.csv"]


def scan(options: ScanOptions) -> None:
    data = options.data
    if options.per_item and (not options.repair or options.action != "auto"):
        raise InputError(
            "--per-item goes with --repair, and without --action: every item gets its consensus."
        )
    columns = _classes_and_columns(options.probability or [])
    keep = [*(data.keep or []), *columns.values()]
    table = load_table(replace(data, keep=keep), options.roles, for_a_model=False)
    answers = None if options.reviewed is None else load_answers(options.reviewed, table)
    table, probabilities = _take_probabilities(table, columns)
    trusted = load_like(options.trusted, data, table)
    direction = {"source": table.class_named(options.source), "target": table.class_named(options.target)}
    known = {"trusted": trusted, "reviewed": answers, "probabilities": probabilities}
    if options.per_item and table.cells.sparse is not None:
        raise InputError("--per-item needs a table with columns, and this file is sparse.")
    repaired = repaired_name(table, per_item=options.per_item)
    with output_folder(options.output, "scan", [*_SHEETS, "result.json", repaired], data.file) as folder:
        with progress_bar("Scanning") as progress:
            found = scan_dataset(table.dataset, **direction, **known, seed=options.seed, progress=progress)
        suspects = found.table()
        if options.per_item and "consensus" not in suspects:
            raise InputError("--per-item needs several votes for an item, and none has them. Add --group.")
        suspects.attrs = {}
        suspects["action"] = repair_actions(suspects, options.action)
        suspects = suspects.assign(**loss_changes(None, table.dataset, trusted, options.seed))
        counts = {name: int((suspects["action"] == name).sum()) for name in ("keep", "relabel", "drop")}
        written = [*_write_sheets(table, found, suspects, folder), "result.json"]
        findings = with_file_rows(found.to_plain(), table)
        write_result({"data": table.summary(), **direction, **findings, "actions": counts}, "scan", folder)
        show_findings(table, found, suspects)
        say()
        if options.per_item:
            write_items(table, _votes(found), folder / repaired)
            written.append(repaired)
            say(f"Repair: {len(np.unique(found.item)):,} items, each labelled with its consensus.")
        elif options.repair:
            write_scan_repair(table, suspects, folder / repaired)
            written.append(repaired)
            say(f"Repair: {counts['relabel']:,} rows relabelled, {counts['drop']:,} dropped.")
        if options.output.overwrite:
            unwritten = {*_SHEETS, repaired_name(table), "repaired.csv"} - set(written)
            remove_earlier(folder, unwritten, inputs=[data.file, options.trusted])
    say(f"Wrote {', '.join(written)} to {folder}")
    if options.max_flagged is not None and (flagged := found.flagged.sum()) > options.max_flagged:
        say(f"{flagged:,} rows are flagged, more than the {options.max_flagged:,} allowed.")
        raise Exit(1)


def _classes_and_columns(texts: list[str]) -> dict[str, str]:
    """A class may hold an equals sign, as in <=50K, so the last one parts the two."""
    if unparted := [text for text in texts if "=" not in text]:
        raise InputError(f"--probability takes CLASS=COLUMN, such as spam=p_spam, not {unparted[0]!r}.")
    return dict(text.rpartition("=")[::2] for text in texts)


def _take_probabilities(table: Table, pairs: dict[str, str]) -> tuple[Table, pd.DataFrame | None]:
    """The table without these columns, and a column per class. One class may be left to make up the rest."""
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
    return table.without(dict.fromkeys(pairs.values(), "probability")), given


def _write_sheets(table: Table, found: ScanResult, suspects: pd.DataFrame, folder: Path) -> list[str]:
    sheets = {"suspects.csv": table.identify(suspects)}
    if "reporters" in found.evidence and (ratings := found.evidence["reporters"].table) is not None:
        sheets["reporters.csv"] = ratings.reset_index()
    if "consensus" in suspects:
        sheets["items.csv"] = _items(table, _votes(found))
    if found.conflicts:
        rows, sizes = np.concatenate(found.conflicts), [len(part) for part in found.conflicts]
        labels = suspects.iloc[rows][["label"]].assign(conflict=np.repeat(np.arange(len(sizes)) + 1, sizes))
        sheets["conflicts.csv"] = table.identify(labels, rows)
    for name, sheet in sheets.items():
        write_sheet(sheet, folder / name)
    return list(sheets)


def _votes(found: ScanResult) -> pd.DataFrame:
    consensus = found.data.labels.decode(found.consensus)
    return pd.DataFrame({"item": found.item, "consensus": consensus, "confidence": found.confidence})


def _items(table: Table, votes: pd.DataFrame) -> pd.DataFrame:
    """A line per item, with the place of its first vote, and the ids and the group that name it."""
    counted = votes.assign(votes=votes.groupby("item")["item"].transform("size"))
    items = counted.drop_duplicates("item")[["votes", "consensus", "confidence"]]
    group = table.roles.get("groups", pd.Series()).name
    names = [name for name in table.item_columns(votes["item"]) if name in table.ids or name == group]
    return table.identify(items, items.index, ids=names)
