"""Are my labels poisoned now?"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from timberguard.report.document import Answer
from timberguard.report.formatting import capital, counted, quoted, some_of
from timberguard.results.audit import AuditResult

_answer = partial(Answer, "Are my labels poisoned now?")


def evidence_title(kind: str) -> str:
    return {"trusted": "Trusted rows", "answers": "Review"}.get(kind, capital(kind))


def labels_answer(result: AuditResult) -> Answer:
    scan = result.scan
    if scan is None:
        return _answer("Unknown: the scan did not finish.", "warning")
    if scan.outcome == "no evidence":
        note = "That is no proof: well-aimed flips look like honest labels until some are re-checked."
        # What the trusted rows could not have shown belongs beside the answer.
        trusted = scan.evidence.get("trusted")
        points = [(evidence_title("trusted"), trusted["summary"])] if trusted else []
        return _answer("The scan found no evidence of it.", "open", points, note=note)
    found = [each for each in scan.evidence.values() if each["found"]]
    # What shows poison comes before what is only disputed.
    found.sort(key=lambda each: each["outcome"] != "poisoned")
    telling = [each for each in found if each["kind"] != "labels"] or found
    points = [(evidence_title(each["kind"]), _in_short(each)) for each in telling]
    if scan.outcome == "disputed":
        return _answer("Possibly: some labels could be an attack, or the truth.", "warning", points)
    if not scan.directions or scan.estimated_flips < 2:
        return _answer("Yes: some labels look flipped.", "bad", points)
    main = scan.directions[0]
    way = f"from {quoted(main['source'])} to {quoted(main['target'])}"
    if len(scan.directions) > 1:
        way = f"mostly {way}"
    return _answer(f"Yes: about {counted(scan.estimated_flips, 'label')} look flipped, {way}.", "bad", points)


def _in_short(evidence: Mapping[str, Any]) -> str:
    details = evidence["details"]
    where = f", mostly where {details['rule']}" if details.get("rule") else ""
    match evidence["kind"]:
        case "reporters":
            names = some_of([str(each) for each in details["accused"]], 3)
            return f"The labels of {names} disagree with the others' by more than chance."
        case "time":
            until = "onward" if details["end"] is None else f"to {details['end']}"
            return f"The labels changed from {details['onset']} {until}{where}."
        case "trusted":
            return f"The labels differ from the trusted ones{where}."
        case "backdoor":
            return f"The rows where {details['marks'][0]['rule']} bear the mark of one."
    return evidence["summary"]
