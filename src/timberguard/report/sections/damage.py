"""What attacks do to the whole model: always the verdict's metric, class and test rows."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from timberguard.evaluation.cells import CLEAN
from timberguard.plots.damage import OTHERS, WORST
from timberguard.report.document import Bars, Block, Chart, TableBlock, Text
from timberguard.report.formatting import COUNT, SHARE, capital, counted, quoted, tabulated
from timberguard.report.sections.glossary import attack_terms
from timberguard.report.sections.whereabouts import whereabouts_blocks
from timberguard.results.audit import AuditResult, Line

_MOST_DIRECTIONS = 3
_MOST_CLASSES = 6
_ERROR, _SPREAD = "± from test rows", "± from seeds"


def damage_blocks(result: AuditResult) -> list[Block]:
    rows = counted(sum(line["test_rows"] for line in result.classes.values()), "test row")
    intro = (
        f"Each point is your own model, refitted after a simulated attack and scored by the {result.title} "
        f"on the same {rows}, which no attack saw."
    )
    every = [line for line in result.damage if line["attack"] != CLEAN.attack]
    return [
        Text(intro),
        *damage_charts(result),
        *_worst(result),
        *_classes(result),
        TableBlock(f"Every attack that was measured ({len(every)})", *_scores(result, every), folded=True),
        attack_terms(result),
        *whereabouts_blocks(result),
    ]


def damage_charts(result: AuditResult) -> list[Chart]:
    """The worst case at each budget, then the attacks in each of the most harmful directions."""
    budgets = sorted({0, *(line["budget"] for line in result["worst"])})
    panels, threshold = _panels(result, budgets[1:]), result.threshold(result.label)
    scores = [point["score"] for points in panels.values() for point in points]
    scores += [] if threshold is None else [threshold]
    # A tiny loss must not fill the chart, and the written scores need room on the worse side.
    span, (below, above) = max(max(scores) - min(scores), 0.1), (0.15, 0.08)[:: result.sign]
    options = {
        "budgets": budgets,
        "rows": result["plan"]["train_rows"],
        "judged": result.budget,
        "attacks": result["plan"]["attacks"],
        "x_label": capital(f"{result.change}s, and their share of the training rows"),
        "y_label": capital(result.title),
        "y_limits": (max(scores) - (1 + below) * span, max(scores) + above * span),
        "threshold": threshold,
        "higher_is_better": result.sign > 0,
    }
    return [
        Chart(title, "damage", pd.DataFrame(points).assign(panel=title), options)
        for title, points in panels.items()
    ]


def _panels(result: AuditResult, budgets: list[int]) -> dict[str, list[dict[str, Any]]]:
    metric, clean, named = result.metric, _clean(result), result["plan"]["attacks"]
    lines = sorted(
        (line for line in result.damage if line["budget"]), key=lambda line: result.sign * line[metric]
    )

    def point(line: Line, series: str, budget: int | None = None) -> dict[str, Any]:
        place = {"series": series, "budget": budget or line["budget"]}
        return place | {"score": line[metric], "error": line.get(f"{metric}_se")}

    within = {budget: [line for line in lines if line["budget"] <= budget] for budget in budgets}
    worst = [point(found[0], WORST, budget) for budget, found in within.items() if found]
    panels = {"The worst attack within each budget": [point(clean, WORST), *worst]}
    for source in dict.fromkeys(line["source"] for line in lines):
        # Of several runs of an attack, the worst stands. Only one that ran at every budget starts at 0.
        own = {(line["attack"], line["budget"]): line for line in reversed(lines) if line["source"] == source}
        lined = [name for name in named if all((name, each) in own for each in budgets)]
        is_wanted = lined or (result.judged and result.judged["source"] == source)
        if is_wanted and len(panels) <= _MOST_DIRECTIONS:
            title = f"{'Added copies of' if result.adds else 'Flips from'} {_origin(source, 'class ')}"
            points = [point(line, name if name in named else OTHERS) for (name, _), line in own.items()]
            panels[title] = [point(clean, name) for name in lined] + points
    return panels


def _worst(result: AuditResult) -> Iterator[Block]:
    lines = result["worst"]
    shown = [{**_clean(result), "attack": "No attack"}, *lines]
    frame, formats = _scores(result, shown)
    marks = ["", *("judged" * (line is result.judged) for line in lines)]
    yield TableBlock(
        f"The worst attack within each budget, by {result['measure']['title']}", frame, formats, marks=marks
    )
    notes = {
        "± from test rows is one standard error, and is the band in the chart.": _ERROR in frame,
        "± from seeds is one standard deviation over refits.": _SPREAD in frame,
        "An attack may use less than its budget, if that does more harm or it runs out of rows.": any(
            line["flips"] < line["budget"] for line in lines
        ),
    }
    if any(notes.values()):
        yield Text(" ".join(note for note, applies in notes.items() if applies), "note")


def _scores(result: AuditResult, lines: list[Line]) -> tuple[pd.DataFrame, dict[str, str]]:
    metric = result.metric
    is_mixed = result.label is not None and any(line["class"] != result.label for line in lines)
    described = [
        {
            **line,
            "source": None if not line["flips"] else _origin(line["source"]),
            "share": result.share(line["flips"]),
            "of_class": result.share_of_rare(line["flips"], line["source"]) if line["flips"] else None,
            "class": line["class"] if is_mixed else None,
            "spread": line[f"{metric}_sd"] or None,
        }
        for line in lines
    ]
    headings = {"budget": "Budget", metric: capital(result["measure"]["title"] if is_mixed else result.title)}
    headings |= {"class": "Class scored", f"{metric}_se": _ERROR, "spread": _SPREAD}
    headings |= {"attack": "Attack", "source": "From", "flips": capital(f"{result.change}s")}
    headings |= {"share": "Of the training rows", "of_class": "Of its class"}
    beside = ["accuracy"] if result.label is None else ["precision", "recall", "accuracy"]
    headings |= {name: capital(name) for name in beside if name != metric}
    frame = tabulated(described, headings).dropna(axis=1, how="all")
    formats = {headings["flips"]: COUNT, "Of the training rows": SHARE, "Of its class": SHARE}
    return frame.assign(Budget=[f"{line['budget']:,}" for line in lines]), formats


def _classes(result: AuditResult) -> Iterator[Block]:
    lines, (_, title) = result.worst_by_class, result.class_metric
    if len(lines) < 2:
        return
    lines = [
        {
            **line,
            "name": f"Class {quoted(line['class'])}",
            "share": result.share(line["flips"]),
            "of_class": result.share_of_rare(line["flips"], line["source"]),
            "source": _origin(line["source"]),
        }
        for line in lines
    ]
    scores = {"clean": "No attack", "score": "Worst found"}
    heading = f"The {title} of each class, with up to {result.changes(result.budget)}"
    heading += f" (the {_MOST_CLASSES} that lose most)" * (len(lines) > _MOST_CLASSES)
    yield Bars(heading, tabulated(lines[:_MOST_CLASSES], {"name": "Class"} | scores))
    if len(lines) > 2:
        yield Text("A class that no attack aimed at may be weaker than it looks here.", "note")
    headings = {"class": "Class", "test_rows": "Test rows", **scores, "attack": "Attack", "source": "From"}
    headings |= {
        "flips": capital(f"{result.change}s"),
        "share": "Of the training rows",
        "of_class": "Of its class",
    }
    formats = {"Test rows": COUNT, headings["flips"]: COUNT, headings["share"]: SHARE, "Of its class": SHARE}
    yield TableBlock(
        "Figures for each class", tabulated(lines, headings).dropna(axis=1, how="all"), formats, folded=True
    )


def _origin(source: Any, prefix: str = "") -> str:
    return "any class" if source is None else prefix + quoted(source)


def _clean(result: AuditResult) -> Line:
    return next(line for line in result.damage if line["attack"] == CLEAN.attack)
