"""What the user asks of an audit, checked against the data and turned into a plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from timberguard.errors import InputError
from timberguard.studies.audit.exposure import by_exposure
from timberguard.studies.audit.gate import FailUnder, Threshold, parse_thresholds
from timberguard.studies.audit.plan import MOST_SOURCES, Plan, Planner
from timberguard.studies.audit.subject import Subject
from timberguard.threat import budget_in_rows

DEFAULT_BUDGETS = (0.01, 0.02, 0.05, 0.1)


@dataclass(frozen=True)
class Request:
    """The settings of `timberguard.audit`, which describes them."""

    source: Any = None
    target: Any = None
    budgets: Sequence[float] = DEFAULT_BUDGETS
    budget: float | None = None
    fail_under: FailUnder = None
    time_limit: float = 600
    test_size: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.time_limit, Real) and 0 < self.time_limit < math.inf):
            raise InputError(f"The time limit must be a number of seconds above 0, not {self.time_limit!r}.")

    def thresholds(self, subject: Subject) -> list[Threshold]:
        return parse_thresholds(self.fail_under, subject.labels.classes.tolist(), self.source)

    def planner(self, subject: Subject) -> Planner:
        shares = (subject.class_sizes["train_rows"] / len(subject.train_rows)).to_dict()
        scene = subject.scene
        return Planner(scene.model, subject.size, len(subject.y), shares, scene.threat, self.time_limit)

    def plan(self, subject: Subject) -> Plan:
        budget, budgets = self.shares(len(subject.train_rows))
        needed, wanted = self._sources(subject, budgets)
        return self.planner(subject).plan(needed, wanted, budget, budgets)

    def shares(self, n_rows: int) -> tuple[float, list[float]]:
        """The budget that is judged and all budgets, as shares. No two come to the same number of rows."""
        asked = [*self.budgets] if self.budget is None else [*self.budgets, self.budget]
        shares = {
            min(n_rows, budget_in_rows(each, n_rows)): (
                min(1.0, int(each) / n_rows) if isinstance(each, Integral) else float(each)
            )
            for each in asked
        }
        judged = max(shares, default=0) if self.budget is None else budget_in_rows(self.budget, n_rows)
        if judged == 0:
            raise InputError(f"The budget allows no flip among {n_rows:,} training rows.")
        return shares[min(judged, n_rows)], [shares[rows] for rows in sorted(shares) if rows]

    def _sources(self, subject: Subject, budgets: list[float]) -> tuple[list[Any], list[Any]]:
        """The classes that must be attacked, and those that should be."""
        scene, test_rows = subject.scene, subject.class_sizes["test_rows"]
        ranked = by_exposure(scene.X, scene.y, test_rows, budgets, self.seed)
        thresholds = self.thresholds(subject)
        named = [each.label for each in thresholds if each.label is not None]
        for label in [self.source, *named]:
            if label is not None and label not in ranked:
                raise InputError(f"No test row has the class {label!r}, so its scores cannot be measured.")
        if self.source is not None:
            return [ranked[ranked.index(self.source)]], []
        if len(named) < len(thresholds) and len(ranked) < len(test_rows):
            raise InputError(
                f"No test row has the class {test_rows.idxmin()!r}, so the gate cannot judge every class. "
                "Add some, or name a class, as in f1:CLASS=0.85."
            )
        sources = [label for label in dict.fromkeys([*named, *ranked]) if label != self.target]
        if not sources:
            raise InputError(f"All test rows have the class {self.target!r}, so no damage can be measured.")
        # A gate must not pass for want of time.
        count = max(MOST_SOURCES, len(named)) if thresholds else 2
        return sources[:count], sources[count:MOST_SOURCES]
