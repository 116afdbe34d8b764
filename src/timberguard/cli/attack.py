"""`timberguard attack`: how far can a few flipped labels hurt this model?"""

from itertools import accumulate
from typing import Any

import typer

from timberguard.attacks import ChosenRows, ClassF1, ClassRecall, OverallError, Slice
from timberguard.attacks.base import Attack
from timberguard.attacks.names import attack_named
from timberguard.cli.attack_report import AttackReport
from timberguard.cli.budgets import budget_or_default, parse_budgets
from timberguard.cli.commands import AttackOptions
from timberguard.cli.experiment import load_experiment
from timberguard.cli.options import WORTH_WORKERS
from timberguard.cli.outputs import output_folder
from timberguard.cli.terminal import progress_bar
from timberguard.errors import InputError
from timberguard.evaluation.damage import DamageStudy
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.trials import Trials
from timberguard.models.cost import fit_seconds
from timberguard.runner import Runner

INTERRUPTED = 130


def attack(options: AttackOptions) -> None:
    budget = budget_or_default(options.budget, options.threat.compromised)
    loaded = load_experiment(options, budget, options.validation)
    experiment = loaded.experiment
    chosen = loaded.pair(options.chosen)
    attacks = _attacks(options)
    goal = _goal(options, experiment.threat.source, chosen)
    budgets = _budgets(options, attacks, experiment)
    study = DamageStudy.planned(
        experiment, budgets, attacks, loaded.metric, goal, refits=options.refits, effort=options.effort
    )
    _configure([series.attack for series in study.series], options)
    refits = sum(len(series.budgets) for series in study.series) * options.refits
    is_long = refits * fit_seconds(experiment.model, experiment.size) > WORTH_WORKERS
    trials = Trials(study.experiment, Runner(options.jobs if is_long else 1))
    files = AttackReport.files(loaded.table)
    with output_folder(options.output, "attack", files, options.data.file) as folder, trials.runner:
        report = AttackReport(folder, loaded, study, options.save_poisoned)
        try:
            _attack_here(study, trials)
            if chosen is None:
                with progress_bar("Refitting") as trials.runner.progress:
                    damage = study.curves(trials)
                report.damage(damage)
            else:
                (poisoning,) = trials.poisonings.values()
                report.chosen(poisoning, len(chosen[1]))
        except KeyboardInterrupt:
            report.interrupted(list(trials.poisonings.values()))
            raise typer.Exit(INTERRUPTED) from None


def _attack_here(study: DamageStudy, trials: Trials) -> None:
    """One attack after another in this process, so that Ctrl-C loses no flip."""
    costs = [series.cost(study.experiment) for series in study.series]
    with progress_bar("Attacking") as progress:
        for series, cost, end in zip(study.series, costs, accumulate(costs), strict=True):

            def report(done: int, total: int, cost: float = cost, end: float = end) -> None:
                progress(end - cost * (1 - done / total), sum(costs))

            try:
                trials.attack_here(series, report)
            except InputError as error:
                if len(study.series) == 1:
                    raise
                trials.failures[series.name] = str(error)


def _goal(options: AttackOptions, source: Any, chosen: tuple[Any, Any] | None) -> Any:
    if sum(each is not None for each in (options.goal, options.slice, chosen)) > 1:
        raise InputError("Give only one of --goal, --slice and --chosen.")
    if chosen is not None:
        return ChosenRows(chosen[0])
    if options.goal == "error":
        return OverallError()
    if options.goal is None and options.slice is None:
        return None
    if source is None:
        raise InputError("--slice, --goal recall and --goal f1 need --source, to name the class.")
    if options.slice is not None:
        return Slice(options.slice, source)
    return ClassRecall(source) if options.goal == "recall" else ClassF1(source)


def _attacks(options: AttackOptions) -> str | list[Attack]:
    if options.attack == "strongest":
        return options.attack if options.chosen is None else [attack_named("leaf-kernel")]
    names = dict.fromkeys(name.strip() for name in options.attack.split(","))
    if len(names) > 1 and options.chosen is not None:
        raise InputError("--chosen takes one attack at a time.")
    return [attack_named(name).set_params(random_state=None) for name in names]


def _budgets(
    options: AttackOptions, attacks: str | list[Attack], experiment: Experiment
) -> list[float] | None:
    """One named attack runs once: its curve has more points only if its prefixes give them."""
    most = experiment.threat.budget_on(experiment.train)
    asked = options.budgets
    if options.chosen is not None:
        return [most] if asked is None else parse_budgets(asked)[-1:]
    if asked is not None:
        return parse_budgets(asked)
    if isinstance(attacks, str) or len(attacks) > 1 or experiment.threat.budget is None:
        return None
    return [most // 10, most // 4, most // 2, 3 * most // 4, most] if attacks[0].nested else [most]


def _configure(attacks: list[Attack], options: AttackOptions) -> None:
    settings = {
        "loss_on": options.loss_on,
        "time_limit": options.time_limit,
        "memory_limit": int(options.memory_limit * 1e9),
        "n_jobs": options.jobs,
    }
    for name, value in settings.items():
        for attack in attacks:
            if value is not None and name in attack.get_params():
                attack.set_params(**{name: value})
    if options.time_limit is not None and not any(hasattr(attack, "time_limit") for attack in attacks):
        raise InputError("--time-limit applies to timber, tes, greedy and ges, and none of them runs.")
