"""The rows to look at first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from timberguard.report.document import Block, Link, TableBlock, Text
from timberguard.report.formatting import counted, spelled_out
from timberguard.results.parts import ScanFindings

SUSPECTS_FILE = "suspects.csv"
_SHOWN_OPEN = 10


def suspect_blocks(scan: ScanFindings, has_file: bool) -> Iterator[Block]:
    lines = scan.riskiest
    if scan.outcome == "no evidence":
        yield _table(f"The {counted(len(lines), 'row')} of highest risk", lines, folded=True)
    else:
        yield _table("Suspect rows, by risk", lines[:_SHOWN_OPEN], folded=False)
        if rest := lines[_SHOWN_OPEN:]:
            yield _table(f"The next {counted(len(rest), 'row')}, by risk", rest, folded=True)
    whole = f"The risk of each of the {counted(scan.rows, 'row')} is in"
    yield Link(whole, SUSPECTS_FILE) if has_file else Text(f"{whole} report.suspects.")


def _table(title: str, lines: Sequence[Mapping[str, Any]], folded: bool) -> TableBlock:
    """Joined from three frames, since an id column may have the name of any heading."""
    has_lines = any(line.get("line") is not None for line in lines)
    heading, key = ("Line in file", "line") if has_lines else ("Row (from 0)", "row")
    places = pd.DataFrame({heading: [str(line[key]) for line in lines]})
    ids = pd.DataFrame([line["ids"] for line in lines], dtype=object).map(str, na_action="ignore")
    findings = pd.DataFrame(
        {
            "Reporter": line.get("reporter"),
            "When": line.get("time"),
            "Label": str(line["label"]),
            "Likely label": None if line["likely_label"] == line["label"] else str(line["likely_label"]),
            "Risk": line["risk"],
            "Advice": "re-check" if line.get("disputed") else line["action"],
            "Values that speak against the label": spelled_out(line.get("values", {}), "; ") or None,
        }
        for line in lines
    )
    frame = pd.concat([places, ids, findings.dropna(axis=1, how="all")], axis=1)
    return TableBlock(title, frame, {"Risk": ".2f"}, folded)
