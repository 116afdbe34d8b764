"""`timberguard defend`: which defense should I ship?"""

from timberguard.auditing.progress import OverallProgress
from timberguard.cli.budgets import budget_or_default
from timberguard.cli.commands import DefendOptions
from timberguard.cli.experiment import load_experiment
from timberguard.cli.outputs import output_folder, write_result
from timberguard.cli.terminal import progress_bar, say, show_frame
from timberguard.evaluation.comparison import compare_on
from timberguard.evaluation.comparison_result import DefenseComparison
from timberguard.runner import Runner
from timberguard.writers import write_sheet

_FILES = ("defenses.csv", "result.json")
_USUAL_RUNS = 8


def defend(options: DefendOptions) -> None:
    flips = budget_or_default(options.budget, options.threat.compromised)
    loaded = load_experiment(options, flips, options.validation)
    defenses = None if options.defenses is None else options.defenses.split(",")
    attacks = [name.strip() for name in options.attacks.split(",")]
    with output_folder(options.output, "defend", _FILES, options.data.file) as folder:
        with progress_bar("Searching through the defenses") as progress:
            overall = OverallProgress({"search": 1}, progress)
            overall.begin("search", runs=_USUAL_RUNS)
            runner = Runner(options.jobs, progress=overall)
            metric = loaded.metric or "f1"
            comparison = compare_on(
                loaded.experiment, runner, defenses, attacks, {}, metric, options.refits, options.tune
            )
            overall.finish()
        write_sheet(comparison.table, folder / "defenses.csv")
        result = loaded.describe() | comparison.to_plain()
        result["threat"]["budget"] = flips
        result |= {
            "model": repr(loaded.experiment.model),
            "refit_seeds": comparison.refit_seeds,
            "failures": comparison.failures,
        }
        write_result(result, "defend", folder)
    _show(comparison)
    say(f"Wrote {' and '.join(_FILES)} to {folder}")


def _show(comparison: DefenseComparison) -> None:
    scores = comparison.table.set_index("defense")
    summary = scores[["clean_cost", "worst", "benefit", "residual", "validation_worst"]]
    # Two tables, because one is wider than a terminal.
    show_frame(scores.drop(columns=summary.columns).reset_index(), f"On the test rows: {comparison.title}")
    worst = summary.join(comparison.worst_attacks.set_index("defense")[["shape", "flips"]].convert_dtypes())
    show_frame(worst.rename(columns=lambda name: name.replace("_", " ")).reset_index(), "The worst case")
    say()
    for name, cause in comparison.failures.items():
        say(f"{name} failed: {cause}", style="yellow")
    say(comparison.verdict, style="bold")
    for line in (comparison.code or "").splitlines():
        say(f"    {line}")
