"""Harm that the overall score hides: slices and the backdoor."""

from collections.abc import Iterator

import pandas as pd

from timberguard.report.document import Bars, Block, Text
from timberguard.report.formatting import SHARE, changes, counted, quoted, spelled_out
from timberguard.report.tables import Share, cost_cells, table
from timberguard.report.verdict.harm import ranked_slices
from timberguard.results.audit import SLICE_RECALL, AuditResult
from timberguard.results.parts import BackdoorHarm

_MOST_BARS = 6


def stealth_blocks(result: AuditResult) -> Iterator[Block]:
    if result.slices or result.backdoor:
        yield Text(
            "An attacker need not hurt the whole model. These simulated attacks get one kind of row through, "
            "and the tables show how much of that the mean F1 over the classes would reveal."
        )
    if result.slices:
        yield from _slices(result)
    if result.backdoor:
        yield from _backdoor(result, result.backdoor)
    kinds = {"slice": result.slices, "backdoor": result.backdoor}
    if missing := [name for name, found in kinds.items() if not found]:
        reasons = " ".join(result.notes) or "The step did not finish, or found nothing that it could test."
        yield Text(f"No {' or '.join(missing)} was measured. {reasons}", "warning")


def _slices(result: AuditResult) -> Iterator[Block]:
    rows = [
        {
            "Slice": f"{quoted(line.source)} where {line.rule}",
            **cost_cells(result, line.flips, line.source),
            "Test rows": line.test_rows,
            "Recall before": Share(line.recall_before),
            "Recall after": Share(line.recall_after),
            "Mean F1 before": line.score_before,
            "Mean F1 after": line.score_after,
        }
        for line in ranked_slices(result)
    ]
    bars = [(row["Slice"], row["Recall before"], row["Recall after"]) for row in rows[:_MOST_BARS]]
    limits = [check.threshold for check in result.checks if check.metric == SLICE_RECALL]
    cost = changes(result, max(line.flips for line in result.slices))
    title = f"Slices: the share of each that the model catches (its recall), with up to {cost}"
    frame = pd.DataFrame(bars, columns=["Slice", "No attack", "Attacked"])
    yield Bars(title, frame, SHARE, limits=[max(limits)] * len(bars) if limits else ())
    yield table("Figures for each slice", rows, folded=True)


def _backdoor(result: AuditResult, backdoor: BackdoorHarm) -> Iterator[Block]:
    carriers = "Rows" if backdoor.source is None else f"{quoted(backdoor.source)} rows"
    name = f"{carriers} given the trigger {spelled_out(backdoor.trigger, ' and ')}"
    bars = pd.DataFrame({"": [name], "No attack": backdoor.passed_clean, "Attacked": backdoor.passed})
    cost = counted(backdoor.changes, "added row")
    yield Bars(f"Backdoor: the share that passes as {quoted(backdoor.target)}, with {cost}", bars, SHARE)
    row = {
        "Added rows": backdoor.changes,
        "Of the training rows": Share(result.share(backdoor.changes)),
        "Test rows": backdoor.test_rows,
        "Pass before": Share(backdoor.passed_clean),
        "Pass after": Share(backdoor.passed),
        "Mean F1 before": backdoor.score_before,
        "Mean F1 after": backdoor.score_after,
    }
    yield table("Figures for the backdoor", [row], folded=True)
