"""`timberguard trace`: which training rows caused these wrong predictions?"""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from timberguard.cli.budgets import parse_budget
from timberguard.cli.inputs import dataset_of, load_like, load_table
from timberguard.cli.models import fit_arguments, load_model
from timberguard.cli.options import DataOptions, ModelOptions, OutputOptions, RoleOptions, Seed
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.terminal import say, show_frame

if TYPE_CHECKING:
    import pandas as pd

_FILES = ["blame.csv", "top.csv", "result.json"]
_ROWS_SHOWN, _FEWEST_TO_REVIEW = 10, 20

Wrong = Annotated[
    Path, Option(metavar="FILE", help="Rows that the model gets wrong, with their right labels.")
]
Validation = Annotated[
    Path | None, Option(metavar="FILE", help="Trusted rows, on which the correction's effect is counted.")
]
Confirm = Annotated[bool, Option(help="Refit, to find the fewest top rows whose correction mends them.")]
MaxRows = Annotated[str | None, Option(metavar="N|N%", help="The most corrections to try. Default: 5%.")]


def trace(
    data: DataOptions,
    roles: RoleOptions,
    model: ModelOptions,
    output: OutputOptions,
    wrong: Wrong,
    validation: Validation = None,
    confirm: Confirm = True,
    max_rows: MaxRows = None,
    seed: Seed = 0,
) -> None:
    """Find the training rows behind predictions that you know to be wrong."""
    from timberguard.tracing import trace_dataset
    from timberguard.writers import write_sheet

    most_rows = None if max_rows is None else parse_budget(max_rows)
    estimator, table = load_model(model, seed), load_table(data, roles)
    rows = replace(dataset_of(table), fit_params=fit_arguments(model.fit))
    examples, trusted = (
        None if (read := load_like(file, data, table)) is None else rows.alike(name, (read.X, read.y))
        for name, file in [("--wrong", wrong), ("--validation", validation)]
    )
    assert examples is not None
    with output_folder(output, "trace", _FILES, data.file) as folder:
        traced = trace_dataset(
            estimator, rows, examples, trusted, confirm=confirm, max_rows=most_rows, seed=seed
        )
        report = table.identify(traced)
        ranked = report[report["blame"] > 0].sort_values("rank")
        write_sheet(report, folder / "blame.csv")
        write_sheet(ranked.head(max(_FEWEST_TO_REVIEW, traced["corrected"].sum())), folder / "top.csv")
        write_result({"data": table.summary(), **traced.attrs}, "trace", folder / "result.json")
    _show(ranked, traced)
    say()
    say(f"Wrote {', '.join(_FILES)} to {folder}")
    first = shlex.join(["--first", str(folder / "top.csv")])
    say(f"To check the top rows' labels, run timberguard review on the same file with {first}")


def _show(ranked: "pd.DataFrame", traced: "pd.DataFrame") -> None:
    import pandas as pd

    say()
    say(traced.attrs["summary"], style="bold")
    show_frame(ranked.head(_ROWS_SHOWN).drop(columns=["rank", "corrected"]), "Most blamed rows")
    for key, title in [("reporters", "Blame by reporter"), ("periods", "Blame by period")]:
        if traced.attrs[key]:
            show_frame(pd.DataFrame(traced.attrs[key]).head(_ROWS_SHOWN), title)
