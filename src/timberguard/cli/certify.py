"""`timberguard certify`: what accuracy can be proven under flipped labels?"""

from pathlib import Path
from typing import Any

import pandas as pd
from typer import Exit

from timberguard.cli.budgets import parse_budgets
from timberguard.cli.commands import CertifyOptions
from timberguard.cli.experiment import Loaded, load_experiment
from timberguard.cli.floors import why_no_floor
from timberguard.cli.options import ModelOptions
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.terminal import progress_bar, say, show_frame
from timberguard.defenses import CertifiedForest, HashBagging
from timberguard.defenses.certificates.proof import guarantee
from timberguard.errors import InputError
from timberguard.evaluation.floor import floor_and_attack
from timberguard.evaluation.trials import Trials
from timberguard.plots.floor import floor
from timberguard.plots.style import to_svg
from timberguard.runner import Runner
from timberguard.scoring.measure import Measure
from timberguard.storage import write_atomically
from timberguard.threat import budget_in_rows
from timberguard.writers import write_sheet

_FILES = ["result.json", "certificate.csv", "certificate.svg", "flips.csv"]
_BUDGETS = "0.5%,1%,2%,5%,10%"
_MOST_RECALL_COLUMNS = 4


def certify(options: CertifyOptions) -> None:
    asked = parse_budgets(options.budgets or _BUDGETS)
    compromised = options.threat.compromised
    if compromised is not None and options.budgets is not None:
        raise InputError("A floor against --compromised reporters holds at any budget. Leave out --budgets.")
    loaded = load_experiment(options, None)
    model = _certified_model(options, loaded)
    if compromised:
        counts = list(range(compromised + 1))
    else:
        counts = sorted({0, *(budget_in_rows(each, len(loaded.experiment.train)) for each in asked)})
    if (cause := why_no_floor(loaded, max(counts))) is not None:
        raise InputError(f"No floor can be proved. {cause}")
    measure = loaded.experiment.measure(loaded.metric or "f1")
    with output_folder(options.output, "certify", _FILES, options.data.file) as folder:
        with progress_bar("Certifying and attacking") as progress:
            proof = floor_and_attack(
                loaded.experiment,
                model,
                counts,
                labels=options.labels,
                trusted=loaded.pair(options.trusted),
                time_limit=options.time_limit,
                progress=progress,
            )
        clean = _undefended(loaded, measure)
        notes = _notes(proof, model, loaded)
        notes.append(
            f"Your undefended model, on the given labels: accuracy {clean['accuracy']:.3f}, "
            f"{measure.title} {clean[measure.metric.name]:.3f}."
        )
        settings = {"reachable": options.threat.reachable, "labels": options.labels, "notes": notes}
        _write(folder, proof, loaded, model, settings | {"positive": measure.label, "clean": clean})
    _show(proof, type(model).__name__, notes)
    say(f"Wrote {', '.join(_FILES)} to {folder}")
    if options.min_accuracy is not None and proof["accuracy"].min() < options.min_accuracy:
        say(f"The floor falls to {proof['accuracy'].min():.3f}, below the {options.min_accuracy} required.")
        raise Exit(1)


def _certified_model(options: CertifyOptions, loaded: Loaded) -> Any:
    size = {} if options.members is None else {"n_estimators": options.members}
    has_model = options.model != ModelOptions()
    has_members = has_model or options.member_share is not None or options.threat.compromised
    if options.defense == "hash-bagging" or (options.defense is None and has_members):
        if options.leaves or options.trusted:
            raise InputError("--leaves and --trusted are for certified-forest, not for hash-bagging.")
        return HashBagging(
            loaded.experiment.model, max_samples=options.member_share, random_state=options.seed, **size
        )
    if has_members:
        raise InputError("--model, --param, --member-share and --compromised are for hash-bagging only.")
    return CertifiedForest(n_leaves=options.leaves, random_state=options.seed, **size)


def _undefended(loaded: Loaded, measure: Measure) -> dict[str, float]:
    """What the user has now, to set beside what the proof costs."""
    trials = Trials(loaded.experiment.scored_by([measure.metric]), Runner())
    return trials.summary(trials.clean(), measure.label)


def _notes(proof: pd.DataFrame, model: Any, loaded: Loaded) -> list[str]:
    notes = [
        f"The floors hold for this {type(model).__name__}, on these test rows. They say nothing of your "
        "undefended model: to have them, ship the certified one.",
        guarantee(proof),
    ]
    useless = proof[proof["accuracy"] <= proof["constant_accuracy"]].iloc[:, 0]
    if len(useless):
        unit = "flips" if useless.name == "budget" else "reporters"
        notes.append(f"From {useless.min():,} {unit} on, a constant answer is at least as accurate.")
    if loaded.experiment.data.weights is not None:
        notes.append("A proof takes no weights, so the certified model was fitted without them.")
    if proof["method"].str.contains("timed out|row by row").any():
        notes.append("The solver stopped early. The floors hold, but more --time-limit may raise them.")
    return notes


def _write(folder: Path, proof: pd.DataFrame, loaded: Loaded, model: Any, settings: dict[str, Any]) -> None:
    table = proof.drop(columns="flips")
    name = type(model).__name__
    described = {"name": name, "parameters": model.get_params(deep=False)}
    write_result(loaded.describe() | {"model": described, **settings, "floors": table}, "certify", folder)
    write_sheet(table, folder / "certificate.csv")
    write_atomically(folder / "certificate.svg", to_svg(floor(table, name)))
    train = loaded.train
    flips = pd.DataFrame(
        [
            (row, budget, train.y.iloc[row], label)
            for budget, exact_flips in zip(proof.iloc[:, 0], proof["flips"], strict=True)
            for row, label in (exact_flips or {}).items()
        ],
        columns=["position", "budget", "label", "new_label"],
    )
    write_sheet(train.identify(flips.drop(columns="position"), flips["position"]), folder / "flips.csv")


def _show(proof: pd.DataFrame, name: str, notes: list[str]) -> None:
    recalls = {column: column.replace("_", " of ", 1) for column in proof if column.startswith("recall_")}
    headings = {
        **({"budget": "flips", "share": "share"} if "budget" in proof else {"compromised": "reporters"}),
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced",
        **(recalls if len(recalls) <= _MOST_RECALL_COLUMNS else {}),
        "attacked_accuracy": "best attack",
        "method": "bound",
    }
    shown = proof[list(headings)]
    if "share" in shown:
        shown = shown.assign(share=shown["share"].map("{:.1%}".format))
    show_frame(shown.rename(columns=headings), f"Proven floors of {name}, and its accuracy under attack")
    constant = proof.iloc[0]
    say(
        f"A constant answer: accuracy {constant['constant_accuracy']:.3f}, "
        f"balanced {constant['constant_balanced_accuracy']:.3f}, whatever is flipped."
    )
    say()
    for note in notes:
        say(note)
