"""What attacks do to the whole model: always the verdict's metric, class and test rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from timberguard.evaluation.cells import CLEAN
from timberguard.plots.damage import OTHERS, WORST
from timberguard.report.document import Bars, Block, Chart, Text
from timberguard.report.formatting import capital, changes, changes_heading, counted, of_class, quoted
from timberguard.report.sections.flip_locations import location_blocks
from timberguard.report.sections.glossary import attack_terms
from timberguard.report.tables import Cells, as_text, cost_cells, table
from timberguard.results.audit import AuditResult
from timberguard.results.parts import AttackScores

_MOST_DIRECTIONS = 3
_MOST_CLASSES = 6
_ERROR, _SPREAD = "± from test rows", "± from seeds"


def damage_blocks(result: AuditResult) -> Iterator[Block]:
    rows = counted(sum(size.test_rows for size in result.split.classes), "test row")
    yield Text(
        "Each point is your own model, refitted after a simulated attack and scored by the "
        f"{of_class(result.measure.title, result.label)} on the same {rows}, which no attack saw."
    )
    yield from damage_charts(result)
    yield from _worst(result)
    yield from _classes(result)
    every = [line for line in result.reported_damage if line.attack != CLEAN.attack]
    yield table(f"Every attack that was measured ({len(every)})", _score_rows(result, every), folded=True)
    yield attack_terms(result)
    if result.flips and result.flips.flips:
        yield from location_blocks(result.flips)


def damage_charts(result: AuditResult) -> list[Chart]:
    """The worst case at each budget, then the attacks in each of the most harmful directions."""
    budgets = sorted({0, *(line.budget for line in result.worst)})
    panels = _panels(result, budgets[1:])
    threshold = result.threshold(result.label)
    scores = [point["score"] for points in panels.values() for point in points]
    if threshold is not None:
        scores.append(threshold)
    # A tiny loss must not fill the chart, and the written scores need room on the worse side.
    span = max(max(scores) - min(scores), 0.1)
    below, above = (0.15, 0.08) if result.measure.higher_is_better else (0.08, 0.15)
    options = {
        "budgets": budgets,
        "rows": result.plan.train_rows,
        "judged": result.budget,
        "attacks": result.plan.attacks,
        "x_label": f"{changes_heading(result)}, and their share of the training rows",
        "y_label": capital(of_class(result.measure.title, result.label)),
        "y_limits": (max(scores) - (1 + below) * span, max(scores) + above * span),
        "threshold": threshold,
        "higher_is_better": result.measure.higher_is_better,
    }
    return [
        Chart(title, "damage", pd.DataFrame(points).assign(panel=title), options)
        for title, points in panels.items()
    ]


def _panels(result: AuditResult, budgets: list[int]) -> dict[str, list[Cells]]:
    metric, named = result.metric, result.plan.attacks
    clean = _clean(result)
    lines = [line for line in result.reported_damage if line.budget]
    lines.sort(key=lambda line: result.sign * line.score(metric))

    def point(line: AttackScores, series: str, budget: int) -> Cells:
        return {"series": series, "budget": budget, "score": line.score(metric), "error": line.error(metric)}

    worst = [point(clean, WORST, 0)]
    for budget in budgets:
        if within := [line for line in lines if line.budget <= budget]:
            worst.append(point(within[0], WORST, budget))
    panels = {"The worst attack within each budget": worst}
    for source in dict.fromkeys(line.source for line in lines):
        # Of several runs of an attack, the worst stands. Only one that ran at every budget starts at 0.
        own = {(line.attack, line.budget): line for line in reversed(lines) if line.source == source}
        complete = [name for name in named if all((name, budget) in own for budget in budgets)]
        is_wanted = complete or (result.judged and result.judged.source == source)
        if is_wanted and len(panels) <= _MOST_DIRECTIONS:
            verb = "Added copies of" if result.threat.action == "add" else "Flips from"
            points = [point(clean, name, 0) for name in complete]
            for (name, budget), line in own.items():
                points.append(point(line, name if name in named else OTHERS, budget))
            panels[f"{verb} {_origin(source, 'class ')}"] = points
    return panels


def _worst(result: AuditResult) -> Iterator[Block]:
    block = table(
        f"The worst attack within each budget, by {result.measure.title}",
        _score_rows(result, [_clean(result), *result.worst]),
        marks=["", *("judged" if line is result.judged else "" for line in result.worst)],
    )
    yield block
    notes = []
    if _ERROR in block.frame:
        notes.append(f"{_ERROR} is one standard error, and is the band in the chart.")
    if _SPREAD in block.frame:
        notes.append(f"{_SPREAD} is one standard deviation over refits.")
    if any(line.flips < line.budget for line in result.worst):
        notes.append("An attack may use less than its budget, if that does more harm or it runs out of rows.")
    if notes:
        yield Text(" ".join(notes), "note")


def _score_rows(result: AuditResult, lines: Sequence[AttackScores]) -> list[Cells]:
    metric = result.metric
    is_mixed = result.label is not None and any(line.label != result.label for line in lines)
    title = capital(of_class(result.measure.title, None if is_mixed else result.label))
    beside = ["accuracy"] if result.label is None else ["precision", "recall", "accuracy"]
    return [
        {
            "Budget": f"{line.budget:,}",
            title: line.score(metric),
            "Class scored": as_text(line.label) if is_mixed else None,
            _ERROR: line.error(metric),
            _SPREAD: line.spread(metric) or None,
            "Attack": "No attack" if line.attack == CLEAN.attack else line.attack,
            "From": _origin(line.source) if line.flips else None,
            **cost_cells(result, line.flips, line.source),
            **{capital(name): line.score(name) for name in beside if name != metric},
        }
        for line in lines
    ]


def _classes(result: AuditResult) -> Iterator[Block]:
    harms = result.worst_by_class
    if len(harms) < 2:
        return
    heading = f"The {result.class_metric[1]} of each class, with up to {changes(result, result.budget)}"
    if len(harms) > _MOST_CLASSES:
        heading += f" (the {_MOST_CLASSES} that lose most)"
    bars = [(f"Class {quoted(line.label)}", clean, score) for clean, score, line in harms[:_MOST_CLASSES]]
    yield Bars(heading, pd.DataFrame(bars, columns=["Class", "No attack", "Worst found"]))
    if len(harms) > 2:
        yield Text("A class that no attack aimed at may be weaker than it looks here.", "note")
    rows = [
        {
            "Class": as_text(line.label),
            "Test rows": result.classes[line.label].test_rows,
            "No attack": clean,
            "Worst found": score,
            "Attack": line.attack,
            "From": _origin(line.source),
            **cost_cells(result, line.flips, line.source),
        }
        for clean, score, line in harms
    ]
    yield table("Figures for each class", rows, folded=True)


def _origin(source: Any, prefix: str = "") -> str:
    return "any class" if source is None else prefix + quoted(source)


def _clean(result: AuditResult) -> AttackScores:
    return next(line for line in result.reported_damage if line.attack == CLEAN.attack)
