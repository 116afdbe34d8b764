"""How far each attack hurts the user's own model, budget by budget."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from timberguard.attacks.goals import ChosenRows, Goal
from timberguard.data import Dataset
from timberguard.data.guessing import with_guessed_roles
from timberguard.errors import InputError, check_count
from timberguard.evaluation.attack_list import ALL_ATTACKS, ALWAYS, AttackChoice, seeded_attacks, usable
from timberguard.evaluation.cells import CLEAN, Aim, AttackSeries, Point
from timberguard.evaluation.damage_result import DamageCurves
from timberguard.evaluation.experiment import TEST_SIZE, Experiment
from timberguard.evaluation.trials import REFITS, Refit, Trials
from timberguard.models.cost import fit_seconds
from timberguard.models.fitting import check_model
from timberguard.models.seeds import own_seed
from timberguard.runner import Runner
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import rare_class
from timberguard.threat import Threat, budget_in_rows

DEFAULT_EFFORT = 120.0
_HELD_OUT_REFITS = 2
_ENDS = ("", "_sd", "_se")


def damage_curve(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat,
    test: tuple[Any, Any] | None = None,
    *,
    budgets: Sequence[float] | None = None,
    attacks: AttackChoice = "strongest",
    metric: Any = None,
    goal: Goal | None = None,
    validation: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    reporters: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    keep: Collection[Hashable] = (),
    test_size: float = TEST_SIZE,
    cv: Any = None,
    refits: int = REFITS,
    effort: float = DEFAULT_EFFORT,
    random_state: Any = 0,
    runner: Runner | None = None,
) -> DamageCurves:
    """Run attacks over a list of budgets, and measure each by refitting the model.

    Parameters
    ----------
    model, X, y, threat, validation, sample_weight, fit_params
        As in `Attack.run`.
    test : (X_test, y_test), optional
        The rows on which damage is measured, and which nothing else sees. By default `test_size` of X.
    groups, times, reporters : array, optional
        What is known of each row. A group stays on one side of the split, and the latest rows are tested.
    keep : column names, optional
        As in `scan`. Rows with equal features stay on one side, so this decides what counts as equal.
    cv : scikit-learn splitter, optional
        Decides the split instead.
    budgets : list of int or float, optional
        By default a tenth, a half and all of the threat's budget.
    attacks : "strongest", a name, an attack, or a list of names and attacks
        "strongest" runs LeafKernel, Random, and as many others as `effort` allows.
    metric : name or scikit-learn scorer, optional
        What the attacks aim at, and are ranked by: "pr_auc", or "f1:spam" to name the class. By default
        accuracy, but for "strongest" the F1 of the source class or of a rare one.
    goal : optional
        A goal of `timberguard.attacks` to aim at instead.
    refits : int
        The number of seeds, all unknown to the attacks, under which the model is refitted.
    effort : float
        The estimated CPU seconds within which "strongest" adds attacks.
    random_state : int or None
        Seeds the split, the refits, and every attack that has no seed.
    runner : Runner, optional
        Where the cells run. By default, in this process.
    """
    if isinstance(goal, ChosenRows):
        raise InputError("A damage curve needs the goal of a metric, such as ClassRecall, not chosen rows.")
    roles = {"sample_weight": sample_weight, "groups": groups, "times": times, "reporters": reporters}
    data = with_guessed_roles(Dataset.of(X, y, **roles, fit_params=fit_params), keep)
    experiment = Experiment.of(
        model,
        data,
        threat,
        test,
        validation=validation,
        test_size=test_size,
        cv=cv,
        random_state=random_state,
    )
    study = DamageStudy.planned(experiment, budgets, attacks, metric, goal, refits=refits, effort=effort)
    with runner or Runner() as running:
        trials = Trials(study.experiment, running)
        trials.attack(study.series)
        return study.curves(trials)


@dataclass(frozen=True, eq=False)
class DamageStudy:
    """Which attacks a damage curve runs, and the query that makes the curves from their results."""

    experiment: Experiment
    measure: Measure
    series: list[AttackSeries]
    refits: int
    skipped: dict[str, str] = field(default_factory=dict)

    @classmethod
    def planned(
        cls,
        experiment: Experiment,
        budgets: Sequence[float] | None,
        attacks: AttackChoice,
        metric: Any,
        goal: Any,
        *,
        refits: int,
        effort: float,
    ) -> Self:
        check_count("refits", refits)
        is_open, threat = attacks == "strongest", experiment.threat
        measure = _measure(experiment, metric, goal, is_open)
        aim, counts = Aim(threat.source, threat.target, goal or measure), _in_rows(budgets, experiment)
        if is_open:
            attacks = usable(ALL_ATTACKS, experiment, threat.source)
        series: list[AttackSeries] = []
        skipped, spent = {}, 0.0
        refitting = len(counts) * (refits + _HELD_OUT_REFITS) * fit_seconds(experiment.model, experiment.size)
        for name, attack in seeded_attacks(attacks, experiment).items():
            each = AttackSeries(name, attack, aim, counts)
            cost = each.cost(experiment) + refitting
            if is_open and len(series) >= len(ALWAYS) and spent + cost > effort:
                skipped[name] = f"about {cost:,.0f} more CPU seconds would pass the effort of {effort:g}"
            else:
                series.append(each)
                spent += cost
        if not series:
            raise InputError("The list of attacks is empty.")
        check_model(experiment.model, experiment.train)
        return cls(experiment.scored_by([measure.metric]), measure, series, refits, skipped)

    def curves(self, trials: Trials) -> DamageCurves:
        """Measure the poisonings that `trials` holds. The test rows have no say in which is the worst."""
        experiment, positive = self.experiment, self.measure.label
        clean = trials.clean(self.refits)
        points = self._measured_points(trials)

        validated = [Refit(point, "validation") for point in points] if len(self.series) > 1 else []
        trials.refit(validated, min(self.refits, _HELD_OUT_REFITS))
        by_harm = [refit.point for refit in trials.ranked(validated, self.measure)] + points
        worst = {point.budget: Refit(point) for point in reversed(by_harm)}

        ends = [clean, worst[max(worst)]] if own_seed(experiment.model) is not None else []
        trials.refit(ends, None)

        overall = [f"{each.name}{end}" for each in experiment.metrics if not each.per_class for end in _ENDS]
        by_class = [
            _curves(trials, points, label).assign(**{"class": label}) for label in experiment.data.classes
        ]
        return DamageCurves(
            curves=_curves(trials, points, positive),
            worst=_table(trials, [worst[budget] for budget in sorted(worst)], positive),
            clean=trials.summary(clean, positive),
            per_class=pd.concat(by_class, ignore_index=True).drop(columns=overall),
            held_out=_table(trials, validated, positive),
            own_seed=_table(trials, ends, positive, own_seed=True),
            poisonings={(point.attack, point.budget): trials.poisonings[point] for point in points},
            train_rows=experiment.split.kept,
            test_rows=experiment.split.held,
            metric=self.measure.metric.name,
            positive=positive,
            seed=experiment.seed,
            refit_seeds=experiment.refit_seeds(self.refits),
            skipped=self.skipped,
            failures=trials.failures,
            _metrics=experiment.metrics,
        )

    def _measured_points(self, trials: Trials) -> list[Point]:
        """Refit after each poisoning, and keep those whose refits all finish."""
        points = [point for series in self.series for point in series.points if point in trials.poisonings]
        trials.refit(map(Refit, points), self.refits)
        points = [point for point in points if len(trials.table.get(Refit(point), {})) == self.refits]
        if not any(point.budget == self.series[0].budgets[-1] for point in points):
            raise trials.first_failure()
        return points


def _table(trials: Trials, refits: Sequence[Refit], label: Any, own_seed: bool = False) -> pd.DataFrame:
    return pd.DataFrame(
        trials.line(each.point) | trials.summary(each, label, own_seed=own_seed) for each in refits
    )


def _curves(trials: Trials, points: list[Point], label: Any) -> pd.DataFrame:
    """Each attack's lines, from the clean score on."""
    curves = []
    for name in dict.fromkeys(point.attack for point in points):
        refits = [Refit(CLEAN), *(Refit(point) for point in points if point.attack == name)]
        curves.append(_table(trials, refits, label).assign(attack=name))
    return pd.concat(curves, ignore_index=True)


def _measure(experiment: Experiment, metric: Any, goal: Goal | None, is_open: bool) -> Measure:
    if not isinstance(goal, Goal | None):
        raise InputError(f"goal must be one of the goals in timberguard.attacks, not {goal!r}.")
    if metric is None and isinstance(goal, Measure):
        return experiment.measure(goal)
    # Flips can ruin a small class and leave accuracy as it was, so accuracy would crown a weak attack.
    has_class = experiment.threat.source is not None or rare_class(experiment.data) is not None
    return experiment.measure(metric or ("f1" if is_open and has_class else "accuracy"))


def _in_rows(budgets: Sequence[float] | None, experiment: Experiment) -> tuple[int, ...]:
    train, threat = experiment.train, experiment.threat
    if budgets is None:
        most = threat.budget_on(train)
        budgets = [most] if threat.budget is None else [most // 10, most // 2, most]
    counts = sorted({budget_in_rows(budget, len(train)) for budget in budgets} - {0})
    experiment.check_budget(max(counts, default=0))
    if counts[-1] > (eligible := len(threat.eligible(train))) and not (threat.adds and eligible):
        raise InputError(f"The budget of {counts[-1]} flips is above the {eligible} eligible rows.")
    return tuple(counts)
