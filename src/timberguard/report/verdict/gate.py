"""Did the gate pass?"""

from functools import partial

from timberguard.evaluation.cells import CLEAN
from timberguard.report.document import Answer
from timberguard.report.formatting import capital, formatted, some_of
from timberguard.report.verdict.harm import already_failing, stealthy_harms
from timberguard.results.audit import AuditResult, Line, of_class

_answer = partial(Answer, "Did the gate pass?")


def gate_answer(result: AuditResult) -> Answer:
    gate = result["gate"]
    if gate is None:
        example = "--fail-under f1=0.85" if result["arguments"] else 'fail_under="f1=0.85"'
        return _answer(
            "No gate was set.", "open", note=f"To pass or fail a retrain, set one, such as {example}."
        )
    checks = sorted(gate["checks"], key=lambda check: not check["missed"])
    points = [_finding(result, check) for check in checks if check["lowest"]]
    if gate["untried"]:
        points.append(("Not measured", some_of(gate["untried"], 2, "; ").rstrip(".") + "."))
    if gate["outcome"] == "unfinished":
        headline = "Gate not passed: it is unfinished, because not all that it covers could be measured."
        return _answer(headline, "warning", points)
    if gate["outcome"] == "missed":
        causes = ["the labels show signs of poisoning"] * bool(gate["poisoned"])
        causes += ["a score crossed its threshold"] * any(check["missed"] for check in checks)
        return _answer(f"Gate missed: {', and '.join(causes)}.", "bad", points)
    if result.failing_classes:
        points.append(("Not judged", f"{capital(already_failing(result))}."))
    if not checks:
        note = "No threshold was set on the simulated attacks."
        return _answer(
            "Gate passed: the labels do not differ from the trusted ones.", "good", points, note=note
        )
    judges_slices = any(check["metric"] == "slice_recall" for check in checks)
    kinds = [harm.kind.lower() for harm in stealthy_harms(result)]
    beyond = " or ".join(f"the {kind}" for kind in kinds if not (judges_slices and kind == "slice"))
    note = f"The gate does not judge {beyond} above. " * bool(beyond) + "A stronger attack may exist."
    headline = f"Gate passed: no attack found with up to {result.changes(result.budget)} crosses a threshold."
    return _answer(headline, "good", points, note=note)


def score_format(gate: Line) -> str:
    """Enough decimals that rounding hides no miss."""
    pairs = [
        (score, check["threshold"])
        for check in gate["checks"]
        if check["missed"]
        for score in (check["lowest"]["score"], check["lowest"]["clean"])
        if score not in (None, check["threshold"])
    ]
    enough = (count for count in range(3, 17) if all(round(a, count) != round(b, count) for a, b in pairs))
    return f"z.{next(enough, 17)}f"


def check_outcome(check: Line) -> str:
    if check["lowest"] is None:
        return "not measured"
    return "missed" if check["missed"] else "too close to call" if check.get("within_error") else "held"


def check_title(check: Line) -> str:
    return of_class(check["title"], check["lowest"]["class"] if check["lowest"] else check["named_class"])


def _finding(result: AuditResult, check: Line) -> tuple[str, str]:
    lowest, digits = check["lowest"], score_format(result["gate"])
    sign = 1 if check["higher_is_better"] else -1
    needs = f"{'at least' if sign > 0 else 'at most'} {check['threshold']:g}"
    if lowest["clean"] is not None and sign * lowest["clean"] < sign * check["threshold"]:
        found = f"{formatted(lowest['clean'], digits)} even with no attack"
    else:
        cause = "no attack" if lowest["attack"] == CLEAN.attack else result.changes(lowest["flips"])
        found = f"{formatted(lowest['score'], digits)} with {cause}"
    sentence = f"The {check_title(check)} is {found}. It must be {needs}."
    if check.get("within_error"):
        sentence += f" The margin is within the test rows' standard error of {formatted(lowest['se'])}."
    return capital(check_outcome(check)), sentence
