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
from timberguard.auditing.certificate import floor_seconds
from timberguard.auditing.request import SettledRequest
from timberguard.auditing.stealth import stealth_seconds
from timberguard.evaluation.attack_list import BASELINES, quick_leaf_kernel, seeded_attacks, shapes, usable
from timberguard.evaluation.cells import Aim, AttackSeries, Point
from timberguard.evaluation.defense_list import NO_DEFENSE, ORACLE, ComparedDefense, defense_list
from timberguard.evaluation.experiment import Experiment
from timberguard.evaluation.trials import REFITS
from timberguard.labels.scan import scan_seconds

SEARCH_DEPTH, FINALISTS = 12, 2
_USABLE_SHARE = 0.8
# What less often changes the verdict runs only while the audit stays within this many fits, or these seconds.
_USUAL_FITS, _ALWAYS_AFFORDABLE_SECONDS = 130, 10.0
_EXTRA_ATTACK_SECONDS = 45.0  # a stronger attack changes the verdict more often than another defense
_ENOUGH_TO_RANK = 2_500
_CURVES = 3
_TRIES = 3
_PARTIAL_BUDGET_SHARE = 0.7
_DEFENSES = ("label-repair", "certified-forest", "knn", "hash-bagging", "risk-ensemble", "plain-forest")
_STEERED = "steered by refits"


@dataclass(frozen=True)
class Plan:
    """Budgets are in rows. `curves` are refitted at each, and `candidates` if validation fits pick them.

    Keys are points with the budget 0, so a later series of one attack and aim replaces the earlier.
    """

    budget: int
    budgets: tuple[int, ...]
    curves: dict[Point, AttackSeries] = field(default_factory=dict)
    candidates: dict[Point, AttackSeries] = field(default_factory=dict)
    defenses: dict[str, ComparedDefense] = field(default_factory=dict)
    is_thorough: bool = False
    """Whether the candidates at the judged budget are all refitted too."""
    left_out: tuple[str, ...] = ()

    @property
    def series(self) -> list[AttackSeries]:
        return list((self.curves | self.candidates).values())

    @property
    def measured(self) -> list[Point]:
        points = (point for series in self.curves.values() for point in series.points)
        of_candidates = (
            point for series in self.candidates.values() for point in series.points if self.is_thorough
        )
        return [
            *(point for point in points if point.budget in self.budgets),
            *(point for point in of_candidates if point.budget == self.budget),
        ]

    def joined(self, curves: list[AttackSeries], candidates: list[AttackSeries]) -> "Plan":
        more_curves, more_candidates = (
            {series.points[0]._replace(budget=0): series for series in some} for some in (curves, candidates)
        )
        curves_now = self.curves | more_curves
        candidates_now = {
            key: each for key, each in (self.candidates | more_candidates).items() if key not in curves_now
        }
        return replace(self, curves=curves_now, candidates=candidates_now)


class Planner:
    """Starts with the least that fills every section, and takes each further step that still fits."""

    def __init__(self, experiment: Experiment, request: SettledRequest) -> None:
        self.experiment, self.request, self.budget = experiment, request, request.budget
        self.charted_aims = request.aims[: 2 if experiment.size.classes == 2 else _CURVES]
        self._model = ComparedDefense(experiment.model)
        self._usual_seconds = max(_ALWAYS_AFFORDABLE_SECONDS, _USUAL_FITS * self._model.cost(experiment.size))
        self._holdout_size = experiment.size.with_rows(len(experiment.holdout.kept))

        defenses = request.defenses or defense_list(experiment, "label-repair-any")
        self.least = self.plan = Plan(self.budget, (self.budget,), defenses=defenses)
        for aim in self.charted_aims:
            candidates = self._candidates(aim, (self.budget,), tries=1)
            self.least = self.least.joined(self._curves(aim, (self.budget,)), candidates)

    def make(self) -> Plan:
        self.plan, seconds_allowed = self.least, _USABLE_SHARE * self.request.time_limit
        usual = min(seconds_allowed, self._usual_seconds)
        if self.request.gated_aims:
            self._take_all_attacks()
        else:
            for name, attack in self.request.attacks.items():
                self._take(name, seconds_allowed, *self._ever_cheaper(name, attack))
        for budget in self.request.budgets:
            self._take(f"The budget of {budget:,} rows", seconds_allowed, self._with_budget(budget))
        budgets = tuple(sorted({max(1, self.budget // 2), self.budget}))
        wider = [series for aim in self.charted_aims for series in self._candidates(aim, budgets, _TRIES)]
        self._take(
            "More regions and rules",
            math.inf if self.request.gated_aims else seconds_allowed,
            self.plan.joined([], wider),
        )
        self._take_defenses(["re-check"], seconds_allowed)
        if not self.request.gated_aims:
            self._take_more_attacks(
                self.charted_aims, min(seconds_allowed, max(usual, _EXTRA_ATTACK_SECONDS)), seconds_allowed
            )
        self._take_defenses(_DEFENSES, usual)
        if not self.request.gated_aims:
            self._take_extras(usual)
        return self.plan

    def seconds(self, plan: Plan) -> float:
        return sum(self.stages(plan).values())

    def stages(self, plan: Plan) -> dict[str, float]:
        """The estimated cost of each stage of the run."""
        experiment, size = self.experiment, self.experiment.size
        validation_fits = sum(len(series.budgets) for series in plan.series) * self._validation_fit(
            self._model
        )
        refits = len(plan.measured) + len(plan.budgets) + FINALISTS + 2 * REFITS
        # Most defenses lose early, and so meet about half of the search.
        searched = (
            (SEARCH_DEPTH // 2 + 2) * self._validation_fit(defense) + (FINALISTS + 1) * defense.cost(size)
            for name, defense in plan.defenses.items()
            if name != NO_DEFENSE
        )
        return {
            "scan": scan_seconds(size.with_rows(len(experiment.data))),
            "attacks": sum(series.cost(experiment) for series in plan.series),
            "refits": validation_fits + refits * self._model.cost(size),
            "stealth and floor": stealth_seconds(experiment)
            + floor_seconds(experiment, len(self.request.budgets)),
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
            *others, oracle = self.plan.defenses.items()
            added = {
                key: each
                for key, each in defense_list(self.experiment, name).items()
                if key not in self.plan.defenses
            }
            self._take(
                ", ".join(added),
                allowed,
                replace(self.plan, defenses=dict([*others, *added.items(), oracle])),
            )

    def _take_all_attacks(self) -> None:
        """No attack always wins, so a gate tries them all in every direction, whatever the time limit."""
        experiment, aims = (
            self.experiment,
            list(dict.fromkeys([*self.charted_aims, *self.request.gated_aims])),
        )
        named = self.request.attacks
        for aim in aims:
            curves = self._curves(aim, (self.budget,))
            curves += [
                self._series(name, attack, aim, self.request.budgets) for name, attack in named.items()
            ]
            self.plan = self.plan.joined(curves, self._candidates(aim, (self.budget,), _TRIES))
        self._take_more_attacks(aims, math.inf, math.inf)
        # Timber can take days on a large table, where it runs only if it is named.
        timber = [
            self._series("Timber", Timber(random_state=experiment.seed), aim, (self.budget,)) for aim in aims
        ]
        is_cheap = sum(series.cost(experiment) for series in timber) <= self._usual_seconds
        if is_cheap and usable(["timber"], experiment) and not named.keys() & {"Timber", "TES"}:
            self.plan = self.plan.joined(timber, [])

    def _take_more_attacks(self, aims: list[Aim], allowed: float, seconds_allowed: float) -> None:
        experiment, budgets = self.experiment, (self.budget,)
        if len(experiment.holdout.validation) < _ENOUGH_TO_RANK:
            self._take("A refit after every attack", seconds_allowed, replace(self.plan, is_thorough=True))
        for name, attack in seeded_attacks(usable(BASELINES, experiment), experiment).items():
            candidates = [self._series(name, attack, aim, budgets) for aim in aims]
            self._take(name, allowed, self.plan.joined([], candidates))
        attack = LeafKernel(random_state=experiment.seed)
        plain = (self._series(attack.name, attack, aim, budgets) for aim in aims)
        steered = [replace(series, variant=f"{_STEERED} {series.variant}".strip()) for series in plain]
        self._take(f"LeafKernel {_STEERED}", allowed, self.plan.joined([], steered))

    def _take_extras(self, allowed: float) -> None:
        experiment, asked = self.experiment, {series.name for series in self.plan.curves.values()}
        if usable(["timber"], experiment) and not asked & {"Timber", "TES"}:
            self._take("Timber", allowed, *self._ever_cheaper("Timber", Timber(random_state=experiment.seed)))
        for aim in self.request.aims[len(self.charted_aims) : _CURVES * 2]:
            candidates = self._candidates(aim, (self.budget,), tries=1)
            self._take(
                f"LeafKernel with {aim}",
                allowed,
                self.plan.joined(self._curves(aim, (self.budget,)), candidates),
            )

    def _ever_cheaper(self, name: str, attack: Attack) -> list[Plan]:
        """An attack in every direction charted, in the first only, at the smallest budget, and as TES."""
        first, smallest = self.charted_aims[:1], self.request.budgets[:1]
        forms = [
            (name, attack, self.charted_aims, self.request.budgets),
            (name, attack, first, self.request.budgets),
        ]
        forms.append((name, attack, first, smallest))
        if isinstance(attack, Timber):
            forms.append(("TES", Timber(**attack.get_params() | {"early_stopping": True}), first, smallest))
        return [
            self.plan.joined([self._series(name, attack, aim, budgets) for aim in aims], [])
            for name, attack, aims, budgets in forms
        ]

    def _with_budget(self, budget: int) -> Plan:
        budgets = tuple(sorted({*self.plan.budgets, budget}))
        curves = [series for aim in self.charted_aims for series in self._curves(aim, budgets)]
        return replace(self.plan, budgets=budgets).joined(curves, [])

    def _curves(self, aim: Aim, budgets: tuple[int, ...]) -> list[AttackSeries]:
        """LeafKernel and, for a chart, random flips beside it."""
        attack = quick_leaf_kernel(self.experiment)
        if aim not in self.charted_aims:
            return [self._series(attack.name, attack, aim, budgets)]
        # Against a defense that acts on evidence, an attacker does better with less than the budget.
        with_partial = tuple(sorted({*budgets, max(1, int(_PARTIAL_BUDGET_SHARE * self.budget))}))
        return [self._series(attack.name, attack, aim, with_partial), self._random(aim, budgets)]

    def _candidates(self, aim: Aim, budgets: tuple[int, ...], tries: int) -> list[AttackSeries]:
        return [self._random(aim, budgets), *shapes(self.experiment, aim, budgets, tries)]

    def _random(self, aim: Aim, budgets: tuple[int, ...]) -> AttackSeries:
        return replace(self._series("Random", Random(self.experiment.seed), aim, budgets), variant="")

    def _series(self, name: str, attack: Attack, aim: Aim, budgets: tuple[int, ...]) -> AttackSeries:
        variant = "" if aim in self.charted_aims else f"aimed at the {aim.measure.title}"
        return AttackSeries(name, attack, aim, budgets, variant)

    def _validation_fit(self, defense: ComparedDefense) -> float:
        return defense.quicker(self.experiment.holdout.train).cost(self._holdout_size)

    def describe(self, plan: Plan) -> dict[str, Any]:
        rows = len(self.experiment.train)
        curves, candidates = (
            {series.name: None for series in some.values()} for some in (plan.curves, plan.candidates)
        )
        return {
            "train_rows": rows,
            "sources": list(dict.fromkeys(series.aim.source for series in plan.curves.values())),
            "budget": plan.budget / rows,
            "budgets": [budget / rows for budget in plan.budgets],
            "budget_rows": plan.budget,
            "budgets_rows": plan.budgets,
            "attacks": list(curves),
            "spot_attacks": [name for name in candidates if name not in curves],  # those without a curve
            "refits": REFITS,
            "defenses": [name for name in plan.defenses if name not in (NO_DEFENSE, ORACLE)],
            "defense_refits": 1,
            "scan_all_rows": True,
            "left_out": plan.left_out,
            "time_limit": self.request.time_limit,
            "estimated_seconds": round(self.seconds(plan), 1),
        }
