"""What an audit runs within its time limit.

Costs are estimated from sizes and settings, for one core. The clock and the number of cores have no say, so
the same audit is planned the same way on every machine.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from timberguard.defenses import CertifiedForest, LabelRepair
from timberguard.evaluation.comparison import comparison_seconds
from timberguard.evaluation.contenders import DEFENSE_NAMES, NO_DEFENSE, fit_seconds, screening_seconds
from timberguard.evaluation.planning import ALWAYS, Size, attack_named, attack_seconds, refit_seconds
from timberguard.threat import Threat, budget_in_rows

MOST_SOURCES = 3
_USABLE_SHARE = 0.8
# These seldom change the verdict (Timber rarely beats LeafKernel on a refit), so each must also be cheap.
_LUXURIES: dict[str, dict[str, Any]] = {
    "Timber": {"attacks": ("timber",)},
    "A second fit of each defense": {"defense_refits": 1},
}
_LUXURY_SHARE = 0.03
_FEWEST_SAMPLED = 2_000
_BASELINES = ("boundary", "clustering", "k-medoids", "entropy")


@dataclass(frozen=True)
class Plan:
    """Budgets are shares of the training rows. `spot_attacks` run at `budget` only, `attacks` at all."""

    train_rows: int
    sources: tuple[Any, ...]
    budget: float
    budgets: tuple[float, ...]
    attacks: tuple[str, ...] = ALWAYS
    spot_attacks: tuple[str, ...] = ()
    refits: int = 1
    defenses: tuple[str, ...] = ("label-repair-any",)
    defense_refits: int = 1
    scan_all_rows: bool = True
    left_out: tuple[str, ...] = ()

    def in_rows(self, share: float) -> int:
        return max(1, budget_in_rows(share, self.train_rows))


@dataclass(frozen=True)
class Planner:
    """`size` is that of the training rows, and `all_rows` counts those that the scan looks at."""

    model: Any
    size: Size
    all_rows: int
    class_shares: Mapping[Any, float]
    direction: Threat
    time_limit: float

    def plan(self, needed: list[Any], wanted: list[Any], budget: float, budgets: list[float]) -> Plan:
        """Start with the least that fills every section, and take each further step that still fits.

        The classes in `needed` are attacked at `budget` at any cost, and those in `wanted` if it fits.
        """
        plan = self._shrunk(Plan(self.size.rows, tuple(needed), budget, (budget,)))
        for step, addition in self._steps(wanted, [share for share in budgets if share != budget]):
            larger = replace(plan, **{name: getattr(plan, name) + more for name, more in addition.items()})
            total = self.seconds(larger)
            extra = total - self.seconds(plan)
            is_dear = step in _LUXURIES and extra > _LUXURY_SHARE * self.time_limit
            if total <= _USABLE_SHARE * self.time_limit and not is_dear:
                plan = larger
            else:
                reason = (
                    f"about {extra + 0.5:,.0f} s more" + f", over {_LUXURY_SHARE:.0%} of the limit" * is_dear
                )
                plan = replace(plan, left_out=(*plan.left_out, f"{step} ({reason})"))
        return replace(plan, budgets=tuple(sorted(plan.budgets)))

    def seconds(self, plan: Plan) -> float:
        damage = sum(sum(self.damage_seconds(plan, source)) for source in plan.sources)
        return damage + self.defense_seconds(plan) + self.scan_seconds(plan) + self.floor_seconds(plan)

    def damage_seconds(self, plan: Plan, source: Any) -> tuple[float, float]:
        """The cost of attacking one class, and that of the refits that measure the attacks."""
        size = self.size._replace(rows=plan.train_rows)
        eligible = round(self.class_shares[source] * size.rows)
        candidates = eligible * (size.classes - 1 if self.direction.target is None else 1)
        budgets = {min(plan.in_rows(share), eligible) for share in plan.budgets}
        attacking = 0.0
        for attack in map(attack_named, plan.attacks + plan.spot_attacks):
            once = attack_seconds(attack, self.model, size, budget=max(budgets), candidates=candidates)
            attacking += once if attack.nested else once * len(budgets)
        points = 1 + len(plan.attacks) * len(budgets) + len(plan.spot_attacks)
        return attacking, (points * plan.refits + 2) * refit_seconds(self.model, size)

    def defense_seconds(self, plan: Plan) -> float:
        size = self.size._replace(rows=max(2, int(0.8 * plan.train_rows)))  # the rest are validation rows
        threat = replace(self.direction, source=plan.sources[0])
        costs = comparison_seconds(self.model, size, threat, plan.defenses, refits=plan.defense_refits)
        known = attack_seconds(attack_named("leaf-kernel"), self.model, size, budget=1, candidates=1)
        return sum(costs.values()) - min(known, costs[NO_DEFENSE])

    def scan_seconds(self, plan: Plan) -> float:
        rows = self.all_rows if plan.scan_all_rows else plan.train_rows
        return screening_seconds(LabelRepair(), self.size._replace(rows=rows))

    def floor_seconds(self, plan: Plan) -> float:
        return 6 * fit_seconds(CertifiedForest(), self.size._replace(rows=plan.train_rows))

    def _shrunk(self, plan: Plan) -> Plan:
        """The plan on a sample, if even this much would not fit with all the rows."""
        usable = _USABLE_SHARE * self.time_limit
        if self.seconds(plan) <= usable or plan.train_rows <= _FEWEST_SAMPLED:
            return plan
        plan = replace(plan, scan_all_rows=self.scan_seconds(plan) <= usable / 4)
        # Once rows are given up anyway, leave room for a curve.
        while self.seconds(plan) > usable / 2 and plan.train_rows > _FEWEST_SAMPLED:
            plan = replace(plan, train_rows=max(_FEWEST_SAMPLED, int(0.8 * plan.train_rows)))
        spared = " except the scan's" if plan.scan_all_rows else ""
        note = f"All but about {plan.train_rows:,} of the {self.size.rows:,} training rows, in every result"
        return replace(plan, left_out=(note + spared,))

    def _steps(self, sources: list[Any], budgets: list[float]) -> Iterator[tuple[str, dict[str, Any]]]:
        """What an audit can add, the most telling first."""
        budget_steps = [(f"The budget of {percent(share)}", {"budgets": (share,)}) for share in budgets]
        yield from budget_steps[:1]
        yield "A second refit after each attack, which gives the spread", {"refits": 1}
        yield from ((f"Flips from class {label}", {"sources": (label,)}) for label in sources)
        yield from reversed(budget_steps[1:])
        # A guessed direction is fair only with two classes, where the opposite attack is the one other way.
        is_fair = self.size.classes == 2 or self.direction.source is not None
        yield from _defense_steps(*["label-repair"] * is_fair, "certified-forest", "knn-sanitizer")
        yield from ((attack_named(name).name, {"spot_attacks": (name,)}) for name in _BASELINES)
        yield from _defense_steps("hash-bagging", "risk-ensemble")
        yield "A third refit after each attack", {"refits": 1}
        yield from _LUXURIES.items()


def _defense_steps(*names: str) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((DEFENSE_NAMES[name], {"defenses": (name,)}) for name in names)


def percent(share: float) -> str:
    return f"{100 * share:.{2 if share < 0.1 else 3}g}%"
