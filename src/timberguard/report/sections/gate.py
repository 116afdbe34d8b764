"""The gate's thresholds, each beside the worst score found."""

from timberguard.evaluation.cells import CLEAN
from timberguard.report.document import Bars, Block, Bullets, TableBlock, Text
from timberguard.report.formatting import COUNT, capital, tabulated
from timberguard.report.verdict.gate import check_outcome, check_title, score_format
from timberguard.results.audit import AuditResult


def gate_blocks(result: AuditResult) -> list[Block]:
    gate = result["gate"]
    text = (
        "The gate passes only if the labels show no poisoning, no attack with up to "
        f"{result.changes(result.budget)} crosses a threshold, and all that it covers was measured."
    )
    blocks: list[Block] = [Text(text)]
    if gate["checks"]:
        blocks += _checks(result)
    if gate["poisoned"]:
        blocks.append(Text("It misses because of what the scan found in your labels, above.", "warning"))
    return blocks + [Bullets("Not measured", gate["untried"])] * bool(gate["untried"])


def _checks(result: AuditResult) -> list[Block]:
    checks, digits = result["gate"]["checks"], score_format(result["gate"])
    lines = [
        {
            **(check["lowest"] or {}),
            "name": capital(check_title(check)),
            "threshold": check["threshold"],
            "outcome": check_outcome(check),
        }
        for check in checks
    ]
    lines = [line | {"attack": "No attack"} if line.get("attack") == CLEAN.attack else line for line in lines]
    scores = {"name": "Score", "clean": "No attack", "score": "Worst found"}
    headings = scores | {
        "se": "± from test rows",
        "threshold": "Threshold",
        "outcome": "Outcome",
        "attack": "Attack",
    }
    headings |= {"flips": capital(f"{result.change}s")}
    formats = {"No attack": digits, "Worst found": digits, "Threshold": "g", headings["flips"]: COUNT}
    return [
        Bars(
            "Scores against their thresholds",
            tabulated(lines, scores),
            digits,
            limits=[line["threshold"] for line in lines],
        ),
        TableBlock("", tabulated(lines, headings), formats),
    ]
