"""An audit's page, section by section, from nothing but its result."""

from collections.abc import Iterable

from timberguard.report.document import Block, Bullets, Document, Section, Text
from timberguard.report.formatting import counted
from timberguard.report.sections.damage import damage_blocks
from timberguard.report.sections.defenses import defense_blocks
from timberguard.report.sections.floor import floor_blocks
from timberguard.report.sections.gate import gate_blocks
from timberguard.report.sections.glossary import general_terms
from timberguard.report.sections.labels import label_blocks
from timberguard.report.sections.settings import setting_blocks
from timberguard.report.sections.stealth import stealth_blocks
from timberguard.report.sections.suspects import suspect_blocks
from timberguard.report.verdict import answers, caveats
from timberguard.results.audit import AuditResult

_UNFINISHED = [Text("This part did not finish. The last section says why.", "warning")]


def audit_document(result: AuditResult, *, in_notebook: bool = False) -> Document:
    verdict: list[Block] = [*answers(result)]
    if notes := caveats(result):
        verdict.append(Bullets("Keep in mind", notes))
    labels: Iterable[Block] = _UNFINISHED
    if result.scan:
        has_file = not in_notebook and (result.data is not None or not result.upgraded_from)
        labels = [*label_blocks(result.scan), *suspect_blocks(result.scan, has_file)]
    sections: dict[str, Iterable[Block] | None] = {
        "Verdict": verdict,
        "Your labels now": labels,
        "Slices and backdoor": stealth_blocks(result),
        "Damage": damage_blocks(result) if result.worst else _UNFINISHED,
        "Gate": gate_blocks(result, result.gate) if result.gate else None,
        "Defenses": defense_blocks(result, result.defenses) if result.defenses else _UNFINISHED,
        "Proven floor": _UNFINISHED if result.certified and not result.certificate else floor_blocks(result),
        "Terms": [general_terms(result)],
        "Data and settings": setting_blocks(result),
    }
    facts = [
        result.date or "Date not recorded",
        result.model.partition("(")[0],
        counted(result.split.rows, "row"),
        counted(result.split.features, "feature"),
        f"{len(result.classes)} classes",
    ]
    return Document(
        "Label poisoning audit" + (f" of {result.data.file}" if result.data else ""),
        [Section(title, list(blocks)) for title, blocks in sections.items() if blocks is not None],
        " · ".join(facts),
        versions=result.versions,
    )
