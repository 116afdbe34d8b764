"""An audit's verdict in plain words. The page, the terminal and `AuditReport.verdict` all show this."""

from timberguard.report.document import Answer
from timberguard.report.verdict.advice import next_step
from timberguard.report.verdict.caveats import caveats
from timberguard.report.verdict.gate import gate_answer
from timberguard.report.verdict.harm import harm_answer
from timberguard.report.verdict.labels import labels_answer
from timberguard.results.audit import AuditResult

__all__ = ["answers", "caveats", "verdict_lines"]


def answers(result: AuditResult) -> list[Answer]:
    """What is true of the labels now comes before anything that was simulated."""
    return [labels_answer(result), harm_answer(result), gate_answer(result), next_step(result)]


def verdict_lines(result: AuditResult) -> list[tuple[str, str]]:
    """The verdict as lines of text, each with its tone. Code is not indented, so that it can be pasted."""
    lines = []
    for answer in answers(result):
        lines.append((f"{answer.question} {answer.headline}", answer.tone))
        code = [(line, "code") for line in answer.code.split("\n") if line]
        points = [(f"  {lead}: {text}", "plain") for lead, text in answer.points]
        note = [(f"  {answer.note}", "note")] if answer.note else []
        lines += [*code, *note, *points] if code else [*points, *note]
        lines.append(("", "plain"))
    return lines + [(caveat, "note") for caveat in caveats(result)]
