"""`timberguard trace`: which training rows caused these wrong predictions?"""

import shlex
from dataclasses import replace

import pandas as pd

from timberguard.cli.budgets import parse_budget
from timberguard.cli.commands import TraceOptions
from timberguard.cli.inputs import load_like, load_table
from timberguard.cli.models import fit_arguments, load_model
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.terminal import say, show_frame
from timberguard.tracing import trace_dataset
from timberguard.writers import write_sheet

_FILES = ["blame.csv", "top.csv", "result.json"]
_ROWS_SHOWN = 10
_FEWEST_TO_REVIEW = 20


def trace(options: TraceOptions) -> None:
    max_rows = None if options.max_rows is None else parse_budget(options.max_rows)
    model = load_model(options.model, options.seed)
    table = load_table(options.data, options.roles)
    train = replace(table.dataset, fit_params=fit_arguments(options.model.fit))
    examples = load_like(options.wrong, options.data, table)
    validation = load_like(options.validation, options.data, table)
    assert examples is not None
    with output_folder(options.output, "trace", _FILES, options.data.file) as folder:
        traced = trace_dataset(
            model, train, examples, validation, confirm=options.confirm, max_rows=max_rows, seed=options.seed
        )
        report = table.identify(traced)
        ranked = report[report["blame"] > 0].sort_values("rank")
        write_sheet(report, folder / "blame.csv")
        write_sheet(ranked.head(max(_FEWEST_TO_REVIEW, traced["corrected"].sum())), folder / "top.csv")
        write_result({"data": table.summary(), **traced.attrs}, "trace", folder)

    say()
    say(traced.attrs["summary"], style="bold")
    show_frame(ranked.head(_ROWS_SHOWN).drop(columns=["rank", "corrected"]), "Most blamed rows")
    for key, title in [("reporters", "Blame by reporter"), ("periods", "Blame by period")]:
        if traced.attrs[key]:
            show_frame(pd.DataFrame(traced.attrs[key]).head(_ROWS_SHOWN), title)
    say()
    say(f"Wrote {', '.join(_FILES)} to {folder}")
    first = shlex.join(["--first", str(folder / "top.csv")])
    say(f"To check the top rows' labels, run timberguard review on the same file with {first}")
