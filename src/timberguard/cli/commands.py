"""The options of each command. A class's docstring is its command's help.

This file imports nothing heavy, which keeps `--help` quick. The code of a command is the function of its
name in the file of its name, such as `cli.scan.scan`, and is loaded only when the command runs.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from timberguard.cli.options import (
    Budget,
    Budgets,
    DataOptions,
    Defenses,
    ExperimentOptions,
    Jobs,
    ModelOptions,
    OutputOptions,
    RoleOptions,
    Scheduler,
    Seed,
    Source,
    Target,
    Trusted,
    in_panel,
)

_audit, _guard, _attack, _certificate = map(in_panel, ["Audit", "Guard", "Attack", "Certificate"])
_asking, _answers, _bound = map(in_panel, ["Questions", "Answers", "The bound"])
FurtherSheets = Annotated[
    list[Path] | None, _answers("A filled-in sheet that was saved elsewhere.", metavar="FILE")
]
Amend = Annotated[bool, _answers("Let a sheet replace earlier answers.", "--amend")]


@dataclass(frozen=True, kw_only=True)
class AuditOptions(ExperimentOptions):
    """Attack, scan, defend and certify, in one report. Run it again to resume."""

    budget: Annotated[
        str | None,
        _audit("The budget that the verdict and the gate judge. Default: the largest.", metavar="N|N%"),
    ] = None
    fail_under: Annotated[
        list[str] | None,
        _audit(
            "Exit with 1 past this: f1=0.85 for the worst class, f1:CLASS=0.85, or slice_recall=0.5.",
            metavar="METRIC=SCORE",
        ),
    ] = None
    budgets: Budgets = None
    trusted: Trusted = None
    reviewed: Annotated[Path | None, _audit("A review, whose answers the scan takes.", metavar="DIR")] = None
    attacks: Annotated[str | None, _audit("Further attacks to run, such as timber.", metavar="LIST")] = None
    defenses: Defenses = None
    time_limit: Annotated[float, _audit("The work is planned to fit into this.", metavar="SECONDS")] = 600
    as_json: Annotated[bool, _audit("Print only result.json on standard output.", "--json")] = False
    output: OutputOptions
    jobs: Jobs = -1
    scheduler: Scheduler = None


@dataclass(frozen=True)
class BatchOptions(DataOptions):
    """A guard that only takes answers needs no file."""

    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="The labels: all, or only the new ones.")
    ] = None  # type: ignore[assignment]


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    """Hold doubtful new labels out of a retrain, and write the table to train on. Run it for every batch."""

    data: BatchOptions
    state: Annotated[Path, _guard("The guard's folder.", metavar="DIR")] = Path("timberguard-guard")
    start: Annotated[bool, _guard("Make this table the history of a new guard.", "--start")] = False
    questions: Annotated[int, _guard("The rows on the sheet.", min=0, metavar="N")] = 10
    block: Annotated[list[str] | None, _guard("Hold all of this reporter's rows.", metavar="REPORTER")] = None
    clear: Annotated[list[str] | None, _guard("Never hold a row for being theirs.", metavar="REPORTER")] = (
        None
    )
    undo: Annotated[
        int | None, _guard("Take back the last batch, which has this number.", min=1, metavar="N")
    ] = None
    rewrite: Annotated[
        int | None, _guard("Only write this version of the training table again.", min=0, metavar="N")
    ] = None
    answers: FurtherSheets = None
    amend: Amend = False
    roles: RoleOptions
    model: ModelOptions
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class AttackOptions(ExperimentOptions):
    """Find the label flips that hurt a model most, and measure the damage."""

    attack: Annotated[
        str,
        _attack(
            "strongest, or some of leaf-kernel, timber, tes, greedy, ges, random, entropy, k-medoids, "
            "boundary, clustering, region, extremes, whole-classes and backdoor, with commas.",
            metavar="NAME",
        ),
    ] = "strongest"
    goal: Annotated[
        Literal["error", "recall", "f1"] | None,
        _attack("Overall error, or a metric of --source. Default: error; f1 for strongest with --source."),
    ] = None
    chosen: Annotated[
        Path | None,
        _attack("Instead, change the answer for these rows with the fewest flips.", metavar="FILE"),
    ] = None
    slice: Annotated[
        str | None, _attack("Instead, aim at the rows of --source that meet this rule.", metavar="RULE")
    ] = None
    budgets: Annotated[
        str | None, _attack("The points of the curve, such as 1%,5%,400. Replaces --budget.", metavar="LIST")
    ] = None
    loss_on: Annotated[
        Literal["blended", "train"] | None,
        _attack("Where Timber and Greedy count errors. Default: blended. The paper uses train."),
    ] = None
    validation: Annotated[Path | None, _attack("Count errors on these rows instead.", metavar="FILE")] = None
    time_limit: Annotated[
        float | None, _attack("Stop Timber or Greedy after this long.", min=0, metavar="SECONDS")
    ] = None
    memory_limit: Annotated[float, _attack("The most memory that Timber uses.", min=0.01, metavar="GB")] = 2.0
    refits: Annotated[int, _attack("Seeds under which damage is measured.", min=1)] = 3
    effort: Annotated[
        float, _attack("Estimated CPU time within which strongest adds attacks.", min=0, metavar="SECONDS")
    ] = 120.0
    save_poisoned: Annotated[bool, _attack("Also write the poisoned training rows.", "--save-poisoned")] = (
        False
    )
    output: OutputOptions
    budget: Budget = None
    jobs: Jobs = -1


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """What scan and review share."""

    data: DataOptions
    roles: RoleOptions
    source: Source = None
    target: Target = None
    trusted: Trusted = None


@dataclass(frozen=True, kw_only=True)
class ScanOptions(LabelOptions):
    """Find the labels that look flipped, who gave them and since when, and repair them if asked."""

    output: OutputOptions
    reviewed: Annotated[
        Path | None, Option(metavar="DIR", help="A review, whose answers the scan takes.")
    ] = None
    probability: Annotated[
        list[str] | None,
        Option(metavar="CLASS=COLUMN", help="A column with your model's out-of-fold probability of a class."),
    ] = None
    repair: Annotated[bool, Option("--repair", help="Also write repaired.csv.")] = False
    per_item: Annotated[
        bool,
        Option("--per-item", help="With --repair: one row per item, labelled with its votes' consensus."),
    ] = False
    action: Annotated[
        Literal["auto", "relabel", "drop"],
        Option(help="What to do with flagged rows. auto relabels clear cases and drops doubtful ones."),
    ] = "auto"
    max_flagged: Annotated[
        int | None, Option(min=0, metavar="N", help="Exit with 1 if more rows are flagged.")
    ] = None
    seed: Seed = 0


@dataclass(frozen=True)
class JudgedModelOptions(ModelOptions):
    """A review fits no model unless one is named."""

    name: Annotated[
        str, in_panel("Model")("Your model, to see what the repair does to it.", "--model", metavar="MODEL")
    ] = ""


@dataclass(frozen=True, kw_only=True)
class ReviewOptions(LabelOptions):
    """Write a sheet of labels to re-check. Fill it in and run again, for the next sheet and the repair."""

    batch: Annotated[int, _asking("The rows on a sheet.", min=1, metavar="N")] = 20
    interactive: Annotated[bool, _asking("Ask row by row in the terminal.", "--interactive", "-i")] = False
    again: Annotated[bool, _asking("Ask for second opinions on earlier answers.", "--again")] = False
    first: Annotated[
        Path | None,
        _asking("Start with the rows that this output lists, such as trace's top.csv.", metavar="FILE"),
    ] = None
    seed: Annotated[
        int | None, _asking("Default: a random one, which the review keeps.", min=0, max=2**31 - 1)
    ] = None
    answers: FurtherSheets = None
    amend: Amend = False
    skip_changed: Annotated[
        bool, _answers("Set aside the answers whose rows have changed.", "--skip-changed")
    ] = False
    at_random: Annotated[
        bool, _bound("Draw every row at random, which tightens the bound fastest.", "--at-random")
    ] = False
    bound: Annotated[str, _bound("Say how many more checks this bound takes.", metavar="N|N%")] = "1%"
    confidence: Annotated[float, _bound("The confidence of the bound.", metavar="SHARE")] = 0.95
    model: JudgedModelOptions
    output: OutputOptions


@dataclass(frozen=True, kw_only=True)
class TraceOptions:
    """Find the training rows behind predictions that you know to be wrong."""

    data: DataOptions
    roles: RoleOptions
    model: ModelOptions
    output: OutputOptions
    wrong: Annotated[
        Path, Option(metavar="FILE", help="Rows that the model gets wrong, with their right labels.")
    ]
    validation: Annotated[
        Path | None, Option(metavar="FILE", help="Trusted rows, on which the correction's effect is counted.")
    ] = None
    confirm: Annotated[
        bool, Option(help="Refit, to find the fewest top rows whose correction mends them.")
    ] = True
    max_rows: Annotated[
        str | None, Option(metavar="N|N%", help="The most corrections to try. Default: 5%.")
    ] = None
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class DefendOptions(ExperimentOptions):
    """Compare the defenses against an attacker who knows them, and recommend one."""

    defenses: Defenses = None
    attacks: Annotated[str, Option(metavar="LIST", help="Attacks to run beside leaf-kernel.")] = "random"
    validation: Annotated[
        Path | None,
        Option(metavar="FILE", help="Trusted rows that choose. Default: a quarter of the training rows."),
    ] = None
    refits: Annotated[int, Option(min=1, help="Seeds under which each defense is fitted.")] = 3
    tune: Annotated[bool, Option("--tune", help="Search the grids of knn-sanitizer and hash-bagging.")] = (
        False
    )
    output: OutputOptions
    budget: Budget = None
    jobs: Jobs = -1


@dataclass(frozen=True, kw_only=True)
class CertifyOptions(ExperimentOptions):
    """Prove a floor on a certified model's accuracy. It does not hold for your undefended model."""

    defense: Annotated[
        Literal["certified-forest", "hash-bagging"] | None,
        _certificate("Default: hash-bagging with --model, --param or --compromised; else certified-forest."),
    ] = None
    members: Annotated[
        int | None, _certificate("Trees of the forest (default 1), or members of the ensemble (15).", min=1)
    ] = None
    leaves: Annotated[int | None, _certificate("certified-forest: leaves per tree.", min=1)] = None
    trusted: Annotated[
        Path | None, _certificate("certified-forest: rows with right labels, to guide it.", metavar="FILE")
    ] = None
    member_share: Annotated[
        float | None, _certificate("hash-bagging: each member's share of the rows.", metavar="SHARE")
    ] = None
    time_limit: Annotated[
        float, _certificate("hash-bagging: the solver's time.", min=0, metavar="SECONDS")
    ] = 10.0
    labels: Annotated[
        Literal["given", "clean"],
        _certificate("Measure from the labels as given, or from unknown clean ones."),
    ] = "given"
    min_accuracy: Annotated[
        float | None, _certificate("Exit with 1 if a floor is lower.", min=0, max=1, metavar="SHARE")
    ] = None
    output: OutputOptions
    budgets: Budgets = None


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Draw the report of an audit or a reproduction again, without computing anything."""

    result: Annotated[Path, Argument(metavar="RESULT", help="A result.json, or the folder that holds it.")]
    out: Annotated[
        Path | None, Option(metavar="PATH", help="An .html file, or a folder. Default: beside the result.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a different page at --out.")] = False


@dataclass(frozen=True, kw_only=True)
class ReproduceOptions:
    """Reproduce a paper's tables and figures. Run it again with the same --out to resume."""

    paper: Annotated[
        Literal["timber", "risk"], Argument(help="The Timber paper, or the risk-based ensembles'.")
    ]
    output: OutputOptions
    data_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Holds NAME.csv for each set. Default: download from OpenML.")
    ] = None
    sets: Annotated[str | None, Option(metavar="LIST", help="Only these sets, such as spambase,musk2.")] = (
        None
    )
    quick: Annotated[bool, Option("--quick", help="A small form that takes under a minute.")] = False
    grid_search: Annotated[bool, Option("--grid-search", help="timber: search for Table IV's forests.")] = (
        False
    )
    refit_seconds: Annotated[
        float | None, Option(min=0, help="timber: extrapolate a Greedy or GES run that would take longer.")
    ] = None
    jobs: Jobs = -1
    scheduler: Scheduler = None
    seed: Seed = 0
