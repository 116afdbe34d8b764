"""`audit`, and the result that shows itself in a notebook and saves itself as a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from timberguard.data import Dataset
from timberguard.data.giveaways import giveaways
from timberguard.errors import InputError
from timberguard.evaluation.arsenal import AttackChoice
from timberguard.evaluation.contenders import DefenseChoice
from timberguard.evaluation.experiment import TEST_SIZE, Experiment
from timberguard.plots.curves import curves
from timberguard.report.audit_sections import audit_study, damage_charts, own_class_scores
from timberguard.report.audit_verdict import verdict_blocks
from timberguard.report.files import save_result
from timberguard.report.page import to_html_fragment
from timberguard.runner import Progress, Runner
from timberguard.studies.audit.gate import FailUnder
from timberguard.studies.audit.request import Request
from timberguard.studies.audit.run import Audit
from timberguard.studies.study import Text
from timberguard.threat import Threat


@dataclass(frozen=True, eq=False, repr=False)
class AuditReport:
    """What an audit found.

    Attributes
    ----------
    result : dict
        All of result.json.
    suspects : DataFrame
        The scan's line for each row, indexed by position in X.
    flips : DataFrame
        The `source` and `target` of each flip of the worst attack, indexed by position in X.
    """

    result: dict[str, Any]
    suspects: pd.DataFrame
    flips: pd.DataFrame

    @property
    def verdict(self) -> str:
        return "\n".join(block.text for block in verdict_blocks(self.result) if isinstance(block, Text))

    @property
    def passed(self) -> bool | None:
        """Whether the gate passed; None without `fail_under`."""
        return self.result["gate"] and self.result["gate"]["outcome"] == "passed"

    @property
    def worst(self) -> pd.DataFrame:
        """A line per budget: the attack within it that costs its source class the most F1."""
        return pd.DataFrame(self.result["worst"])

    @property
    def damage(self) -> pd.DataFrame:
        """A line per source class, attack and budget."""
        return own_class_scores(self.result)

    @property
    def defenses(self) -> pd.DataFrame:
        return pd.DataFrame(self.result["defenses"] and self.result["defenses"]["table"])

    @property
    def certificate(self) -> pd.DataFrame:
        return pd.DataFrame(self.result["certificate"])

    def plot(self) -> Figure:
        """The damage curves."""
        charts = damage_charts(self.result)
        points = pd.concat([chart.frame.assign(panel=chart.title) for chart in charts])
        return curves(points, panel="panel", **charts[0].options)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write report.html and result.json."""
        save_result(self.result, Path(folder))

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        return to_html_fragment(audit_study(self.result))


def audit(
    model: Any,
    X: Any,
    y: Any,
    test: tuple[Any, Any] | None = None,
    *,
    source: Any = None,
    target: Any = None,
    reachable: Any = None,
    compromised: int | None = None,
    action: str = "flip",
    editable: Sequence[Any] | None = None,
    budgets: Sequence[float] | None = None,
    budget: float | None = None,
    metric: Any = None,
    fail_under: FailUnder = None,
    attacks: AttackChoice = (),
    defenses: DefenseChoice = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    reporters: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    trusted: tuple[Any, Any] | None = None,
    reviewed: Mapping[int, Any] | None = None,
    keep: Sequence[Any] = (),
    test_size: float = TEST_SIZE,
    cv: Any = None,
    time_limit: float = 600,
    random_state: Any = 0,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> AuditReport:
    """Attack a model, scan its labels, compare the defenses and prove a floor.

    Parameters
    ----------
    model, X, y, test, sample_weight, groups, times, reporters, fit_params, test_size, cv
        As in `damage_curve`.
    source, target, reachable, compromised, action, editable
        As in `Threat`. By default each class is a source in turn, the rare ones first.
    budgets : list of int or float, optional
        The points of the curves. By default 1, 2, 5 and 10% of the training rows, and shares of a rare class.
    budget : int or float, optional
        The budget that the verdict and the gate judge. By default, the largest of `budgets`.
    metric : name or scikit-learn scorer, optional
        What the attacks aim at and the report is about. By default the gate's first metric, or else F1.
    fail_under : str, list or dict, optional
        The gate's thresholds: "f1=0.85" for the worst class, "recall:spam=0.9" for one, or {"f1": 0.85}.
    attacks, defenses : optional
        Further attacks to run; the defenses to compare, in place of those that the plan would choose.
    trusted, reviewed : optional
        As in `scan`. If the labels have changed against the trusted rows, the gate misses.
    keep : list of columns, optional
        Columns that seem to give the label away, but are honest features.
    time_limit : float
        The seconds on one core within which the work is planned.
    runner : Runner, optional
        Where the cells run and are stored. By default, on one core and in memory.
    progress : callable, optional
        Called as `progress(done, total)`.
    """
    roles = {"sample_weight": sample_weight, "groups": groups, "times": times, "reporters": reporters}
    data = Dataset.of(X, y, **roles, fit_params=fit_params)
    if leaks := [name for name in giveaways(data.X, y) if name not in keep]:
        raise InputError(f"The column {leaks[0]!r} gives the label away. Drop it, or pass keep={leaks!r}.")
    threat = Threat(
        None if compromised else 0,
        source,
        target,
        reachable,
        action=action,
        editable=editable,
        reporters=None if compromised is None else reporters,
        compromised=compromised,
    )
    experiment = Experiment.of(
        model, data, threat, test, test_size=test_size, cv=cv, random_state=random_state
    )
    request = Request(budgets, budget, metric, fail_under, attacks, defenses, time_limit)
    planned = Audit(experiment, request, trusted and data.alike("trusted", trusted), reviewed)
    has_own_index = not data.index.equals(pd.RangeIndex(len(data)))
    ids = pd.DataFrame({"index": data.index.to_flat_index()}) if has_own_index else None
    with runner or Runner(1) as running:
        planned.check_model(running)
        return AuditReport(**vars(planned.run(running, progress, ids)))
