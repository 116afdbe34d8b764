"""An audit's result in Python: it shows itself in a notebook, and saves itself as a report."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from timberguard.errors import InputError
from timberguard.plots.damage import damage
from timberguard.report.files import save_result
from timberguard.report.page import to_html_fragment
from timberguard.report.sections import audit_study
from timberguard.report.sections.damage import damage_charts
from timberguard.report.sections.suspects import SUSPECTS_FILE
from timberguard.report.verdict import verdict_lines
from timberguard.results.audit import AuditResult
from timberguard.writers import write_sheet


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
        return "\n".join(text for text, _ in verdict_lines(AuditResult(self.result))).rstrip()

    @property
    def passed(self) -> bool | None:
        """Whether the gate passed; None if there was none."""
        return self.result["gate"] and self.result["gate"]["outcome"] == "passed"

    @property
    def worst(self) -> pd.DataFrame:
        """A line per budget: the attack within it that does most harm to the verdict's metric and class."""
        return pd.DataFrame(self.result["worst"])

    @property
    def damage(self) -> pd.DataFrame:
        """A line per source class, attack and budget, with the scores of the verdict's class."""
        return pd.DataFrame(AuditResult(self.result).damage)

    @property
    def slices(self) -> pd.DataFrame:
        """The weak slices, the worst first."""
        return pd.DataFrame(self.result["slices"])

    @property
    def defenses(self) -> pd.DataFrame:
        return pd.DataFrame(self.result["defenses"] and self.result["defenses"]["table"])

    @property
    def certificate(self) -> pd.DataFrame:
        return pd.DataFrame(self.result["certificate"])

    def plot(self) -> Figure:
        """The damage curves."""
        if not self.result["worst"]:
            raise InputError("No attack finished, so there is no curve to draw.")
        charts = damage_charts(AuditResult(self.result))
        return damage(pd.concat(chart.frame for chart in charts), **charts[0].options)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write report.html, result.json and suspects.csv."""
        save_result(self.result, Path(folder))
        if len(self.suspects):
            write_sheet(self.suspects.reset_index(names="row"), Path(folder) / SUSPECTS_FILE)

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        return to_html_fragment(audit_study(AuditResult(self.result), in_notebook=True))
