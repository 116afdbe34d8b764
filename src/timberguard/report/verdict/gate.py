"""Did the gate pass?"""

from functools import partial

from timberguard.evaluation.cells import CLEAN
from timberguard.report.document import Answer
from timberguard.report.formatting import capital, changes, formatted, of_class, some_of
from timberguard.report.verdict.harm import already_failing, stealthy_harms
from timberguard.results.audit import SLICE_RECALL, AuditResult
from timberguard.results.parts import GateCheck, LowestScore

_answer = partial(Answer, "Did the gate pass?")


def gate_answer(result: AuditResult) -> Answer:
    gate = result.gate
    if gate is None:
        example = "--fail-under f1=0.85" if result.arguments else 'fail_under="f1=0.85"'
        note = f"To pass or fail a retrain, set one, such as {example}."
        return _answer("No gate was set.", "open", note=note)
    checks = sorted(gate.checks, key=lambda check: not check.missed)
    points = [_finding(result, check, check.lowest) for check in checks if check.lowest]
    if gate.untried:
        points.append(("Not measured", some_of(gate.untried, 2, "; ").rstrip(".") + "."))
    if gate.outcome == "unfinished":
        headline = "Gate not passed: it is unfinished, because not all that it covers could be measured."
        return _answer(headline, "warning", points)
    if gate.outcome == "missed":
        causes = ["the labels show signs of poisoning"] if gate.poisoned else []
        if any(check.missed for check in checks):
            causes.append("a score crossed its threshold")
        return _answer(f"Gate missed: {', and '.join(causes)}.", "bad", points)

    if result.failing_classes:
        points.append(("Not judged", f"{capital(already_failing(result))}."))
    if not checks:
        headline = "Gate passed: the labels do not differ from the trusted ones."
        return _answer(headline, "good", points, note="No threshold was set on the simulated attacks.")
    judges_slices = any(check.metric == SLICE_RECALL for check in checks)
    unjudged = [
        harm.kind.lower() for harm in stealthy_harms(result) if harm.kind != "Slice" or not judges_slices
    ]
    note = "A stronger attack may exist."
    if unjudged:
        note = f"The gate does not judge the {' or the '.join(unjudged)} above. {note}"
    headline = (
        f"Gate passed: no attack found with up to {changes(result, result.budget)} crosses a threshold."
    )
    return _answer(headline, "good", points, note=note)


def score_format(checks: list[GateCheck]) -> str:
    """Enough decimals that rounding hides no miss."""
    pairs = []
    for check in checks:
        if check.missed and check.lowest:
            pairs += [(check.lowest.score, check.threshold), (check.lowest.clean, check.threshold)]
    for decimals in range(3, 17):
        if all(score == limit or round(score, decimals) != round(limit, decimals) for score, limit in pairs):
            return f"z.{decimals}f"
    return "z.17f"


def check_outcome(check: GateCheck) -> str:
    if check.lowest is None:
        return "not measured"
    return "missed" if check.missed else "too close to call" if check.within_error else "held"


def check_title(check: GateCheck) -> str:
    return of_class(check.title, check.lowest.label if check.lowest else check.named_class)


def _finding(result: AuditResult, check: GateCheck, lowest: LowestScore) -> tuple[str, str]:
    digits = score_format(result.checks)
    sign = 1 if check.higher_is_better else -1
    needs = f"{'at least' if sign > 0 else 'at most'} {check.threshold:g}"
    if sign * lowest.clean < sign * check.threshold:
        found = f"{formatted(lowest.clean, digits)} even with no attack"
    else:
        cause = "no attack" if lowest.attack == CLEAN.attack else changes(result, lowest.flips)
        found = f"{formatted(lowest.score, digits)} with {cause}"
    sentence = f"The {check_title(check)} is {found}. It must be {needs}."
    if check.within_error:
        sentence += f" The margin is within the test rows' standard error of {formatted(lowest.se)}."
    return capital(check_outcome(check)), sentence
