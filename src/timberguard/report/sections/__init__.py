"""An audit's page, section by section, from nothing but its result.json."""

from timberguard.report.document import Block, Bullets, Section, Study, Text
from timberguard.report.formatting import counted
from timberguard.report.sections.damage import damage_blocks
from timberguard.report.sections.defenses import defense_blocks
from timberguard.report.sections.floor import floor_blocks
from timberguard.report.sections.gate import gate_blocks
from timberguard.report.sections.glossary import term_blocks
from timberguard.report.sections.labels import label_blocks
from timberguard.report.sections.settings import setting_blocks
from timberguard.report.sections.stealth import stealth_blocks
from timberguard.report.sections.suspects import suspect_blocks
from timberguard.report.verdict import answers, caveats
from timberguard.results.audit import AuditResult

_UNFINISHED: list[Block] = [Text("This part did not finish. The last section says why.", "warning")]


def audit_study(result: AuditResult, *, in_notebook: bool = False) -> Study:
    data, split, scan, notes = result["data"], result["split"], result["scan"], caveats(result)
    sections: dict[str, list[Block]] = {
        "Verdict": [*answers(result), *[Bullets("Keep in mind", notes)] * bool(notes)],
        "Your labels now": [*label_blocks(scan), *suspect_blocks(result, in_notebook)]
        if scan
        else _UNFINISHED,
        "Slices and backdoor": stealth_blocks(result),
        "Damage": damage_blocks(result) if result["worst"] else _UNFINISHED,
        "Gate": gate_blocks(result) if result["gate"] else [],
        "Defenses": defense_blocks(result) if result["defenses"] else _UNFINISHED,
        "Proven floor": floor_blocks(result)
        if result["certificate"] or not result["certified"]
        else _UNFINISHED,
        "Terms": term_blocks(result),
        "Data and settings": setting_blocks(result),
    }
    facts = [
        result["date"] or "Date not recorded",
        result["model"].partition("(")[0],
        counted(split["rows"], "row"),
        counted(split["features"], "feature"),
        f"{len(split['classes'])} classes",
    ]
    return Study(
        "Label poisoning audit" + (f" of {data['file']}" if data else ""),
        [Section(title, blocks) for title, blocks in sections.items() if blocks],
        " · ".join(facts),
        versions=result["versions"],
    )
