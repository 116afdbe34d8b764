"""What do I do next? One step that can be pasted, and what else would help."""

import shlex
from collections.abc import Iterator
from functools import partial

from timberguard.evaluation.defense_list import NO_DEFENSE, ORACLE
from timberguard.report.document import Answer
from timberguard.report.formatting import changes, counted, formatted, of_class, some_of
from timberguard.report.verdict.harm import stealthy_harms
from timberguard.results.audit import AuditResult
from timberguard.results.parts import DefenseScores, DefenseSummary

_answer = partial(Answer, "What do I do next?", tone="action")


def next_step(result: AuditResult) -> Answer:
    is_suspect = result.scan is not None and result.scan.outcome != "no evidence"
    gains, defense = [], None
    if defenses := result.defenses:
        defense = _helpful(defenses, defenses.recommended)
        gains = [
            _gain(result, defenses, line) for line in (_helpful(defenses, defenses.review), defense) if line
        ]
    further = list(_further_advice(result, has_defense=defense is not None))
    if defenses and defense and not is_suspect:
        headline, note = f"Train with {defense.defense}.", "The code goes where you fit your model."
        return _answer(headline, points=gains[::-1] + further, code=defense_code(defenses), note=note)

    if result.arguments:
        code = shlex.join(["timberguard", "review", *result.arguments["data"], *result.arguments["trusted"]])
        note = "This writes a sheet of rows to check. Fill it in, and run it again."
    else:
        code = _review_code(result)
        note = "The names in the code stand for what you passed to audit()."
    labels = "the suspect labels before you train again" if is_suspect else "some labels"
    return _answer(f"Re-check {labels}.", points=gains + further, code=code, note=note)


def defense_code(defenses: DefenseSummary) -> str:
    code = defenses.code or ""
    return code if "defended.fit(" in code else f"{code}\ndefended.fit(X, y)"


def undefended_score(defenses: DefenseSummary) -> str:
    return next(formatted(line.worst) for line in defenses.table if line.defense == NO_DEFENSE)


def _helpful(defenses: DefenseSummary, chosen: str | None) -> DefenseScores | None:
    """What the validation rows chose, if the test rows bear that out."""
    line = defenses.named(chosen)
    return line if line and line.benefit > 0 else None


def _gain(result: AuditResult, defenses: DefenseSummary, line: DefenseScores) -> tuple[str, str]:
    title = of_class(result.measure.title, defenses.positive)
    sentence = f"Under attack, the {title} is {formatted(line.worst)} at worst"
    # Where the comparison had a set-up of its own, its section gives the undefended score with the reason.
    if result.judged and undefended_score(defenses) == formatted(result.judged.score(result.metric)):
        sentence += f", in place of {undefended_score(defenses)}"
    if (cost := round(line.clean_cost, 3)) > 0:
        sentence += f". Without an attack it costs {formatted(cost)}"
    return line.defense, f"{sentence}."


def _further_advice(result: AuditResult, has_defense: bool) -> Iterator[tuple[str, str]]:
    if not has_defense:
        lines = result.defenses.table if result.defenses else []
        names = [line.defense for line in lines if line.defense not in (NO_DEFENSE, ORACLE)]
        tried = [name for name in names if not name.startswith("Re-check")]
        if not (lines and all(line.is_finished for line in lines)):
            yield "Defenses", "The comparison did not finish."
        elif tried:
            yield "Defenses", f"None of those tried helps clearly ({some_of(tried, 3, '; ')})."

    if stealthy_harms(result):
        option = "--trusted" if result.arguments else "trusted="
        advice = f"No defense was tried against these. Scan new data against checked rows, with {option}."
        yield "Slices and backdoors", advice

    if (floor := result.floor) and floor.beats_a_constant:
        threat = changes(result, floor.budget)
        if floor.compromised is not None:
            threat = counted(floor.compromised, "dishonest reporter")
        is_directed = result.source is not None or result.target is not None
        if is_directed or result.threat.reachable_rows < result.plan.train_rows:
            threat += " of the kind simulated"
        kept = f"a test accuracy of {formatted(floor.accuracy)}"
        yield "For a guarantee", f"A {result.certified} provably keeps {kept} against any {threat}."


def _review_code(result: AuditResult) -> str:
    arguments = ["X", "y"]
    for kind, name in {"reporters": "reporters", "time": "times", "trusted": "trusted"}.items():
        if result.scan and kind in result.scan.evidence and name not in result.scan.roles:
            arguments.append(f"{name}={name}")
    return (
        f"from timberguard import Review\nreview = Review({', '.join(arguments)})\n"
        "rows = review.ask(10)  # check these, then review.tell(rows, true_labels) and ask again"
    )
