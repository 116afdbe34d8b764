"""The gate's thresholds, each beside the worst score found."""

from collections.abc import Iterator

import pandas as pd

from timberguard.evaluation.cells import CLEAN
from timberguard.report.document import Bars, Block, Bullets, Text
from timberguard.report.formatting import capital, changes, changes_heading
from timberguard.report.tables import Cells, table
from timberguard.report.verdict.gate import check_outcome, check_title, score_format
from timberguard.results.audit import AuditResult
from timberguard.results.parts import GateCheck, GateResult


def gate_blocks(result: AuditResult, gate: GateResult) -> Iterator[Block]:
    yield Text(
        "The gate passes only if the labels show no poisoning, no attack with up to "
        f"{changes(result, result.budget)} crosses a threshold, and all that it covers was measured."
    )
    if gate.checks:
        rows = [_row(result, check) for check in gate.checks]
        digits = score_format(gate.checks)
        bars = pd.DataFrame(rows, columns=["Score", "No attack", "Worst found"])
        limits = [check.threshold for check in gate.checks]
        yield Bars("Scores against their thresholds", bars, digits, limits=limits)
        yield table("", rows, {"No attack": digits, "Worst found": digits, "Threshold": "g"})
    if gate.poisoned:
        yield Text("It misses because of what the scan found in your labels, above.", "warning")
    if gate.untried:
        yield Bullets("Not measured", gate.untried)


def _row(result: AuditResult, check: GateCheck) -> Cells:
    lowest = check.lowest
    return {
        "Score": capital(check_title(check)),
        "No attack": lowest and lowest.clean,
        "Worst found": lowest and lowest.score,
        "± from test rows": lowest and lowest.se,
        "Threshold": check.threshold,
        "Outcome": check_outcome(check),
        "Attack": lowest and ("No attack" if lowest.attack == CLEAN.attack else lowest.attack),
        changes_heading(result): lowest and lowest.flips,
    }
