"""What do I do next? One step that can be pasted, and what else would help."""

import shlex
from functools import partial

from timberguard.evaluation.contenders import NO_DEFENSE
from timberguard.report.formatting import counted, formatted
from timberguard.report.result import AuditResult, Line, of_class
from timberguard.studies.study import Answer

_answer = partial(Answer, "What do I do next?", tone="action")


def next_step(result: AuditResult) -> Answer:
    defenses, scan = result["defenses"], result["scan"]
    lines = {line["defense"]: line for line in defenses["table"]} if defenses else {}
    # The validation rows chose these. One that the test rows do not bear out is no advice to give.
    defense, review = (
        line if (line := lines.get(defenses and defenses[key])) and (line["benefit"] or 0) > 0 else None
        for key in ("recommended", "review")
    )
    points = [_gain(result, line, lines[NO_DEFENSE]) for line in (review, defense) if line]
    is_suspect = scan is not None and scan["outcome"] != "no evidence"
    if defense and not is_suspect:
        note = "The code goes where you fit your model. No defense was tried against slices or backdoors."
        headline = f"Train with {defense['defense']}."
        return _answer(headline, points=points[::-1] + _floor(result), code=defense_code(result), note=note)
    if not defense:
        is_open = not defenses or any(line["worst"] is None for line in lines.values())
        found = "The comparison did not finish." if is_open else "None that could be shipped helps clearly."
        points.append(("Defenses", found))
    headline = (
        "Re-check the suspect labels before you train again."
        if is_suspect
        else "Re-check a sample of the labels."
    )
    if result["arguments"]:
        code, note = (
            _review_command(result),
            "The command writes a sheet of rows to check. Fill it in, and run it again.",
        )
    else:
        code, note = _review_code(result), "The names in the code stand for what you passed to audit()."
    return _answer(headline, points=points + _floor(result), code=code, note=note)


def defense_code(result: AuditResult) -> str:
    code = result["defenses"]["code"]
    return code if "defended.fit(" in code else f"{code}\ndefended.fit(X, y)"


def defense_title(result: AuditResult) -> str:
    return of_class(result["measure"]["title"], result["defenses"]["positive"])


def _gain(result: AuditResult, line: Line, undefended: Line) -> tuple[str, str]:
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
        f"A {result['certified']} in place of your model provably keeps a test accuracy of "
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
