"""`timberguard certify`: what accuracy can be proven under flipped labels?"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit

from timberguard.cli.budgets import parse_budgets
from timberguard.cli.inputs import Split, load_split, load_test
from timberguard.cli.models import load_model
from timberguard.cli.options import (
    Budgets,
    DataOptions,
    ModelOptions,
    OutputOptions,
    Seed,
    Source,
    SplitOptions,
    Target,
    in_panel,
)
from timberguard.cli.outputs import output_folder, write_csv, write_file, write_json
from timberguard.cli.terminal import progress_bar, say, show_frame
from timberguard.errors import InputError, unknown

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from timberguard.readers import Table

_FILES = ["result.json", "certificate.csv", "certificate.svg", "flips.csv"]
_MOST_RECALL_COLUMNS = 4

_option = in_panel("Certificate")


@dataclass(frozen=True)
class CertifyOptions:
    """Which model is certified, and against whom."""

    defense: Annotated[
        Literal["certified-forest", "hash-bagging"] | None,
        _option("The model to certify. Default: certified-forest; with --model or --param, hash-bagging."),
    ] = None
    members: Annotated[
        int | None, _option("Trees of the forest (default 1), or members of the ensemble (15).", min=1)
    ] = None
    leaves: Annotated[int | None, _option("certified-forest: leaves per tree.", min=1)] = None
    trusted: Annotated[
        Path | None, _option("certified-forest: rows with right labels, to guide it.", metavar="FILE")
    ] = None
    member_share: Annotated[
        float | None, _option("hash-bagging: each member's share of the rows.", metavar="SHARE")
    ] = None
    time_limit: Annotated[float, _option("hash-bagging: the solver's time.", min=0, metavar="SECONDS")] = 10.0
    reachable: Annotated[
        str | None, _option("Only rows with this value can be flipped.", metavar="COLUMN=VALUE")
    ] = None
    labels: Annotated[
        Literal["given", "clean"],
        _option("Measure from the labels as given, or from unknown clean ones."),
    ] = "given"
    min_accuracy: Annotated[
        float | None, _option("Exit with 1 if a floor is lower.", min=0, max=1, metavar="SHARE")
    ] = None


def certify(
    data: DataOptions,
    split: SplitOptions,
    members_model: ModelOptions,
    options: CertifyOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    budgets: Budgets = "0.5%,1%,2%,5%,10%",
    seed: Seed = 0,
) -> None:
    """Prove a floor on a certified model's accuracy. It does not hold for your undefended model."""
    from timberguard.evaluation.floor import floor_and_attack
    from timberguard.threat import budget_in_rows

    asked = parse_budgets(budgets)
    model = _certified_model(options, members_model, seed)
    rows = load_split(data, split, seed)
    train = rows.train
    trusted = load_test(data, SplitOptions(test=options.trusted), rows.table)
    direction = {"source": train.class_named(source), "target": train.class_named(target)}
    reachable = _reachable(options.reachable, train)
    with output_folder(output, "certify", _FILES) as folder:
        with progress_bar("Certifying and attacking") as progress:
            proof = floor_and_attack(
                model,
                train.X,
                train.y,
                (rows.test.X, rows.test.y),
                sorted({0, *(budget_in_rows(budget, len(train)) for budget in asked)}),
                **direction,
                reachable=reachable,
                labels=options.labels,
                trusted=None if trusted is None else (trusted.X, trusted.y),
                time_limit=options.time_limit,
                seed=seed,
                progress=progress,
            )
        proof.insert(1, "share", proof["budget"] / len(train))
        notes = _notes(proof, model, train)
        threat = direction | {"reachable": options.reachable, "labels": options.labels}
        _write(folder, proof, rows, model, {**threat, "seed": seed, "notes": notes})
    _show(proof, type(model).__name__, notes)
    say(f"Wrote {', '.join(_FILES)} to {folder}")
    if options.min_accuracy is not None and proof["accuracy"].min() < options.min_accuracy:
        say(f"The floor falls to {proof['accuracy'].min():.3f}, below the {options.min_accuracy} required.")
        raise Exit(1)


def _certified_model(options: CertifyOptions, members_model: ModelOptions, seed: int) -> Any:
    from timberguard.defenses import CertifiedForest, HashBagging

    size = {} if options.members is None else {"n_estimators": options.members}
    describes_members = members_model != ModelOptions() or options.member_share is not None
    if options.defense == "hash-bagging" or (options.defense is None and describes_members):
        if options.leaves or options.trusted:
            raise InputError("--leaves and --trusted are for certified-forest, not for hash-bagging.")
        member = load_model(members_model, seed)
        return HashBagging(member, max_samples=options.member_share, random_state=seed, **size)
    if describes_members:
        raise InputError(
            "--model, --param and --member-share are for hash-bagging, not for certified-forest."
        )
    return CertifiedForest(n_leaves=options.leaves, random_state=seed, **size)


def _reachable(condition: str | None, train: "Table") -> "np.ndarray | None":
    if condition is None:
        return None
    column, equals, value = condition.partition("=")
    if not equals:
        raise InputError(f"--reachable needs COLUMN=VALUE, not {condition!r}.")
    if column not in train.original:
        raise unknown("column", column, train.original.columns)
    written = train.original[column].astype(str).str.strip()
    # A misspelt value would put no row in reach, and so prove far too much.
    if not (written == value).any():
        raise unknown(f"value of {column}", value, written.dropna().unique())
    return (written == value).to_numpy()


def _notes(proof: "pd.DataFrame", model: Any, train: "Table") -> list[str]:
    from timberguard.defenses.certificates.proof import GUARANTEES

    notes = [
        f"The floors hold for this {type(model).__name__}, on these test rows. They say nothing of your "
        "undefended model: to have them, ship the certified one.",
        GUARANTEES[proof["labels"].iloc[0]],
    ]
    useless = proof[proof["accuracy"] <= proof["constant_accuracy"]]
    if len(useless):
        notes.append(f"From {useless['budget'].min():,} flips on, a constant answer is at least as accurate.")
    if train.y.nunique() > _MOST_RECALL_COLUMNS and getattr(model, "n_leaves", 0) is None:
        notes.append("The default leaves are few for so many classes: give --leaves, several per class.")
    if proof["method"].str.contains("timed out|row by row").any():
        notes.append("The solver stopped early. The floors hold, but more --time-limit may raise them.")
    return notes


def _write(folder: Path, proof: "pd.DataFrame", rows: Split, model: Any, settings: dict[str, Any]) -> None:
    import pandas as pd

    from timberguard.plots.floor import floor
    from timberguard.plots.style import to_svg

    table, name = proof.drop(columns="flips"), type(model).__name__
    described = {"name": name, "parameters": model.get_params(deep=False)}
    write_json(
        {"data": rows.summary(), "model": described, **settings, "floors": table}, folder / "result.json"
    )
    write_csv(table, folder / "certificate.csv")
    write_file(to_svg(floor(table, name)), folder / "certificate.svg")
    flips = pd.DataFrame(
        [
            (row, budget, rows.train.y.iloc[row], label)
            for budget, exact_flips in zip(proof["budget"], proof["flips"], strict=True)
            for row, label in (exact_flips or {}).items()
        ],
        columns=["position", "budget", "label", "new_label"],
    )
    write_csv(rows.train.identify(flips.drop(columns="position"), flips["position"]), folder / "flips.csv")


def _show(proof: "pd.DataFrame", name: str, notes: list[str]) -> None:
    recalls = {column: column.replace("_", " of ", 1) for column in proof if column.startswith("recall_")}
    headings = {
        "budget": "flips",
        "share": "share",
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced",
        **(recalls if len(recalls) <= _MOST_RECALL_COLUMNS else {}),
        "attacked_accuracy": "best attack",
        "method": "bound",
    }
    shown = proof.assign(share=proof["share"].map("{:.1%}".format))[list(headings)]
    show_frame(shown.rename(columns=headings), f"Proven floors of {name}, and its accuracy under attack")
    constant = proof.iloc[0]
    say(
        f"A constant answer: accuracy {constant['constant_accuracy']:.3f}, "
        f"balanced {constant['constant_balanced_accuracy']:.3f}, whatever is flipped."
    )
    say()
    for note in notes:
        say(note)
