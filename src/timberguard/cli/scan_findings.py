"""What `timberguard scan` prints."""

from typing import Any

import pandas as pd

from timberguard.cli.terminal import say, show_frame, show_table
from timberguard.labels.scan import ScanResult
from timberguard.readers import Table
from timberguard.report.findings import ring_lines, where
from timberguard.report.formatting import as_listed

_ROWS_SHOWN = 10
_RUNNERS_UP = 3
_COLUMNS_SHOWN = ["reporter", "time", "label", "likely_label", "risk", "flagged", "action"]


def with_file_rows(findings: dict[str, Any], table: Table) -> dict[str, Any]:
    """A scan's findings with rows numbered as in the file, where rows with no label count too."""
    numbers = table.y.index
    renumbered = {
        "regions": [region | {"rows": numbers[region["rows"]].tolist()} for region in findings["regions"]],
        "conflicts": [numbers[rows].tolist() for rows in findings["conflicts"]],
    }
    if "riskiest" in findings:
        renumbered["riskiest"] = [line | {"row": int(numbers[line["row"]])} for line in findings["riskiest"]]
    return findings | renumbered


def show_findings(table: Table, found: ScanResult, suspects: pd.DataFrame) -> None:
    say()
    say(f"Outcome: {found.outcome}", style="bold")
    verdict, *findings = _by_finding(found)
    say(verdict)
    for line in findings:
        say(f"- {line}")
    if len(found.directions) > 1:
        show_frame(
            pd.DataFrame(found.directions).drop(columns="flagged").head(_ROWS_SHOWN), "Main directions"
        )
    if "reporters" in found.evidence and (ratings := found.evidence["reporters"].table) is not None:
        if rings := ring_lines(found.evidence["reporters"].details, _ROWS_SHOWN):
            show_frame(pd.DataFrame(rings).dropna(axis=1, how="all").rename(columns=str.lower), "Rings")
        _show_reporters(ratings)
    if found.regions:
        regions = [
            (len(region.rows), region.label, region.likely_label, region.kind, where(region._asdict()))
            for region in found.regions[:_ROWS_SHOWN]
        ]
        show_table(["rows", "label", "could be", "evidence", "where"], regions, "Disputed")
        say("These could be an attack or the truth. timberguard review asks about them first.")
    riskiest = suspects.reset_index(drop=True).nlargest(_ROWS_SHOWN, "risk").filter(_COLUMNS_SHOWN)
    show_frame(table.identify(as_listed(riskiest), riskiest.index), "Riskiest rows")


def _by_finding(found: ScanResult) -> list[str]:
    """The summary in parts: the verdict, each kind of evidence, and the rest."""
    parts, rest = [], found.summary
    for sentence in filter(None, (evidence.summary for evidence in found.evidence.values())):
        before, sentence, rest = rest.partition(sentence)
        parts += [before, sentence]
    return [part.strip() for part in [*parts, rest] if part.strip()]


def _show_reporters(ratings: pd.DataFrame) -> None:
    shown = min(ratings["accused"].sum() + _RUNNERS_UP, 2 * _ROWS_SHOWN)
    show_frame(ratings.head(shown).reset_index(), "Reporters who disagree most")
    if ratings["accused"].any():
        threshold = ratings.attrs["threshold"]
        say(f"Accused means that the evidence exceeds {threshold:.1f}, or that they belong to a ring.")
        say("That shows disagreement with others, not intent. Re-check some of their rows before you judge.")
