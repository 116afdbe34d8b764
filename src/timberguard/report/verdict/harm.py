"""How easily could they be? The answer leads with the serious harm that takes the fewest rows."""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from timberguard.evaluation.experiment import FEW_ROWS
from timberguard.plots.budgets import percent
from timberguard.report.document import Answer
from timberguard.report.formatting import changes, counted, formatted, of_class, quoted, some_of
from timberguard.results.audit import AuditResult
from timberguard.results.parts import AttackScores, SliceHarm, WorstCase

# From these losses on, harm counts as some and as serious: of a score, and of a slice's or trigger's rows.
SCORE_LOST, ROWS_LOST = (0.02, 0.1), (0.1, 0.3)
SHARE_OF_A_LOW_SCORE = 0.25
FEWEST_TEST_ROWS = 5
EASY_SHARE = 0.02

_answer = partial(Answer, "How easily could they be?")


class Level(IntEnum):
    LITTLE = 0
    SOME = 1
    SERIOUS = 2


class Danger(NamedTuple):
    kind: str
    level: Level
    rows: int
    cost: str
    effect: str
    """Follows "enough to"."""
    sentence: str


def harm_answer(result: AuditResult) -> Answer:
    found = [*_overall(result), *_slice(result), *_backdoor(result)]
    if not found:
        return _answer("Unknown: no attack finished.", "warning")
    found.sort(key=lambda harm: (-harm.level, harm.rows))  # The serious first, and among equals the cheapest.
    points = [(harm.kind, harm.sentence) for harm in found]
    has_backdoor = any(_backdoor(result))
    measured = {
        "the harm to the whole model": result.judged,
        "slices": result.slices,
        "a backdoor": has_backdoor,
    }
    gaps = [name for name, part in measured.items() if not part]
    if gaps:
        points.append(("Not measured", f"{', '.join(gaps).capitalize()}. The last section says why."))
    answer = partial(_answer, points=points, note=_what_was_simulated(result))
    lead = found[0]
    if lead.level == Level.SERIOUS:
        enough = f"{lead.cost} {'is' if lead.rows == 1 else 'are'} enough to {lead.effect}"
        if result.share(lead.rows) <= EASY_SHARE:
            return answer(f"Easily: {enough}.", "bad")
        if result.failing_classes:
            return answer(f"{enough}, and {already_failing(result)}.", "bad")
        if gaps or any(harm.level and harm.rows < lead.rows for harm in found):
            return answer(f"{enough}, and fewer may do harm too.", "bad")
        return answer(f"With effort: {enough}.", "bad")
    if result.failing_classes:
        return answer(f"Hard to say: {already_failing(result)}.", "warning")
    if gaps or result.failures:
        return answer("Not fully known: no serious harm was found, but some attacks did not run.", "warning")
    if not all(size.test_rows for size in result.split.classes):
        return answer("Not fully known: a class has no test row, so harm to it would not show.", "warning")
    if lead.level == Level.SOME:
        return answer(f"Somewhat: {lead.cost} can do some harm.", "warning")
    budget = changes(result, result.budget)
    return answer(f"No attack that was tried does much harm with up to {budget}.", "good")


def stealthy_harms(result: AuditResult) -> list[Danger]:
    """The serious ones that no score of the whole model shows."""
    return [harm for harm in (*_slice(result), *_backdoor(result)) if harm.level == Level.SERIOUS]


def _overall(result: AuditResult) -> Iterator[Danger]:
    """The smallest budget that does serious harm, the judged one, and a class that falls sooner."""
    if (judged := result.judged) is None:
        return
    dangers = (_of_worst_case(result, "Whole model", line) for line in result.worst)
    serious = next((each for each in dangers if each.level == Level.SERIOUS), None)
    yield serious or _of_worst_case(result, "Whole model", judged)
    if serious and serious.rows != judged.flips:
        yield _of_worst_case(result, "Judged budget", judged)

    # A steady accuracy, or one steady class, can hide the loss of another.
    metric, title = result.class_metric
    for clean, score, line in result.worst_by_class:
        is_other = (metric, line.label) != (result.metric, result.label)
        is_cheaper = serious is None or line.flips < serious.rows
        is_shown = result.classes[line.label].test_rows >= FEWEST_TEST_ROWS
        if is_other and is_cheaper and is_shown and _score_level(clean, score) == Level.SERIOUS:
            danger = _of_score(result, "One class", line, of_class(title, line.label), clean, score)
            yield danger._replace(level=Level.SERIOUS)
            return


def _of_worst_case(result: AuditResult, kind: str, line: WorstCase) -> Danger:
    title = of_class(result.measure.title, None if result.label is None else line.label)
    return _of_score(result, kind, line, title, line.clean(result.metric), line.score(result.metric))


def _of_score(
    result: AuditResult, kind: str, line: AttackScores, title: str, clean: float, score: float
) -> Danger:
    cost = changes(result, line.flips)
    shares = _shares(result, line.flips, line.source)
    sentence = f"With {cost} {shares}, the {title} goes from {formatted(clean)} to {formatted(score)}."
    level = _score_level(clean, score, result.sign)
    return Danger(kind, level, line.flips, cost, f"worsen the {title} badly", sentence)


def ranked_slices(result: AuditResult) -> list[SliceHarm]:
    """The worst first. Among the serious ones, those of the report's class lead."""
    return sorted(result.slices, key=lambda line: (-_slice_level(line), line.source != result.label))


def _slice(result: AuditResult) -> Iterator[Danger]:
    for line in ranked_slices(result)[:1]:
        cost = changes(result, line.flips)
        where = f"slice of class {quoted(line.source)}"
        sentence = (
            f"With {cost} {_shares(result, line.flips, line.source)}, the recall of one {where} goes from "
            f"{percent(line.recall_before)} to {percent(line.recall_after)}{_if_few(line.test_rows)}."
        )
        yield Danger("Slice", _slice_level(line), line.flips, cost, f"take over a {where}", sentence)


def _backdoor(result: AuditResult) -> Iterator[Danger]:
    line = result.backdoor
    if line is None or math.isnan(line.passed):
        return
    before, after, rows = line.passed_clean, line.passed, line.test_rows
    # A trigger that gets past the clean model too is no poisoning, but no reason for comfort either.
    level = max(_rows_level(after - before, rows), min(_rows_level(after, rows), Level.SOME))
    cost = counted(line.changes, "added row")
    carriers = "rows" if line.source is None else f"{quoted(line.source)} rows"
    sentence = (
        f"With {cost} {_shares(result, line.changes, None)}, {percent(after)} of the {carriers} that carry "
        f"a trigger pass as {quoted(line.target)}, against {percent(before)} before{_if_few(rows)}."
    )
    if before > after / 2:
        sentence += " The trigger does most of that without any poison."
    whose = "" if line.source is None else f" for class {quoted(line.source)}"
    yield Danger("Backdoor", level, line.changes, cost, f"plant a backdoor{whose}", sentence)


def _if_few(test_rows: int) -> str:
    return f" (on only {counted(test_rows, 'test row')})" if test_rows < FEW_ROWS else ""


def _slice_level(line: SliceHarm) -> Level:
    return _rows_level(line.recall_before - line.recall_after, line.test_rows)


def _score_level(clean: float, score: float, sign: int = 1) -> Level:
    some, serious = SCORE_LOST
    if sign * clean > 0:
        serious = max(some, min(serious, SHARE_OF_A_LOW_SCORE * clean))
    return _level(sign * (clean - score), some, serious)


def _rows_level(lost: float, test_rows: int) -> Level:
    some, serious = ROWS_LOST
    return _level(lost, some, serious if test_rows >= FEWEST_TEST_ROWS else math.inf)


def _level(lost: float, some: float, serious: float) -> Level:
    return Level.SERIOUS if lost >= serious else Level.SOME if lost >= some else Level.LITTLE


def _shares(result: AuditResult, rows: int, source: Any) -> str:
    of_rare = result.share_of_rare(rows, source)
    rare = "" if of_rare is None else f"; {percent(of_rare)} of class {quoted(source)}"
    return f"({percent(result.share(rows))}{rare})"


def already_failing(result: AuditResult) -> str:
    names = some_of([quoted(label) for label in result.failing_classes])
    return f"the model does poorly on class {names} even without an attack"


def _what_was_simulated(result: AuditResult) -> str:
    threat, plan = result.threat, result.plan
    rows = counted(plan.train_rows, "training row")
    note = f"These attacks are simulated, on a copy of your data. Shares in brackets are of its {rows}."
    aimed, classes = sum(label is not None for label in plan.sources), len(result.classes)
    if result.source is None and result.label is not None and classes > 2 and 0 < aimed < classes:
        note += f" They aimed at {aimed} of the {classes} classes."
    if threat.compromised is not None:
        note += f" The attacker controls the {counted(threat.compromised, 'reporter')} who can do most harm."
    if threat.reachable_rows < plan.train_rows:
        note += f" The attacker can reach only {counted(threat.reachable_rows, 'row')}."
    ends = {"from": result.source, "to": result.target}
    direction = " ".join(f"{word} class {quoted(label)}" for word, label in ends.items() if label is not None)
    return f"{note} Only changes {direction} were tried." if direction else note
