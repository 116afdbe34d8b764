"""The rows to look at first."""

from collections.abc import Iterator, Sequence

import pandas as pd

from timberguard.report.document import Block, Link, TableBlock, Text
from timberguard.report.formatting import counted, spelled_out, tabulated
from timberguard.results.audit import AuditResult, Line

SUSPECTS_FILE = "suspects.csv"
_SHOWN_OPEN = 10


def suspect_blocks(result: AuditResult, in_notebook: bool) -> Iterator[Block]:
    scan = result["scan"]
    lines, is_quiet = scan["riskiest"], scan["outcome"] == "no evidence"
    formats = {"Risk": ".2f"}
    if is_quiet:
        yield TableBlock(
            f"The {counted(len(lines), 'row')} of highest risk", _table(lines), formats, folded=True
        )
    else:
        yield TableBlock("Suspect rows, by risk", _table(lines[:_SHOWN_OPEN]), formats)
        if rest := lines[_SHOWN_OPEN:]:
            yield TableBlock(
                f"The next {counted(len(rest), 'row')}, by risk", _table(rest), formats, folded=True
            )
    whole = f"The risk of each of the {counted(scan['rows'], 'row')} is in"
    if in_notebook or (result["upgraded_from"] and not result["data"]):
        yield Text(f"{whole} report.suspects.")
    else:
        yield Link(whole, SUSPECTS_FILE)


def _table(lines: Sequence[Line]) -> pd.DataFrame:
    has_lines = any(line.get("line") is not None for line in lines)
    place = {"line": "Line in file"} if has_lines else {"row": "Row (from 0)"}
    ids = pd.DataFrame([line["ids"] for line in lines], dtype=object).map(str, na_action="ignore")
    described = [
        {
            **line,
            "likely_label": None if line["likely_label"] == line["label"] else line["likely_label"],
            "action": "re-check" if line.get("disputed") else line["action"],
            "values": spelled_out(line.get("values", {}), "; ") or None,
        }
        for line in lines
    ]
    headings = {"label": "Label", "likely_label": "Likely label", "risk": "Risk", "action": "Advice"}
    found = tabulated(described, headings | {"values": "Values that speak against the label"})
    return pd.concat([tabulated(lines, place).astype(str), ids, found.dropna(axis=1, how="all")], axis=1)
