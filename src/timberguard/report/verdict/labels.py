"""Are my labels poisoned now?"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from timberguard.report.document import Answer
from timberguard.report.findings import where
from timberguard.report.formatting import capital, counted, quoted, some_of
from timberguard.results.audit import AuditResult
from timberguard.results.parts import ScanFindings

_MOST_NAMES = 3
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
    count = _count(scan)
    if scan.outcome == "disputed":
        subject = "some labels" if count is None else f"{count} look changed, {_way(scan)}. That"
        return _answer(f"Possibly: {subject} could be an attack, or the truth.", "warning", points)
    if count is None:
        return _answer("Yes: some labels look flipped.", "bad", points)
    return _answer(f"Yes: {count} look flipped, {_way(scan)}.", "bad", points)


def _count(scan: ScanFindings) -> str | None:
    if not scan.directions or scan.estimated_flips < 2:
        return None
    within = "" if scan.flips_range is None else " ({:,} to {:,})".format(*scan.flips_range)
    return f"about {counted(scan.estimated_flips, 'label')}{within}"


def _way(scan: ScanFindings) -> str:
    main = scan.directions[0]
    way = f"from {quoted(main['source'])} to {quoted(main['target'])}"
    return f"mostly {way}" if len(scan.directions) > 1 else way


def _in_short(evidence: Mapping[str, Any]) -> str:
    details = evidence["details"]
    match evidence["kind"]:
        case "reporters" if details["accused"]:
            rings = details.get("rings", [])
            members = {account for ring in rings for account in ring["accounts"]}
            names = some_of([str(each) for each in details["accused"] if each not in members], _MOST_NAMES)
            alone = [f"The labels of {names} disagree with the others' by more than chance."] if names else []
            return " ".join([*map(_ring, rings), *alone])
        case "time":
            until = "onward" if details["end"] is None else f"to {details['end']}"
            return f"The labels changed from {details['onset']} {until}{_place(details)}."
        case "trusted":
            return f"Some labels differ from the trusted ones{_place(details)}."
        case "backdoor":
            return f"The rows where {details['marks'][0]['rule']} bear the mark of one."
    return evidence["summary"]


def _ring(ring: Mapping[str, Any]) -> str:
    names = some_of([str(account) for account in ring["accounts"]], _MOST_NAMES)
    since = "" if ring["first_seen"] is None else f", first seen at {ring['first_seen']},"
    return (
        f"A ring of {counted(len(ring['accounts']), 'account')} ({names}){since} flips labels{_place(ring)}."
    )


def _place(found: Mapping[str, Any]) -> str:
    return "" if (place := where(found)) is None else f", {place}"
