"""What the scan found in the labels as they are: how many, by whom, since when and where."""

from collections.abc import Iterator

import pandas as pd

from timberguard.report.document import Bars, Block, Chart, TableBlock, Terms, Text
from timberguard.report.formatting import COUNT, SHARE, counted, quoted, tabulated
from timberguard.report.verdict.labels import EVIDENCE
from timberguard.results.audit import Line

_MOST_BARS = 8


def label_blocks(scan: Line) -> Iterator[Block]:
    summaries = {EVIDENCE.get(kind, kind): each["summary"] for kind, each in scan["evidence"].items()}
    rest = scan["summary"]
    for summary in summaries.values():
        rest = rest.replace(summary, "")
    yield Text("This section is about your labels as they are. Nothing in it is simulated.", "note")
    yield Text(rest)
    yield Terms("", {kind: summary for kind, summary in summaries.items() if summary})
    if scan["directions"]:
        yield from _directions(scan)
    if scan["regions"]:
        headings = {
            "rule": "Where",
            "label": "Label",
            "likely_label": "Could be",
            "size": "Rows",
            "kind": "Evidence",
        }
        lines = [line | {"kind": EVIDENCE.get(line["kind"], line["kind"])} for line in scan["regions"]]
        yield TableBlock(
            "Disputed regions", tabulated(lines, headings), {"Rows": COUNT}, len(lines) > _MOST_BARS
        )
    for kind, draw in {"reporters": _reporters, "time": _time, "trusted": _trusted}.items():
        if kind in scan["evidence"]:
            yield from draw(scan["evidence"][kind]["details"])


def _directions(scan: Line) -> Iterator[Block]:
    lines = [
        line | {"way": f"From {quoted(line['source'])} to {quoted(line['target'])}"}
        for line in scan["directions"]
    ]
    total = [{"way": "All directions"} | {key: scan[key] for key in ("flagged", "estimated_flips")}] * (
        len(lines) > 1
    )
    table = tabulated(
        total + lines, {"way": "Direction", "flagged": "Rows flagged", "estimated_flips": "Estimated flips"}
    )
    yield Bars("Labels that look flipped", table.head(_MOST_BARS), COUNT)
    yield TableBlock("Flips by direction", table, dict.fromkeys(table.columns[1:], COUNT), folded=True)


def _reporters(details: Line) -> Iterator[Block]:
    if not (lines := details["reporters"]):
        return
    marks = ["disagrees beyond chance" * line["accused"] for line in lines]
    shown = min(len(lines), max(_MOST_BARS, min(len(details["accused"]) + 2, 2 * _MOST_BARS)))
    bars = tabulated(
        lines[:shown], {"reporter": "Reporter", "expected": "Expected on their rows", "disagreement": "Found"}
    )
    title = f"Who: disagreement with other reporters, for the top {shown} of {details['count']:,}"
    yield Bars(title, bars, SHARE, marks[:shown])
    yield Text(
        "This shows disagreement, not intent. Re-check a reporter's labels before you judge anyone.", "note"
    )
    headings = {"reporter": "Reporter", "rows": "Rows", "expected": "Expected", "disagreement": "Found"}
    headings |= {"estimated_wrong": "Estimated wrong", "source": "From", "target": "To"}
    formats = {"Rows": COUNT, "Expected": SHARE, "Found": SHARE, "Estimated wrong": COUNT}
    yield TableBlock(
        f"Figures for {counted(len(lines), 'reporter')}", tabulated(lines, headings), formats, True, marks
    )


def _time(details: Line) -> Iterator[Block]:
    if not (periods := details.get("periods")):
        return
    onset, end = details.get("onset"), details.get("end")
    changed = [
        onset is not None and line["end"] >= onset and (end is None or line["start"] <= end)
        for line in periods
    ]
    frame = pd.DataFrame(periods).assign(changed=changed, start=[str(line["start"]) for line in periods])
    yield Chart("When: disagreement over time", "timeline", frame, {"change": f"Changed from {onset}"})
    headings = {"start": "From", "end": "To", "rows": "Rows", "expected": "Expected", "disagreement": "Found"}
    table = tabulated(periods, headings | {"estimated_wrong": "Estimated wrong"}).astype(
        {"From": str, "To": str}
    )
    formats = {"Rows": COUNT, "Expected": SHARE, "Found": SHARE, "Estimated wrong": COUNT}
    yield TableBlock("Figures for each period", table, formats, True, ["changed" * each for each in changed])


def _trusted(details: Line) -> Iterator[Block]:
    if "shares" not in details:
        return
    shares = {(line["inside"], line["side"]): line["target_share"] for line in details["shares"]}
    parts = (
        {True: "All rows"}
        if details["rule"] is None
        else {True: f"Where {details['rule']}", False: "Elsewhere"}
    )
    lines = [[name, shares[inside, "old"], shares[inside, "new"]] for inside, name in parts.items()]
    table = pd.DataFrame(lines, columns=["Rows", "Trusted rows", "These rows"])
    yield Bars(f"What changed: the share of rows labelled {quoted(details['target'])}", table, SHARE)
