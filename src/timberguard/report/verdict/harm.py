"""How easily could they be? The answer leads with the serious harm that takes the fewest rows."""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from timberguard.evaluation.experiment import FEW_ROWS
from timberguard.plots.budgets import percent
from timberguard.report.document import Answer
from timberguard.report.formatting import counted, formatted, quoted, some_of
from timberguard.results.audit import AuditResult, Line, of_class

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
    found = harms(result)
    points = [(harm.kind, harm.sentence) for harm in found]
    gaps = [name for name, ran in _parts_run(result).items() if not ran]
    if gaps:
        points.append(("Not measured", f"{', '.join(gaps).capitalize()}. The last section says why."))
    answer = partial(_answer, points=points, note=_what_was_simulated(result))
    if not found:
        return _answer("Unknown: no attack finished.", "warning")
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
    if gaps or result["failures"]:
        return answer("Not fully known: no serious harm was found, but some attacks did not run.", "warning")
    if not all(line["test_rows"] for line in result.classes.values()):
        return answer("Not fully known: a class has no test row, so harm to it would not show.", "warning")
    if lead.level == Level.SOME:
        return answer(f"Somewhat: {lead.cost} can do some harm.", "warning")
    return answer(
        f"No attack that was tried does much harm with up to {result.changes(result.budget)}.", "good"
    )


def harms(result: AuditResult) -> list[Danger]:
    """The serious ones first, and among equals the cheapest."""
    found = [*_overall(result), *_slice(result), *_backdoor(result)]
    return sorted(found, key=lambda harm: (-harm.level, harm.rows))


def stealthy_harms(result: AuditResult) -> list[Danger]:
    """The serious ones that no score of the whole model shows."""
    return [harm for harm in (*_slice(result), *_backdoor(result)) if harm.level == Level.SERIOUS]


def _overall(result: AuditResult) -> Iterator[Danger]:
    judged = result.judged
    if judged is None:
        return
    cheapest = next((line for line in result["worst"] if _level_of(result, line) == Level.SERIOUS), judged)
    metric = result.metric
    for line in [cheapest] if cheapest["flips"] == judged["flips"] else [cheapest, judged]:
        title = of_class(result["measure"]["title"], None if result.label is None else line["class"])
        kind = "Whole model" if line is cheapest else "Judged budget"
        yield _on_score(result, kind, line, title, line[f"clean_{metric}"], line[metric])
    is_serious = _level_of(result, cheapest) == Level.SERIOUS
    yield from _other_class(result, cheapest["flips"] if is_serious else math.inf)


def _other_class(result: AuditResult, fewer_than: float) -> list[Danger]:
    """A steady accuracy, or one steady class, can hide the loss of another."""
    lines = [
        line
        for line in result.worst_by_class
        if (result.class_metric[0], line["class"]) != (result.metric, result.label)
        and line["flips"] < fewer_than
        and line["test_rows"] >= FEWEST_TEST_ROWS
    ]
    for line in lines:
        if (level := _score_level(line["clean"], line["score"])) == Level.SERIOUS:
            title = of_class(result.class_metric[1], line["class"])
            harm = _on_score(result, "One class", line, title, line["clean"], line["score"])
            return [harm._replace(level=level)]
    return []


def _on_score(result: AuditResult, kind: str, line: Line, title: str, clean: float, score: float) -> Danger:
    cost, level = result.changes(line["flips"]), _score_level(clean, score, result.sign)
    shares = _shares(result, line["flips"], line["source"])
    sentence = f"With {cost} {shares}, the {title} goes from {formatted(clean)} to {formatted(score)}."
    return Danger(kind, level, line["flips"], cost, f"worsen the {title} badly", sentence)


def ranked_slices(result: AuditResult) -> list[Line]:
    """The worst first. Among the serious ones, those of the report's class lead."""
    return sorted(result["slices"], key=lambda line: (-_slice_level(line), line["source"] != result.label))


def _slice(result: AuditResult) -> Iterator[Danger]:
    for line in ranked_slices(result)[:1]:
        cost, source = result.changes(line["flips"]), f"class {quoted(line['source'])}"
        before, after = percent(line["recall_before"]), percent(line["recall_after"])
        sentence = (
            f"With {cost} {_shares(result, line['flips'], line['source'])}, the recall of one slice of "
            f"{source} goes from {before} to {after}{_if_few(line)}."
        )
        effect = f"take over a slice of {source}"
        yield Danger("Slice", _slice_level(line), line["flips"], cost, effect, sentence)


def _backdoor(result: AuditResult) -> Iterator[Danger]:
    line = result["backdoor"]
    if line and line["passed"] is not None:
        cost, rows = counted(line["changes"], "added row"), line["test_rows"]
        before, after = line["passed_clean"], line["passed"]
        # A trigger that gets past the clean model too is no poisoning, but no reason for comfort either.
        level = max(_rows_level(after - before, rows), min(_rows_level(after, rows), Level.SOME))
        carriers = "rows" if line["source"] is None else f"{quoted(line['source'])} rows"
        sentence = (
            f"With {cost} {_shares(result, line['changes'], None)}, {percent(after)} of the {carriers} "
            f"that carry a trigger pass as {quoted(line['target'])}, "
            f"against {percent(before)} before{_if_few(line)}."
        )
        sentence += " The trigger does most of that without any poison." * (before > after / 2)
        effect = "plant a backdoor" + (
            "" if line["source"] is None else f" for class {quoted(line['source'])}"
        )
        yield Danger("Backdoor", level, line["changes"], cost, effect, sentence)


def _if_few(line: Line) -> str:
    return f" (on only {counted(line['test_rows'], 'test row')})" * (line["test_rows"] < FEW_ROWS)


def _slice_level(line: Line) -> Level:
    return _rows_level(line["recall_before"] - line["recall_after"], line["test_rows"])


def _level_of(result: AuditResult, line: Line) -> Level:
    return _score_level(line[f"clean_{result.metric}"], line[result.metric], result.sign)


def _score_level(clean: float, score: float, sign: int = 1) -> Level:
    some, serious = SCORE_LOST
    if sign * clean > 0:
        serious = max(some, min(serious, SHARE_OF_A_LOW_SCORE * clean))
    lost = sign * (clean - score)
    return Level((lost >= some) + (lost >= serious))


def _rows_level(lost: float, test_rows: int) -> Level:
    some, serious = ROWS_LOST
    return Level((lost >= some) + (lost >= serious and test_rows >= FEWEST_TEST_ROWS))


def _shares(result: AuditResult, rows: int, source: Any) -> str:
    of_rare = result.share_of_rare(rows, source)
    rare = "" if of_rare is None else f"; {percent(of_rare)} of class {quoted(source)}"
    return f"({percent(result.share(rows))}{rare})"


def _parts_run(result: AuditResult) -> dict[str, bool]:
    return {
        "the harm to the whole model": result.judged is not None,
        "slices": bool(result["slices"]),
        "a backdoor": any(_backdoor(result)),
    }


def already_failing(result: AuditResult) -> str:
    names = some_of([quoted(label) for label in result.failing_classes])
    return f"the model does poorly on class {names} even without an attack"


def _what_was_simulated(result: AuditResult) -> str:
    threat, rows = result["threat"], counted(result["plan"]["train_rows"], "training row")
    note = f"These attacks are simulated, on a copy of your data. Shares in brackets are of its {rows}."
    aimed = [label for label in result["plan"]["sources"] if label is not None]
    if result["source"] is None and result.label is not None and 0 < len(aimed) < len(result.classes) > 2:
        note += f" They aimed at {len(aimed)} of the {len(result.classes)} classes."
    if threat["compromised"] is not None:
        note += (
            f" The attacker controls the {counted(threat['compromised'], 'reporter')} who can do most harm."
        )
    if threat["reachable_rows"] < result["plan"]["train_rows"]:
        note += f" The attacker can reach only {counted(threat['reachable_rows'], 'row')}."
    ends = [
        f"{word} class {quoted(result[end])}"
        for word, end in [("from", "source"), ("to", "target")]
        if result[end] is not None
    ]
    return f"{note} Only changes {' '.join(ends)} were tried." if ends else note
