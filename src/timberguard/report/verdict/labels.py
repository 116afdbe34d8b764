"""Are my labels poisoned now?"""

from functools import partial

from timberguard.report.document import Answer
from timberguard.report.formatting import counted, quoted, some_of
from timberguard.results.audit import AuditResult, Line

EVIDENCE = {
    "labels": "Labels",
    "reporters": "Reporters",
    "time": "Time",
    "trusted": "Trusted rows",
    "backdoor": "Backdoor",
    "answers": "Review",
}
_answer = partial(Answer, "Are my labels poisoned now?")


def labels_answer(result: AuditResult) -> Answer:
    scan = result["scan"]
    if scan is None:
        return _answer("Unknown: the scan did not finish.", "warning")
    if scan["outcome"] == "no evidence":
        note = "That is no proof: well-aimed flips look like honest labels until some are re-checked."
        # What the trusted rows could not have shown belongs beside the answer.
        points = [
            (EVIDENCE[kind], each["summary"]) for kind, each in scan["evidence"].items() if kind == "trusted"
        ]
        return _answer("The scan found no evidence of it.", "open", points, note=note)
    found = [each for each in scan["evidence"].values() if each["found"]]
    # What shows poison comes before what is only disputed.
    found.sort(key=lambda each: each["outcome"] != "poisoned")
    telling = [each for each in found if each["kind"] != "labels"] or found
    points = [(EVIDENCE.get(each["kind"], each["kind"]), _in_short(each)) for each in telling]
    if scan["outcome"] == "disputed":
        return _answer("Possibly: some labels could be an attack, or the truth.", "warning", points)
    if not scan["directions"] or scan["estimated_flips"] < 2:
        return _answer("Yes: some labels look flipped.", "bad", points)
    main, mostly = scan["directions"][0], "mostly " * (len(scan["directions"]) > 1)
    way = f"{mostly}from {quoted(main['source'])} to {quoted(main['target'])}"
    return _answer(
        f"Yes: about {counted(scan['estimated_flips'], 'label')} look flipped, {way}.", "bad", points
    )


def _in_short(evidence: Line) -> str:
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
