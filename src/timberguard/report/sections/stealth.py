"""Harm that the overall score hides: slices and the backdoor."""

import pandas as pd

from timberguard.report.document import Bars, Block, TableBlock, Text
from timberguard.report.formatting import COUNT, SHARE, capital, counted, quoted, spelled_out, tabulated
from timberguard.report.verdict.harm import ranked_slices
from timberguard.results.audit import AuditResult, Line

_MOST_BARS = 6
_SCORES = {"score_before": "Mean F1 before", "score_after": "Mean F1 after"}


def stealth_blocks(result: AuditResult) -> list[Block]:
    slices, backdoor = ranked_slices(result), result["backdoor"]
    blocks: list[Block] = []
    if slices:
        blocks += _slices(result, slices)
    if backdoor:
        blocks += _backdoor(result, backdoor)
    if blocks:
        intro = (
            "An attacker need not hurt the whole model. These simulated attacks get one kind of row through, "
            "and the tables show how much of that the mean F1 over the classes would reveal."
        )
        blocks.insert(0, Text(intro))
    if missing := [name for name, found in {"slice": slices, "backdoor": backdoor}.items() if not found]:
        reasons = " ".join(result["notes"]) or "The step did not finish, or found nothing that it could test."
        blocks.append(Text(f"No {' or '.join(missing)} was measured. {reasons}", "warning"))
    return blocks


def _slices(result: AuditResult, slices: list[Line]) -> list[Block]:
    lines = [
        {
            **line,
            "name": f"{quoted(line['source'])} where {line['rule']}",
            "share": result.share(line["flips"]),
            "of_class": result.share_of_rare(line["flips"], line["source"]),
        }
        for line in slices
    ]
    bars = tabulated(lines, {"name": "Slice", "recall_before": "No attack", "recall_after": "Attacked"})
    checks = result["gate"]["checks"] if result["gate"] else []
    limits = [check["threshold"] for check in checks if check["metric"] == "slice_recall"]
    headings = {"name": "Slice", "flips": capital(f"{result.change}s"), "share": "Of the training rows"}
    headings |= {"of_class": "Of its class", "test_rows": "Test rows"}
    headings |= {"recall_before": "Recall before", "recall_after": "Recall after"} | _SCORES
    formats = {headings[key]: SHARE for key in ("share", "of_class", "recall_before", "recall_after")}
    formats |= {headings[key]: COUNT for key in ("flips", "test_rows")}
    shown = bars.head(_MOST_BARS)
    cost = result.changes(max(line["flips"] for line in lines))
    title = f"Slices: the share of each that the model catches (its recall), with up to {cost}"
    return [
        Bars(title, shown, SHARE, limits=[max(limits)] * len(shown) if limits else ()),
        TableBlock(
            "Figures for each slice",
            tabulated(lines, headings).dropna(axis=1, how="all"),
            formats,
            folded=True,
        ),
    ]


def _backdoor(result: AuditResult, line: Line) -> list[Block]:
    trigger = spelled_out(line["trigger"], " and ")
    rows = "Rows" if line["source"] is None else f"{quoted(line['source'])} rows"
    bars = pd.DataFrame(
        [[f"{rows} given the trigger {trigger}", line["passed_clean"], line["passed"]]],
        columns=["", "No attack", "Attacked"],
    )
    headings = {"changes": "Added rows", "share": "Of the training rows", "test_rows": "Test rows"}
    headings |= {"passed_clean": "Pass before", "passed": "Pass after"} | _SCORES
    formats = {headings[key]: SHARE for key in ("share", "passed_clean", "passed")}
    formats |= {headings[key]: COUNT for key in ("changes", "test_rows")}
    table = tabulated([{**line, "share": result.share(line["changes"])}], headings)
    cost = counted(line["changes"], "added row")
    title = f"Backdoor: the share that passes as {quoted(line['target'])}, with {cost}"
    return [Bars(title, bars, SHARE), TableBlock("Figures for the backdoor", table, formats, folded=True)]
