"""What do I do next? One step that can be pasted, and what else would help."""

import shlex
from functools import partial

from timberguard.evaluation.defense_list import NO_DEFENSE, ORACLE
from timberguard.report.document import Answer
from timberguard.report.formatting import counted, formatted, some_of
from timberguard.report.verdict.harm import stealthy_harms
from timberguard.results.audit import AuditResult, Line, of_class

_answer = partial(Answer, "What do I do next?", tone="action")


def next_step(result: AuditResult) -> Answer:
    defense, review = _helpful(result, "recommended"), _helpful(result, "review")
    is_suspect = result["scan"] is not None and result["scan"]["outcome"] != "no evidence"
    gains = [_gain(result, line) for line in (review, defense) if line]
    further = [*([] if defense else _no_defense(result)), *_stealth(result), *_floor(result)]
    if defense and not is_suspect:
        headline, note = f"Train with {defense['defense']}.", "The code goes where you fit your model."
        return _answer(headline, points=gains[::-1] + further, code=defense_code(result), note=note)
    headline = (
        "Re-check the suspect labels before you train again." if is_suspect else "Re-check some labels."
    )
    if result["arguments"]:
        code, note = (
            _review_command(result),
            "This writes a sheet of rows to check. Fill it in, and run it again.",
        )
    else:
        code, note = _review_code(result), "The names in the code stand for what you passed to audit()."
    return _answer(headline, points=gains + further, code=code, note=note)


def defense_code(result: AuditResult) -> str:
    code = result["defenses"]["code"]
    return code if "defended.fit(" in code else f"{code}\ndefended.fit(X, y)"


def defense_title(result: AuditResult) -> str:
    return of_class(result["measure"]["title"], result["defenses"]["positive"])


def _contenders(result: AuditResult) -> dict[str, Line]:
    return {line["defense"]: line for line in result["defenses"]["table"]} if result["defenses"] else {}


def _helpful(result: AuditResult, role: str) -> Line | None:
    """What the validation rows chose for this role, if the test rows bear that out."""
    line = _contenders(result).get(result["defenses"] and result["defenses"][role])
    return line if line and (line["benefit"] or 0) > 0 else None


def _no_defense(result: AuditResult) -> list[tuple[str, str]]:
    lines = _contenders(result)
    if not lines or any(line["worst"] is None for line in lines.values()):
        return [("Defenses", "The comparison did not finish.")]
    tried = [name for name in lines if name not in (NO_DEFENSE, ORACLE) and not name.startswith("Re-check")]
    return [("Defenses", f"None of those tried helps clearly ({some_of(tried, 3, '; ')}).")] * bool(tried)


def _stealth(result: AuditResult) -> list[tuple[str, str]]:
    option = "--trusted" if result["arguments"] else "trusted="
    advice = f"No defense was tried against these. Scan new data against checked rows, with {option}."
    return [("Slices and backdoors", advice)] * bool(stealthy_harms(result))


def _gain(result: AuditResult, line: Line) -> tuple[str, str]:
    undefended = _contenders(result)[NO_DEFENSE]
    sentence = f"Under attack, the {defense_title(result)} is {formatted(line['worst'])} at worst"
    # Where the comparison had a set-up of its own, its section gives the undefended score with the reason.
    if result.judged and formatted(undefended["worst"]) == formatted(result.judged[result.metric]):
        sentence += f", in place of {formatted(undefended['worst'])}"
    cost = round(line["clean_cost"], 3)
    return line["defense"], sentence + (
        f". Without an attack it costs {formatted(cost)}." if cost > 0 else "."
    )


def _floor(result: AuditResult) -> list[tuple[str, str]]:
    line = result.floor
    if line is None or round(line["accuracy"], 3) <= round(line["constant_accuracy"], 3):
        return []
    threat = (
        counted(line["compromised"], "dishonest reporter")
        if "compromised" in line
        else result.changes(line["budget"])
    )
    sentence = (
        f"A {result['certified']} provably keeps a test accuracy of "
        f"{formatted(line['accuracy'])} against any {threat}"
    )
    is_limited = result["source"] is not None or result["target"] is not None
    is_limited |= result["threat"]["reachable_rows"] < result["plan"]["train_rows"]
    return [("For a guarantee", sentence + " of the kind simulated" * is_limited + ".")]


def _review_command(result: AuditResult) -> str:
    arguments = result["arguments"]
    return shlex.join(["timberguard", "review", *arguments["data"], *arguments["trusted"]])


def _review_code(result: AuditResult) -> str:
    scan = result["scan"] or {"evidence": {}, "roles": {}}
    names = {"reporters": "reporters", "time": "times", "trusted": "trusted"}
    given = [name for kind, name in names.items() if kind in scan["evidence"] and name not in scan["roles"]]
    arguments = ", ".join(["X", "y", *(f"{name}={name}" for name in given)])
    return (
        f"from timberguard import Review\nreview = Review({arguments})\n"
        "rows = review.ask(10)  # check these, then review.tell(rows, true_labels) and ask again"
    )
