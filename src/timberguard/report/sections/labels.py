"""What the scan found in the labels as they are: how many, by whom, since when and where."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from timberguard.report.document import Bars, Block, Chart, Terms, Text
from timberguard.report.findings import ring_lines, where
from timberguard.report.formatting import COUNT, SHARE, counted, quoted
from timberguard.report.tables import Cells, Share, as_text, table
from timberguard.report.verdict.labels import evidence_title
from timberguard.results.parts import ScanFindings

_MOST_BARS = 8
_MOST_ACCOUNTS = 20


def label_blocks(scan: ScanFindings) -> Iterator[Block]:
    summaries = {evidence_title(kind): each["summary"] for kind, each in scan.evidence.items()}
    rest = scan.summary
    for summary in summaries.values():
        rest = rest.replace(summary, "")
    yield Text("This section is about your labels as they are. Nothing in it is simulated.", "note")
    yield Text(rest)
    yield Terms("", {kind: summary for kind, summary in summaries.items() if summary})
    if len(scan.directions) > 1:
        yield _directions(scan)
    if scan.regions:
        rows = [
            {
                "Label": as_text(region["label"]),
                "Could be": as_text(region["likely_label"]),
                "Rows": region["size"],
                "Where": where(region),
                "Evidence": evidence_title(region["kind"]),
            }
            for region in scan.regions
        ]
        yield table("Disputed regions", rows, folded=len(rows) > _MOST_BARS)
    for kind, draw in {"reporters": _reporters, "time": _time, "trusted": _trusted}.items():
        if kind in scan.evidence:
            yield from draw(scan.evidence[kind]["details"])


def _directions(scan: ScanFindings) -> Block:
    counts = [("All directions", scan.estimated_flips)]
    for line in scan.directions:
        counts.append((f"From {quoted(line['source'])} to {quoted(line['target'])}", line["estimated_flips"]))
    rows = [{"Direction": way, "Estimated flips": count} for way, count in counts]
    return table("Flips by direction", rows, folded=len(rows) > _MOST_BARS)


def _disagreement_cells(line: Mapping[str, Any]) -> Cells:
    return {
        "Rows": line["rows"],
        "Expected": Share(line["expected"]),
        "Found": Share(line["disagreement"]),
        "Estimated wrong": line["estimated_wrong"],
    }


def _reporters(details: Mapping[str, Any]) -> Iterator[Block]:
    if not (lines := details["reporters"]):
        return
    if rings := ring_lines(details, _MOST_ACCOUNTS):
        yield table("Rings: accounts that act together", rings)
    known = dict.fromkeys(details.get("disputed", ()), "disputed")
    known |= dict.fromkeys(details["accused"], "disagrees beyond chance")
    known |= {account: "in a ring" for ring in details.get("rings", ()) for account in ring["accounts"]}
    marks = [known.get(line["reporter"], "") for line in lines]
    shown = min(len(lines), max(_MOST_BARS, len(details["accused"]) + 2), 2 * _MOST_BARS)
    bars = [(as_text(line["reporter"]), line["expected"], line["disagreement"]) for line in lines[:shown]]
    title = f"Who: disagreement with other reporters, for the top {shown} of {details['count']:,}"
    yield Bars(
        title, pd.DataFrame(bars, columns=["Reporter", "Expected on their rows", "Found"]), SHARE, marks
    )
    note = "This shows disagreement, not intent. Re-check a reporter's labels before you judge anyone."
    yield Text(note, "note")
    rows = [
        {
            "Reporter": as_text(line["reporter"]),
            **_disagreement_cells(line),
            "From": as_text(line["source"]),
            "To": as_text(line["target"]),
        }
        for line in lines
    ]
    yield table(f"Figures for {counted(len(lines), 'reporter')}", rows, folded=True, marks=marks)


def _time(details: Mapping[str, Any]) -> Iterator[Block]:
    if not (periods := details.get("periods")):
        return
    onset, end = details.get("onset"), details.get("end")
    changed = [
        onset is not None and line["end"] >= onset and (end is None or line["start"] <= end)
        for line in periods
    ]
    frame = pd.DataFrame(periods).assign(changed=changed, start=[str(line["start"]) for line in periods])
    yield Chart("When: disagreement over time", "timeline", frame, {"change": f"Changed from {onset}"})
    rows = [
        {"From": str(line["start"]), "To": str(line["end"]), **_disagreement_cells(line)} for line in periods
    ]
    marks = ["changed" if each else "" for each in changed]
    yield table("Figures for each period", rows, {"Estimated wrong": COUNT}, folded=True, marks=marks)


def _trusted(details: Mapping[str, Any]) -> Iterator[Block]:
    if "shares" not in details:
        return
    shares = {(line["inside"], line["side"]): line["target_share"] for line in details["shares"]}
    rule = details["rule"]
    parts = {True: "All rows"} if rule is None else {True: f"Where {rule}", False: "Elsewhere"}
    bars = [(name, shares[inside, "old"], shares[inside, "new"]) for inside, name in parts.items()]
    frame = pd.DataFrame(bars, columns=["Rows", "Trusted rows", "These rows"])
    yield Bars(f"What changed: the share of rows labelled {quoted(details['target'])}", frame, SHARE)
