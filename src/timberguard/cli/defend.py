"""`timberguard defend`: which defense should I ship?"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from timberguard.cli.budgets import parse_budget
from timberguard.cli.inputs import load_split, load_test
from timberguard.cli.models import load_model
from timberguard.cli.options import (
    Budget,
    DataOptions,
    Jobs,
    ModelOptions,
    OutputOptions,
    Seed,
    Source,
    SplitOptions,
    Target,
)
from timberguard.cli.outputs import output_folder, write_csv, write_json
from timberguard.cli.terminal import progress_bar, say, show_frame

if TYPE_CHECKING:
    from timberguard.evaluation.comparison_result import DefenseComparison

FILES = ("defenses.csv", "result.json")


@dataclass(frozen=True)
class ComparisonOptions:
    """Who is compared, under what, and by which measure."""

    defenses: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Some of label-repair, label-repair-any, knn-sanitizer, hash-bagging, risk-ensemble and "
            "certified-forest, with commas. Default: all.",
        ),
    ] = None
    attacks: Annotated[str, Option(metavar="LIST", help="Attacks to run beside leaf-kernel.")] = "random"
    metric: Annotated[
        Literal["f1", "accuracy", "precision", "recall"], Option(help="What to compare, for --source.")
    ] = "f1"
    validation: Annotated[
        Path | None,
        Option(metavar="FILE", help="Trusted rows that choose. Default: a fifth of the training rows."),
    ] = None
    refits: Annotated[int, Option(min=1, help="Seeds under which each defense is fitted.")] = 3
    tune: Annotated[bool, Option("--tune", help="Search the grids of knn-sanitizer and hash-bagging.")] = (
        False
    )


def defend(
    data: DataOptions,
    split: SplitOptions,
    model: ModelOptions,
    options: ComparisonOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    budget: Budget = "10%",
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Compare the defenses under attack, and recommend one."""
    from timberguard.evaluation.comparison import compare_defenses
    from timberguard.runner import Runner
    from timberguard.threat import Threat

    flips, estimator = parse_budget(budget), load_model(model, seed)
    rows = load_split(data, split, seed)
    threat = Threat(flips, rows.table.class_named(source), rows.table.class_named(target))
    validation = load_test(data, replace(split, test=options.validation), rows.table)
    with output_folder(output, "defend", FILES) as folder:
        with progress_bar("Probing, attacking, then fitting") as progress:
            comparison = compare_defenses(
                estimator,
                rows.train.X,
                rows.train.y,
                threat,
                (rows.test.X, rows.test.y),
                validation=None if validation is None else (validation.X, validation.y),
                defenses=None if options.defenses is None else options.defenses.split(","),
                attacks=[name.strip() for name in options.attacks.split(",")],
                metric=options.metric,
                refits=options.refits,
                tune=options.tune,
                random_state=seed,
                runner=Runner(jobs, progress=progress),
            )
        settings = {"budget": flips, "source": threat.source, "target": threat.target}
        write_csv(comparison.table, folder / "defenses.csv")
        inputs = {"command": "defend", "data": rows.summary(), "model": repr(estimator), "threat": settings}
        write_json(inputs | _result(comparison), folder / "result.json")
    _show(comparison)
    say(f"Wrote {' and '.join(FILES)} to {folder}")


def _result(comparison: "DefenseComparison") -> dict[str, Any]:
    parts = ["recommended", "verdict", "code", "metric", "positive", "seed", "refit_seeds", "failures"]
    return {part: getattr(comparison, part) for part in [*parts, "table", "scores"]}


def _show(comparison: "DefenseComparison") -> None:
    scores = comparison.table.set_index("defense")
    summary = scores[["clean_cost", "worst", "benefit", "residual", "validation_worst"]]
    of_class = (
        ""
        if comparison.metric == "accuracy" or comparison.positive is None
        else f" of class {comparison.positive}"
    )
    title = f"{comparison.metric.capitalize()}{of_class} on the test rows"
    # Two tables, because one is wider than a terminal.
    show_frame(scores.drop(columns=summary.columns).reset_index(), title)
    show_frame(summary.rename(columns=lambda name: name.replace("_", " ")).reset_index(), "The worst case")
    say()
    for name, cause in comparison.failures.items():
        say(f"{name} failed: {cause}", style="yellow")
    say(comparison.verdict, style="bold")
    for line in (comparison.code or "").splitlines():
        say(f"    {line}")
