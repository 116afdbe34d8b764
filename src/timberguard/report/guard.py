"""The guard's page, and its summary for a CI job. Both are drawn from result.json."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from timberguard.report.document import Answer, Block, Bullets, Chart, Document, Link, Section, Text
from timberguard.report.formatting import counted
from timberguard.report.tables import Share, table

_MOST_REPORTERS = 200
_STATUS = {"open": "Open", "attack": "Confirmed", "honest": "Honest"}


def guard_page(result: Mapping[str, Any]) -> Document:
    sections = [Section("This batch", list(_this_batch(result)))]
    if incidents := result["incidents"]:
        sections.append(Section("Incidents", list(_incidents(incidents))))
    if result["reporters"]:
        sections.append(Section("Reporters", list(_reporters(result["reporters"]))))
    sections.append(Section("Trend", list(_trend(result["trend"]))))
    return Document("Label guard", sections, _subtitle(result))


def guard_summary(result: Mapping[str, Any]) -> Document:
    blocks: list[Block] = [Text(result["summary"]), Text(result["reminder"])]
    if open_ones := [each for each in result["incidents"] if each["status"] == "open"]:
        blocks.append(Bullets("", [f"{each['title']}. {each['summary']}" for each in open_ones]))
    blocks.append(Text(f"Train on {result['training_table']}: {counted(result['training_rows'], 'row')}."))
    return Document("Label guard", [Section(_headline(result)[0], blocks)], _subtitle(result))


def _subtitle(result: Mapping[str, Any]) -> str:
    batch = f"Batch {result['batch']}" if result["batch"] else "The history"
    return f"{batch}, and version {result['version']} of the training table"


def _headline(result: Mapping[str, Any]) -> tuple[str, str]:
    if result["incident"]:
        return "A new incident needs a person.", "bad"
    if open_ones := sum(each["status"] == "open" for each in result["incidents"]):
        return f"Nothing new, but {counted(open_ones, 'incident')} still open.", "warning"
    return "Nothing new needs a person.", "open"


def _this_batch(result: Mapping[str, Any]) -> Iterator[Block]:
    points = [("Rows", result["summary"])]
    points += [(each["title"], each["summary"]) for each in result["incidents"] if each["is_new"]]
    points += [("Waiting", result["reminder"])] if result["reminder"] else []
    note = "A quiet batch is no proof of clean labels: a few plausible flips look like honest ones."
    yield Answer(
        "Does this batch need me?", *_headline(result), points, note="" if result["incident"] else note
    )
    if result["questions"]:
        yield Link(
            f"Re-check {counted(result['questions'], 'label')}, and run the command again:", result["sheet"]
        )
    yield Link(f"Train on the {counted(result['training_rows'], 'row')} in", result["training_table"])


def _incidents(incidents: list[Mapping[str, Any]]) -> Iterator[Block]:
    if open_ones := [each for each in incidents if each["status"] == "open" and not each["is_new"]]:
        yield Bullets("Still open", [f"{each['title']}. {each['summary']}" for each in open_ones])
    rows = [
        {
            "Incident": each["title"],
            "Status": _STATUS[each["status"]],
            "From batch": each["first_batch"],
            "Rows": each["rows"],
            "Accounts": len(each["accounts"]),
            "Re-checked": each["answers"],
            "Wrong": each["wrong"],
        }
        for each in reversed(incidents)
    ]
    yield table("", rows, marks=["new" * each["is_new"] for each in reversed(incidents)])


def _reporters(reporters: list[Mapping[str, Any]]) -> Iterator[Block]:
    yield Text(
        "An accusation shows disagreement, not intent. Re-check some labels before you judge anyone.", "note"
    )
    rows = [
        {
            "Reporter": str(each["reporter"]),
            "Status": each["status"],
            "Rows": each["rows"],
            "Held": each["held"],
        }
        for each in sorted(reporters, key=lambda each: -each["held"])[:_MOST_REPORTERS]
    ]
    title = f"Accused, blocked or cleared: {len(reporters):,}"
    shown = f", of which these {len(rows):,} have the most rows held" * (len(rows) < len(reporters))
    yield table(title + shown, rows, folded=len(rows) > 10)


def _trend(trend: list[Mapping[str, Any]]) -> Iterator[Block]:
    batches = pd.DataFrame(trend)[1:]
    charts = {
        "Holds": {"rows": "New rows", "held": "Still held"},
        "Reporters": {"reporters": "Active", "new_reporters": "New"},
        "The model on each new batch": {"score": "Macro F1"},
    }
    for title, names in charts.items():
        if batches[list(names)].astype(float).sum(axis=None):
            frame = batches[["batch", *names]].rename(columns=names)
            yield Chart(title, "trend", frame)
    rows = [
        {
            "Batch": each["batch"],
            "New rows": each["rows"],
            "Still held": each["held"],
            "Share held": Share(each["held"] / max(each["rows"], 1)),
            "Reporters": each["reporters"],
            "New reporters": each["new_reporters"],
            "Macro F1": each["score"],
        }
        for each in trend
    ]
    yield table("Figures for each batch", rows, folded=True)
    yield Text(
        "The score is that of your model, fitted on earlier rows and tested on the batch's accepted ones.",
        "note",
    )
