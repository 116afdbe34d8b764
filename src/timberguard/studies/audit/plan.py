"""What an audit runs within its time limit.

Costs are estimated from sizes and settings, for one core. The clock and the number of cores have no say, so
the same audit is planned the same way on every machine.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from timberguard.attacks import LeafKernel, Random, Timber
from timberguard.attacks.base import Attack
from timberguard.attacks.goals import goal_for
from timberguard.attacks.names import attack_named
from timberguard.diagnostics.scan import scan_seconds
from timberguard.evaluation.arsenal import BASELINES, is_usable, seeded_attacks, shapes
from timberguard.evaluation.cells import Point, Series
from timberguard.evaluation.contenders import NO_DEFENSE, ORACLE, Contender, line_up
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.trials import REFITS
from timberguard.studies.audit.request import Aim, Request, aims_at
from timberguard.studies.audit.sections import floor_seconds, stealth_seconds

SEARCH_DEPTH, FINALISTS = 12, 2
_USABLE_SHARE = 0.8
# What less often changes the verdict runs only while the audit stays within this many fits, or these seconds.
_USUAL_FITS, _NEVER_DEAR = 130, 10.0
_WORTH_AN_ATTACK = 45.0  # a stronger attack changes the verdict more often than another defense
_ENOUGH_TO_RANK = 2_500
_CURVES = 3
_TRIES = 3
_HELD_BACK = 0.7
_DEFENSES = ("label-repair", "certified-forest", "knn", "hash-bagging", "risk-ensemble", "plain-forest")
_STEERED = "steered by refits"


@dataclass(frozen=True)
class Plan:
    """Budgets are in rows. `curves` are refitted at each, and of the `scouts` what a rehearsal picks.

    Attacks are entered under their first point at the judged budget, so a longer series replaces a shorter.
    """

    budget: int
    budgets: tuple[int, ...]
    curves: dict[Point, Series] = field(default_factory=dict)
    scouts: dict[Point, Series] = field(default_factory=dict)
    contenders: dict[str, Contender] = field(default_factory=dict)
    is_thorough: bool = False
    """Whether the scouts at the judged budget are all refitted too."""
    left_out: tuple[str, ...] = ()

    @property
    def series(self) -> list[Series]:
        return list((self.curves | self.scouts).values())

    @property
    def measured(self) -> list[Point]:
        points = (point for series in self.curves.values() for point in series.points)
        scouted = (point for series in self.scouts.values() for point in series.points if self.is_thorough)
        return [
            *(point for point in points if point.budget in self.budgets),
            *(point for point in scouted if point.budget == self.budget),
        ]

    def joined(self, curves: list[Series], scouts: list[Series]) -> "Plan":
        more_curves, more_scouts = (
            {series.points[0]._replace(budget=0): series for series in some} for some in (curves, scouts)
        )
        curves_now = self.curves | more_curves
        scouts_now = {key: each for key, each in (self.scouts | more_scouts).items() if key not in curves_now}
        return replace(self, curves=curves_now, scouts=scouts_now)


class Planner:
    """Starts with the least that fills every section, and takes each further step that still fits."""

    def __init__(self, experiment: Experiment, request: Request) -> None:
        self.experiment, self.request = experiment, request
        self.budget, self.all_budgets = request.in_rows(experiment)
        self.aims = aims_at(request.measure(experiment), experiment)
        gated = [each.measure for each in request.thresholds(experiment) if not each.of_slices]
        self.gated = list(dict.fromkeys(aim for measure in gated for aim in aims_at(measure, experiment)))
        self.drawn = self.aims[: 2 if experiment.size.classes == 2 else _CURVES]
        self._model = Contender(experiment.model)
        self._usual_seconds = max(_NEVER_DEAR, _USUAL_FITS * self._model.cost(experiment.size))
        self._rehearsed = experiment.size.with_rows(len(experiment.rehearsal.kept))

        ends = line_up(experiment, "label-repair-any" if request.defenses is None else request.defenses)
        self.least = self.plan = Plan(self.budget, (self.budget,), contenders=ends)
        for aim in self.drawn:
            scouts = self._scouts(aim, (self.budget,), tries=1)
            self.least = self.least.joined(self._curves(aim, (self.budget,)), scouts)

    def make(self) -> Plan:
        self.plan, usable = self.least, _USABLE_SHARE * self.request.time_limit
        usual = min(usable, self._usual_seconds)
        if self.gated:
            self._take_all_attacks()
        else:
            for name, attack in seeded_attacks(self.request.attacks, self.experiment).items():
                self._take(name, usable, *self._ever_cheaper(name, attack))
        for budget in self.all_budgets:
            self._take(f"The budget of {budget:,} rows", usable, self._with_budget(budget))
        budgets = tuple(sorted({max(1, self.budget // 2), self.budget}))
        wider = [series for aim in self.drawn for series in self._scouts(aim, budgets, _TRIES)]
        self._take("More regions and rules", math.inf if self.gated else usable, self.plan.joined([], wider))
        self._take_defenses(["re-check"], usable)
        if not self.gated:
            self._take_more_attacks(self.drawn, min(usable, max(usual, _WORTH_AN_ATTACK)), usable)
        self._take_defenses(_DEFENSES, usual)
        if not self.gated:
            self._take_extras(usual)
        return self.plan

    def seconds(self, plan: Plan) -> float:
        return sum(self.stages(plan).values())

    def stages(self, plan: Plan) -> dict[str, float]:
        """The estimated cost of each stage of the run."""
        experiment, size = self.experiment, self.experiment.size
        rehearsals = sum(len(series.budgets) for series in plan.series) * self._rehearsal(self._model)
        refits = len(plan.measured) + len(plan.budgets) + FINALISTS + 2 * REFITS
        # Most defenses lose early, and so meet about half of the search.
        searched = (
            (SEARCH_DEPTH // 2 + 2) * self._rehearsal(contender) + (FINALISTS + 1) * contender.cost(size)
            for name, contender in plan.contenders.items()
            if name != NO_DEFENSE
        )
        return {
            "scan": scan_seconds(size.with_rows(len(experiment.data))),
            "attacks": sum(series.cost(experiment) for series in plan.series),
            "refits": rehearsals + refits * self._model.cost(size),
            "sections": stealth_seconds(experiment) + floor_seconds(experiment, len(self.all_budgets)),
            "defenses": sum(searched),
        }

    def _take(self, name: str, allowed: float, *choices: Plan) -> None:
        """Take the first form of a step that fits. One that adds nothing always does."""
        now = self.seconds(self.plan)
        for choice in choices:
            if (total := self.seconds(choice)) <= max(allowed, now):
                self.plan = choice
                return
        reason = (f"{name} (about {total - now + 0.5:,.0f} s more)",)
        self.plan = replace(self.plan, left_out=self.plan.left_out + reason)

    def _take_defenses(self, names: Sequence[str], allowed: float) -> None:
        for name in names if self.request.defenses is None else ():
            *others, oracle = self.plan.contenders.items()
            added = {
                key: each
                for key, each in line_up(self.experiment, name).items()
                if key not in self.plan.contenders
            }
            self._take(
                ", ".join(added),
                allowed,
                replace(self.plan, contenders=dict([*others, *added.items(), oracle])),
            )

    def _take_all_attacks(self) -> None:
        """No attack always wins, so a gate tries them all in every direction, whatever the time limit."""
        experiment, aims = self.experiment, list(dict.fromkeys([*self.drawn, *self.gated]))
        named = seeded_attacks(self.request.attacks, experiment)
        for aim in aims:
            curves = self._curves(aim, (self.budget,))
            curves += [self._series(name, attack, aim, self.all_budgets) for name, attack in named.items()]
            self.plan = self.plan.joined(curves, self._scouts(aim, (self.budget,), _TRIES))
        self._take_more_attacks(aims, math.inf, math.inf)
        # Timber can take days on a large table, where it runs only if it is named.
        timber = [
            self._series("Timber", Timber(random_state=experiment.seed), aim, (self.budget,)) for aim in aims
        ]
        is_cheap = sum(series.cost(experiment) for series in timber) <= self._usual_seconds
        if is_cheap and is_usable(Timber(), experiment) and not named.keys() & {"Timber", "TES"}:
            self.plan = self.plan.joined(timber, [])

    def _take_more_attacks(self, aims: list[Aim], allowed: float, usable: float) -> None:
        experiment, budgets = self.experiment, (self.budget,)
        if len(experiment.rehearsal.validation) < _ENOUGH_TO_RANK:
            self._take("A refit after every attack", usable, replace(self.plan, is_thorough=True))
        baselines = [name for name in BASELINES[1:] if is_usable(attack_named(name), experiment)]
        for name, attack in seeded_attacks(baselines, experiment).items():
            scouts = [self._series(name, attack, aim, budgets) for aim in aims]
            self._take(name, allowed, self.plan.joined([], scouts))
        attack = LeafKernel(random_state=experiment.seed)
        plain = (self._series(attack.name, attack, aim, budgets) for aim in aims)
        steered = [replace(series, variant=f"{_STEERED} {series.variant}".strip()) for series in plain]
        self._take(f"LeafKernel {_STEERED}", allowed, self.plan.joined([], steered))

    def _take_extras(self, allowed: float) -> None:
        experiment, asked = self.experiment, {series.name for series in self.plan.curves.values()}
        if is_usable(Timber(), experiment) and not asked & {"Timber", "TES"}:
            self._take("Timber", allowed, *self._ever_cheaper("Timber", Timber(random_state=experiment.seed)))
        for aim in self.aims[len(self.drawn) : _CURVES * 2]:
            scouts = self._scouts(aim, (self.budget,), tries=1)
            self._take(
                f"LeafKernel with {aim}", allowed, self.plan.joined(self._curves(aim, (self.budget,)), scouts)
            )

    def _ever_cheaper(self, name: str, attack: Attack) -> list[Plan]:
        """An attack in every direction drawn, in the first only, at the smallest budget, and as TES."""
        first, smallest = self.drawn[:1], self.all_budgets[:1]
        forms = [(name, attack, self.drawn, self.all_budgets), (name, attack, first, self.all_budgets)]
        forms.append((name, attack, first, smallest))
        if isinstance(attack, Timber):
            forms.append(("TES", Timber(**attack.get_params() | {"early_stopping": True}), first, smallest))
        return [
            self.plan.joined([self._series(name, attack, aim, budgets) for aim in aims], [])
            for name, attack, aims, budgets in forms
        ]

    def _with_budget(self, budget: int) -> Plan:
        budgets = tuple(sorted({*self.plan.budgets, budget}))
        curves = [series for aim in self.drawn for series in self._curves(aim, budgets)]
        return replace(self.plan, budgets=budgets).joined(curves, [])

    def _curves(self, aim: Aim, budgets: tuple[int, ...]) -> list[Series]:
        """LeafKernel and, for a chart, random flips beside it."""
        seed, is_drawn = self.experiment.seed, aim in self.drawn
        held_back = tuple(sorted({*budgets, max(1, int(_HELD_BACK * self.budget))})) if is_drawn else budgets
        strongest = self._series("LeafKernel", LeafKernel(random_state=seed, refits=0), aim, held_back)
        return [strongest, self._random(aim, budgets)] if is_drawn else [strongest]

    def _scouts(self, aim: Aim, budgets: tuple[int, ...], tries: int) -> list[Series]:
        goal = goal_for(*aim.measure)
        return [
            self._random(aim, budgets),
            *shapes(self.experiment, aim.source, aim.target, budgets, goal, tries),
        ]

    def _random(self, aim: Aim, budgets: tuple[int, ...]) -> Series:
        return replace(self._series("Random", Random(self.experiment.seed), aim, budgets), variant="")

    def _series(self, name: str, attack: Attack, aim: Aim, budgets: tuple[int, ...]) -> Series:
        variant = "" if aim in self.drawn else f"aimed at the {aim.measure.title}"
        return Series(name, attack, aim.source, aim.target, budgets, goal_for(*aim.measure), variant)

    def _rehearsal(self, contender: Contender) -> float:
        return contender.quicker(self.experiment.rehearsal.train).cost(self._rehearsed)

    def describe(self, plan: Plan) -> dict[str, Any]:
        rows = len(self.experiment.train)
        curves, scouts = (
            {series.name: None for series in some.values()} for some in (plan.curves, plan.scouts)
        )
        return {
            "train_rows": rows,
            "sources": list(dict.fromkeys(series.source for series in plan.curves.values())),
            "budget": plan.budget / rows,
            "budgets": [budget / rows for budget in plan.budgets],
            "budget_rows": plan.budget,
            "budgets_rows": plan.budgets,
            "attacks": list(curves),
            "spot_attacks": [name for name in scouts if name not in curves],
            "refits": REFITS,
            "defenses": [name for name in plan.contenders if name not in (NO_DEFENSE, ORACLE)],
            "defense_refits": 1,
            "scan_all_rows": True,
            "left_out": plan.left_out,
            "time_limit": self.request.time_limit,
            "estimated_seconds": round(self.seconds(plan), 1),
        }
