"""`timberguard scan`: which rows look poisoned?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from timberguard.cli.inputs import load_table, load_test
from timberguard.cli.options import DataOptions, OutputOptions, Seed, Source, SplitOptions, Target
from timberguard.cli.outputs import output_folder, write_csv, write_json
from timberguard.cli.terminal import progress_bar, say, show_frame

if TYPE_CHECKING:
    import pandas as pd

    from timberguard.readers import Table

_FILES = ["suspects.csv", "result.json", "repaired.csv"]
_ROWS_SHOWN = 10

Trusted = Annotated[Path | None, Option(metavar="FILE", help="Rows whose labels are known to be right.")]
Repair = Annotated[bool, Option("--repair", help="Also write repaired.csv.")]
Action = Annotated[
    Literal["auto", "relabel", "drop"],
    Option(help="What to do with flagged rows. auto relabels clear cases and drops doubtful ones."),
]
MaxFlagged = Annotated[int | None, Option(min=0, metavar="N", help="Exit with 1 if more rows are flagged.")]


def scan(
    data: DataOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    trusted: Trusted = None,
    repair: Repair = False,
    action: Action = "auto",
    max_flagged: MaxFlagged = None,
    seed: Seed = 0,
) -> None:
    """Find the rows whose labels look flipped, and repair them if asked."""
    from timberguard.diagnostics.scan import repair_actions
    from timberguard.diagnostics.scan import scan as scan_rows

    table = load_table(data)
    checked = load_test(data, SplitOptions(test=trusted), table)
    direction = {"source": table.class_named(source), "target": table.class_named(target)}
    with output_folder(output, "scan", _FILES) as folder:
        with progress_bar("Scanning") as progress:
            pair = None if checked is None else (checked.X, checked.y)
            suspects = scan_rows(
                table.X, table.y, **direction, trusted=pair, random_state=seed, progress=progress
            )
        suspects["action"] = repair_actions(suspects, action)
        counts = {name: int((suspects["action"] == name).sum()) for name in ("keep", "relabel", "drop")}
        flagged = int(suspects["flagged"].sum())
        report = table.identify(suspects)
        write_csv(report, folder / "suspects.csv")
        result = {
            "data": table.summary(),
            **direction,
            **suspects.attrs,
            "flagged": flagged,
            "actions": counts,
        }
        write_json(result, folder / "result.json")
        _show(report, suspects)
        say()
        if repair:
            write_csv(_repaired(table, suspects), folder / "repaired.csv")
            say(f"Repair: {counts['relabel']:,} rows relabelled, {counts['drop']:,} dropped.")
        else:
            _remove_stale(folder / "repaired.csv", inputs=[data.file, trusted])
    say(f"Wrote {', '.join(_FILES if repair else _FILES[:2])} to {folder}")
    if max_flagged is not None and flagged > max_flagged:
        say(f"{flagged:,} rows are flagged, more than the {max_flagged:,} allowed.")
        raise Exit(1)


def _repaired(table: "Table", suspects: "pd.DataFrame") -> "pd.DataFrame":
    labels = suspects["likely_label"].where(suspects["action"] == "relabel", suspects["label"])
    return table.with_labels(labels)[suspects["action"] != "drop"]


def _remove_stale(path: Path, inputs: list[Path | None]) -> None:
    """An earlier run's file must not pass for this run's, unless this run read it."""
    if path.exists() and not any(file and path.samefile(file) for file in inputs):
        path.unlink()


def _show(report: "pd.DataFrame", suspects: "pd.DataFrame") -> None:
    import pandas as pd

    say()
    say(suspects.attrs["summary"], style="bold")
    if len(suspects.attrs["directions"]) > 1:
        show_frame(pd.DataFrame(suspects.attrs["directions"]).head(_ROWS_SHOWN), "Main directions")
    riskiest = report.nlargest(_ROWS_SHOWN, "risk").loc[:, :"action"]
    show_frame(riskiest, "Riskiest rows")
