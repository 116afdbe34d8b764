"""`timberguard attack`: how far can a few flipped labels hurt this model?"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from timberguard.cli.budgets import parse_budget, parse_budgets
from timberguard.cli.inputs import Split, load_split, load_test
from timberguard.cli.models import load_model
from timberguard.cli.options import (
    WORTH_WORKERS,
    Budget,
    DataOptions,
    Jobs,
    ModelOptions,
    OutputOptions,
    Seed,
    Source,
    SplitOptions,
    Target,
    in_panel,
)
from timberguard.cli.outputs import output_folder
from timberguard.cli.terminal import progress_bar
from timberguard.errors import InputError

if TYPE_CHECKING:
    from timberguard.attacks.base import Attack
    from timberguard.cli.attack_report import Report
    from timberguard.evaluation.damage_study import DamageStudy

INTERRUPTED = 130

_option = in_panel("Attack")


@dataclass(frozen=True)
class AttackOptions:
    """Which attacks run, and what they aim at."""

    attack: Annotated[
        str,
        _option(
            "strongest, or some of leaf-kernel, timber, tes, greedy, ges, random, entropy, k-medoids, "
            "boundary and clustering, with commas.",
            metavar="NAME",
        ),
    ] = "strongest"
    goal: Annotated[
        Literal["error", "recall", "f1"] | None,
        _option("Overall error, or a metric of --source. Default: error; f1 for strongest with --source."),
    ] = None
    chosen: Annotated[
        Path | None,
        _option("Instead, change the answer for these rows with the fewest flips.", metavar="FILE"),
    ] = None
    budgets: Annotated[
        str | None, _option("The points of the curve, such as 1%,5%,400. Replaces --budget.", metavar="LIST")
    ] = None
    loss_on: Annotated[
        Literal["blended", "train"] | None,
        _option("Where Timber and Greedy count errors. Default: blended. The paper uses train."),
    ] = None
    validation: Annotated[Path | None, _option("Count errors on these rows instead.", metavar="FILE")] = None
    time_limit: Annotated[
        float | None, _option("Stop Timber or Greedy after this long.", min=0, metavar="SECONDS")
    ] = None
    memory_limit: Annotated[float, _option("The most memory that Timber uses.", min=0.01, metavar="GB")] = 2.0
    refits: Annotated[int, _option("Seeds under which damage is measured.", min=1)] = 3
    effort: Annotated[
        float, _option("Estimated CPU time within which strongest adds attacks.", min=0, metavar="SECONDS")
    ] = 120.0
    save_poisoned: Annotated[bool, _option("Also write the poisoned training rows.", "--save-poisoned")] = (
        False
    )


def attack(
    data: DataOptions,
    split: SplitOptions,
    model: ModelOptions,
    options: AttackOptions,
    output: OutputOptions,
    source: Source = None,
    target: Target = None,
    budget: Budget = "10%",
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Find the label flips that hurt a model most, and measure the damage."""
    from timberguard.cli.attack_report import FILES, Report
    from timberguard.evaluation.damage_study import DamageStudy, default_goal
    from timberguard.evaluation.scene import Scene
    from timberguard.threat import Threat

    flips, estimator = parse_budget(budget), load_model(model, seed)
    rows = load_split(data, split, seed)
    threat = Threat(flips, rows.table.class_named(source), rows.table.class_named(target))
    validation = load_test(data, replace(split, test=options.validation), rows.table)
    chosen = load_test(data, replace(split, test=options.chosen), rows.table)
    attacks = _attacks(options)
    scene = Scene(
        estimator,
        rows.train.X,
        rows.train.y,
        test=(rows.test.X, rows.test.y),
        threat=threat,
        goal=_goal(options, threat.source) if options.goal else default_goal(threat, attacks),
        validation=None if validation is None else (validation.X, validation.y),
    )
    budgets = _budgets(options, attacks, flips, rows)
    study = DamageStudy(scene, budgets, attacks, refits=options.refits, effort=options.effort, seed=seed)
    _configure(list(study.attacks.values()), options, jobs)
    with output_folder(output, "attack", FILES) as folder:
        report = Report(folder, rows, study, options.save_poisoned)
        try:
            if chosen is None:
                _measure_damage(study, report, jobs)
            else:
                _change_chosen_rows(study, chosen.X, report)
        except KeyboardInterrupt:
            report.interrupted()
            raise typer.Exit(INTERRUPTED) from None


def _measure_damage(study: "DamageStudy", report: "Report", jobs: int) -> None:
    from timberguard.runner import Runner

    with progress_bar("Attacking") as progress:
        study.attack_here(progress)
    is_long = len(study.attacks) * study.refit_seconds > WORTH_WORKERS
    with Runner(jobs if is_long else 1) as runner:
        if len(study.attacks) > 1:
            with progress_bar("Comparing the attacks") as runner.progress:
                study.compare(runner)
        with progress_bar("Refitting") as runner.progress:
            damage = study.measure(runner)
    report.damage(damage)


def _change_chosen_rows(study: "DamageStudy", X: Any, report: "Report") -> None:
    from timberguard.attacks import ChosenRows

    ((name, attack),) = study.attacks.items()
    with progress_bar("Attacking") as progress:
        poisoning = study.scene.run(attack, study.budgets[-1], progress, ChosenRows(X))
    study.trial.poisonings[name, poisoning.budget] = poisoning
    if poisoning.interrupted:
        raise KeyboardInterrupt
    report.chosen(poisoning, len(X))


def _goal(options: AttackOptions, source: Any) -> Any:
    from timberguard.attacks import ClassF1, ClassRecall, OverallError

    if options.goal == "error":
        return OverallError()
    if source is None or options.chosen is not None:
        raise InputError(f"--goal {options.goal} needs --source, to name the class, and no --chosen.")
    return ClassRecall(source) if options.goal == "recall" else ClassF1(source)


def _attacks(options: AttackOptions) -> "str | list[Attack]":
    from timberguard.evaluation.planning import attack_named

    if options.attack == "strongest":
        return options.attack if options.chosen is None else [attack_named("leaf-kernel")]
    names = dict.fromkeys(name.strip() for name in options.attack.split(","))
    if len(names) > 1 and options.chosen is not None:
        raise InputError("--chosen takes one attack at a time.")
    return [attack_named(name) for name in names]


def _budgets(
    options: AttackOptions, attacks: "str | list[Attack]", budget: float, rows: Split
) -> list[float] | None:
    """One named attack runs once: its curve has more points only if its prefixes give them."""
    from timberguard.threat import budget_in_rows

    if options.budgets is not None:
        return parse_budgets(options.budgets)
    if isinstance(attacks, str) or len(attacks) > 1:
        return None
    most = budget_in_rows(budget, len(rows.train))
    return [most // 10, most // 4, most // 2, 3 * most // 4, most] if attacks[0].nested else [most]


def _configure(attacks: "list[Attack]", options: AttackOptions, jobs: int) -> None:
    for name, value in {
        "loss_on": options.loss_on,
        "time_limit": options.time_limit,
        "memory_limit": int(options.memory_limit * 1e9),
        "n_jobs": jobs,
    }.items():
        for attack in attacks:
            if value is not None and name in attack.get_params():
                attack.set_params(**{name: value})
    if options.time_limit is not None and not any(hasattr(attack, "time_limit") for attack in attacks):
        raise InputError("--time-limit applies to timber, tes, greedy and ges, and none of them runs.")
