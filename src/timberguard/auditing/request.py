"""What the user asks of an audit: its budgets, and the directions in which it must attack."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from timberguard.attacks.base import Attack
from timberguard.auditing.thresholds import FailUnder, Threshold, parse_thresholds
from timberguard.errors import InputError
from timberguard.evaluation.attack_list import AttackChoice, seeded_attacks
from timberguard.evaluation.cells import Aim
from timberguard.evaluation.defense_list import ComparedDefense, DefenseChoice, defense_list
from timberguard.evaluation.experiment import FEW_ROWS, Experiment
from timberguard.scoring.measure import Measure
from timberguard.scoring.metrics import rare_class
from timberguard.threat import budget_in_rows

DEFAULT_BUDGETS = (0.01, 0.02, 0.05, 0.1)
_SHARES_OF_A_RARE_CLASS = (0.1, 0.25, 0.5)


@dataclass(frozen=True)
class Request:
    """The settings of `timberguard.audit`, which describes them."""

    budgets: Sequence[float] | None = None
    budget: float | None = None
    metric: Any = None
    fail_under: FailUnder = None
    attacks: AttackChoice = ()
    defenses: DefenseChoice = None
    time_limit: float = 600
    why_no_floor: str | None = None
    """Set by a caller who made the table by steps that an attacker could sway."""

    def __post_init__(self) -> None:
        if not (isinstance(self.time_limit, Real) and 0 < self.time_limit < math.inf):
            raise InputError(f"The time limit must be a number of seconds above 0, not {self.time_limit!r}.")

    def settle(self, experiment: Experiment) -> "SettledRequest":
        """Resolve every name, share and default against the rows. Nothing later decides any of it."""
        parsed = parse_thresholds(self.fail_under, experiment.data)
        thresholds = [each._replace(measure=_with_class(each.measure, experiment)) for each in parsed]
        gated = [each.measure for each in thresholds if not each.of_slices]
        measure = _reported_measure(self.metric, gated, experiment)
        gated_aims = dict.fromkeys(aim for each in gated for aim in _aims_at(each, experiment))
        budget, budgets = self.budgets_in_rows(experiment)
        return SettledRequest(
            measure=measure,
            thresholds=thresholds,
            budget=budget,
            budgets=budgets,
            aims=_aims_at(measure, experiment),
            gated_aims=list(gated_aims),
            attacks=seeded_attacks(self.attacks, experiment),
            defenses=None if self.defenses is None else defense_list(experiment, self.defenses),
            time_limit=self.time_limit,
        )

    def budgets_in_rows(self, experiment: Experiment) -> tuple[int, tuple[int, ...]]:
        """The budget that is judged, and all budgets in rising order."""
        train, threat = experiment.train, experiment.threat
        asked = DEFAULT_BUDGETS if self.budgets is None else self.budgets
        budgets = {min(len(train), budget_in_rows(each, len(train))) for each in asked}
        judged = max(budgets, default=0)
        if self.budgets is None and (rare := rare_class(experiment.data)) is not None:
            rows = int(train.counts[train.labels.code_of(rare)])
            parts = [int(share * rows) for share in _SHARES_OF_A_RARE_CLASS]
            budgets |= {part for part in parts if part < min(budgets)}
            if not self.fail_under:  # That an attacker who owns the class can ruin it is no news.
                judged = max((each for each in budgets if 0 < each <= parts[-1]), default=judged)
        if self.budget is not None:
            judged = min(len(train), budget_in_rows(self.budget, len(train)))
        elif threat.compromised is not None and self.budgets is None:
            judged = threat.budget_on(train)
            budgets = {each for each in budgets if each < judged}
        experiment.check_budget(judged)
        return judged, tuple(sorted({*budgets, judged} - {0}))


@dataclass(frozen=True, eq=False)
class SettledRequest:
    """A request in the terms of one experiment. Budgets are in rows."""

    measure: Measure
    """What the report is about."""
    thresholds: list[Threshold]
    budget: int
    """The one that the verdict and the gate judge."""
    budgets: tuple[int, ...]
    aims: list[Aim]
    """Every direction that threatens `measure`, the most dangerous first."""
    gated_aims: list[Aim]
    """Every direction that threatens a threshold."""
    attacks: dict[str, Attack]
    """Those that the user named."""
    defenses: dict[str, ComparedDefense] | None
    """None leaves the choice to the plan."""
    time_limit: float


def classes_judged(measure: Measure, experiment: Experiment) -> list[Any]:
    """The classes that a measure speaks for; [None] if it is counted over all rows."""
    is_open = measure.metric.per_class and measure.label is None
    return experiment.data.classes.tolist() if is_open else [measure.label]


def _aims_at(measure: Measure, experiment: Experiment) -> list[Aim]:
    """Every direction that threatens a measure. Rare classes come first: a budget goes furthest there."""
    threat, sizes = experiment.threat, experiment.class_sizes
    if threat.source is not None:
        return [Aim(threat.source, threat.target, measure)]
    order = sizes.assign(thin=sizes["test_rows"] < FEW_ROWS // 4).sort_values(
        ["thin", "train_rows"], kind="stable"
    )
    sources = [label for label in order.index[order["train_rows"] > 0] if label != threat.target]
    anywhere = Aim(None, threat.target, measure)
    if len(sizes) == 2:
        aims = [Aim(source, threat.target, _at_stake(measure, source, experiment)) for source in sources]
        return [*aims, anywhere] if threat.target is None else aims
    if not measure.metric.per_class:
        return [anywhere, Aim(sources[0], threat.target, measure)]
    if measure.label is not None:
        return (
            [Aim(measure.label, threat.target, measure), anywhere] if measure.label in sources else [anywhere]
        )
    aims = [Aim(source, threat.target, measure.for_class(source)) for source in sources]
    if threat.target is not None:
        return [*aims, Aim(None, threat.target, measure.for_class(threat.target))]
    # A class loses precision to the rows that are flipped into it.
    inward = [Aim(None, label, measure.for_class(label)) for label in sources]
    return inward + aims if measure.metric.name == "precision" else aims


def _at_stake(measure: Measure, source: Any, experiment: Experiment) -> Measure:
    """Of two classes: the one named, else the rare one, else the source."""
    if not measure.metric.per_class or measure.label is not None:
        return measure
    rare = rare_class(experiment.data)
    return measure.for_class(source if rare is None else rare)


def _reported_measure(metric: Any, gated: list[Measure], experiment: Experiment) -> Measure:
    """The metric chosen, else the gate's first, else F1."""
    if metric is not None or not gated:
        measure = _with_class(Measure.named(metric or "f1", experiment.data), experiment)
        experiment.check_measurable(measure.label)
        return measure
    # A class without test rows leaves the gate unfinished, and the report must still say so.
    label = gated[0].label
    is_tested = label is None or experiment.test.counts[experiment.data.labels.code_of(label)]
    return gated[0] if is_tested else Measure.named("accuracy", experiment.data)


def _with_class(measure: Measure, experiment: Experiment) -> Measure:
    """A named source stands for the class, and two classes are ranked for the positive one."""
    has_one_class = experiment.threat.source is not None or (measure.ranks and experiment.size.classes == 2)
    if measure.metric.per_class and has_one_class:
        return measure.under(experiment.threat.source, experiment.data)
    return measure
