"""`audit`, and the result that shows itself in a notebook and saves itself as a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from timberguard.models.fitting import resolve_seed
from timberguard.plots.curves import curves
from timberguard.report.audit_sections import audit_study, damage_charts, own_class_scores
from timberguard.report.audit_verdict import verdict_blocks
from timberguard.report.files import save_result
from timberguard.report.page import to_html_fragment
from timberguard.runner import Progress, Runner
from timberguard.studies.audit.gate import FailUnder
from timberguard.studies.audit.request import DEFAULT_BUDGETS, Request
from timberguard.studies.audit.run import Audit
from timberguard.studies.study import Text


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
    budgets: Sequence[float] = DEFAULT_BUDGETS,
    budget: float | None = None,
    fail_under: FailUnder = None,
    time_limit: float = 600,
    test_size: float = 0.2,
    sample_weight: Any = None,
    random_state: Any = 0,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> AuditReport:
    """Attack a model, scan its labels, compare the defenses and prove a floor.

    Parameters
    ----------
    model, X, y, sample_weight
        As in `Attack.run`.
    test : (X_test, y_test), optional
        Rows with trusted labels. By default `test_size` of X is held out, with duplicates on one side.
    source, target : class, optional
        The direction of the flips. By default each class is a source in turn, or the three most exposed.
    budgets : list of int or float
        The points of the curves: rows, or shares of the training rows.
    budget : int or float, optional
        The budget that the verdict and the gate judge. By default, the largest of `budgets`.
    fail_under : str, list or dict, optional
        The gate's thresholds: "f1=0.85" for the worst class, "recall:spam=0.9" for one, or {"f1": 0.85}.
    time_limit : float
        The seconds on one core within which the work is planned.
    runner : Runner, optional
        Where the cells run and are stored. By default, on one core and in memory.
    progress : callable, optional
        Called as `progress(done, total)`.
    """
    seed = resolve_seed(random_state)
    request = Request(source, target, budgets, budget, fail_under, time_limit, test_size, seed)
    has_own_index = isinstance(X, pd.DataFrame) and not X.index.equals(pd.RangeIndex(len(X)))
    ids = pd.DataFrame({"index": X.index.to_flat_index()}) if has_own_index else None
    findings = Audit(model, X, y, test, request, sample_weight).run(runner or Runner(1), progress, ids)
    return AuditReport(**vars(findings))
