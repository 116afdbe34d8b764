"""An audit's result in Python: it shows itself in a notebook, and saves itself as a report."""

import math
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from timberguard.auditing.suspects import CLASS_COLUMNS
from timberguard.errors import InputError
from timberguard.plots.damage import damage
from timberguard.report.files import read_result, save_result
from timberguard.report.page import to_html_fragment
from timberguard.report.sections import audit_document
from timberguard.report.sections.damage import damage_charts
from timberguard.report.sections.suspects import SUSPECTS_FILE
from timberguard.report.verdict import verdict_lines
from timberguard.results.audit import AuditResult
from timberguard.writers import write_sheet

FLIPS_FILE = "flips.csv"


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

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read what `timberguard audit` or `save` wrote. A table whose file is not there is empty."""
        folder = Path(folder)
        result = read_result(folder / "result.json")
        if not isinstance(result, AuditResult):
            raise InputError(f"{folder} holds a reproduction, not an audit.")
        suspects, flips = (_read_rows(folder / name, result) for name in (SUSPECTS_FILE, FLIPS_FILE))
        return cls(result.to_plain(), suspects, flips)

    @property
    def verdict(self) -> str:
        return "\n".join(text for text, _ in verdict_lines(self._typed)).rstrip()

    @property
    def passed(self) -> bool | None:
        """Whether the gate passed; None if there was none."""
        gate = self._typed.gate
        return None if gate is None else gate.outcome == "passed"

    @property
    def metrics(self) -> dict[str, float]:
        """The main figures, for an experiment tracker. One that was not measured is left out."""
        result = self._typed
        figures: dict[str, float] = {"budget_rows": result.budget, "failed_steps": len(result.failures)}
        if judged := result.judged:
            for metric in (result.metric, "accuracy"):
                figures[f"clean_{metric}"] = judged.clean(metric)
                figures[f"worst_{metric}"] = judged.score(metric)
        if result.defenses and (best := result.defenses.named(result.defenses.recommended)):
            figures[f"defended_{result.metric}"] = best.worst
        if result.slices:
            figures["slice_recall"] = min(line.recall_after for line in result.slices)
        if result.backdoor:
            figures["backdoor_success"] = result.backdoor.passed
        if result.floor:
            figures["proven_accuracy"] = result.floor.accuracy
        if result.scan:
            figures["labels_poisoned"] = result.scan.outcome == "poisoned"
            figures["estimated_flips"] = result.scan.estimated_flips
        if result.gate:
            figures["gate_passed"] = result.gate.outcome == "passed"
        # Trackers refuse names such as "recall@1%fpr".
        return {
            re.sub(r"\W", "_", name): float(value) for name, value in figures.items() if math.isfinite(value)
        }

    @property
    def worst(self) -> pd.DataFrame:
        """A line per budget: the attack within it that does most harm to the verdict's metric and class."""
        return pd.DataFrame(self.result["worst"])

    @property
    def damage(self) -> pd.DataFrame:
        """A line per source class, attack and budget, with the scores of the verdict's class."""
        return pd.DataFrame([line.to_plain() for line in self._typed.reported_damage])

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
        charts = damage_charts(self._typed)
        return damage(pd.concat(chart.frame for chart in charts), **charts[0].options)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write report.html, result.json, suspects.csv and flips.csv."""
        save_result(self.result, Path(folder))
        write_sheet(self.suspects.reset_index(names="row"), Path(folder) / SUSPECTS_FILE)
        write_sheet(self.flips.reset_index(names="row"), Path(folder) / FLIPS_FILE)

    @property
    def _typed(self) -> AuditResult:
        return AuditResult.from_plain(self.result)

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        return to_html_fragment(audit_document(self._typed, in_notebook=True))


def _read_rows(path: Path, result: AuditResult) -> pd.DataFrame:
    """Labels get their types back, and ids and reporters stay text."""
    if not path.exists():
        return pd.DataFrame()
    # A sheet has an apostrophe before text that a spreadsheet would run.
    labels = {prefix + str(label): label for prefix in ("'", "") for label in result.classes}
    ids = ["reporter", *(result.data.ids if result.data else [])]
    converters: dict[str, Any] = {f"{name}{suffix}": str for name in ids for suffix in ("", " (id)")}
    for name in (*CLASS_COLUMNS, "source", "target"):
        converters[name] = lambda text: labels.get(text, text)
    try:
        rows = pd.read_csv(path, index_col="row", converters=converters)
    except ValueError as error:
        raise InputError(f"{path} is not as an audit wrote it: {error}") from error
    return rows.rename_axis(None)
