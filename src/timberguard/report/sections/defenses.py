"""The comparison of defenses."""

from collections.abc import Iterator

import pandas as pd

from timberguard.evaluation.cells import CLEAN
from timberguard.evaluation.defense_list import NO_DEFENSE
from timberguard.report.document import Bars, Block, Code, TableBlock, Text
from timberguard.report.formatting import COUNT, capital, formatted, tabulated
from timberguard.report.sections.glossary import defense_terms
from timberguard.report.verdict.advice import defense_code, defense_title
from timberguard.results.audit import AuditResult, Line


def defense_blocks(result: AuditResult) -> list[Block]:
    defenses = result["defenses"]
    attacks = {line["defense"]: line for line in defenses["worst_attacks"]}
    lines = [
        line
        | {key: attacks.get(line["defense"], {}).get(key) for key in ("shape", "flips")}
        | {"search": "ended early" if line["defense"] in defenses["dropped"] else None}
        if line["worst"] is not None
        else line | {"search": "unfinished"}
        for line in defenses["table"]
    ]
    chosen = {defenses["review"]: "helps", defenses["recommended"]: "best to ship"}
    marks = [chosen.get(line["defense"], "") for line in lines]
    doubts = {"ended early": " (or worse)", "unfinished": " (unfinished)"}
    scores = {"defense": "Defense", CLEAN.attack: "No attack", "worst": "Worst found"}
    bars = tabulated(lines, scores)
    bars["Defense"] += [doubts.get(line["search"], "") for line in lines]
    threshold = result.threshold(defenses["positive"])
    headings = scores | {"clean_cost": "Cost with no attack", "benefit": "Gain in the worst case"}
    headings |= {"validation_worst": "Worst on validation rows", "shape": "Worst attack"}
    headings |= {"flips": capital(f"{result.change}s"), "search": "Search"}
    table = (
        tabulated(lines, headings)
        .dropna(axis=1, how="all")
        .replace({"Worst attack": {CLEAN.attack: "No attack"}})
    )
    budget = result.changes(round(defenses["share"] * result["plan"]["train_rows"]))
    title = f"{capital(defense_title(result))} against an attacker who knows the defense, with up to {budget}"
    blocks: list[Block] = [
        Text(_outcome(defenses) + " Re-checking labels does help." * bool(defenses["review"])),
        Bars(title, bars, marks=marks, limits=[] if threshold is None else [threshold] * len(lines)),
        TableBlock("", table, {headings["flips"]: COUNT}, marks=marks),
        *(Text(note, "note") for note in _notes(result)),
        TableBlock("The score of each defense under each attack", _by_attack(defenses["table"]), folded=True),
    ]
    if defenses["code"]:
        blocks += [Text(f"To train with {defenses['recommended']}:"), Code(defense_code(result))]
    return [*blocks, defense_terms(result)]


def _outcome(defenses: Line) -> str:
    best = next((line for line in defenses["table"] if line["defense"] == defenses["recommended"]), None)
    if best is None:
        if any(line["worst"] is None for line in defenses["table"]):
            return "The comparison did not finish. The last section says why."
        return "Of the defenses that were tried, none that you could ship clearly improves the worst case."
    doubt = "" if (best["benefit"] or 0) > 0 else ", which do not bear that choice out"
    return (
        f"Of the defenses that could be shipped, {best['defense']} has the best worst case on the "
        f"validation rows. The figures below are from the test rows{doubt}."
    )


def _notes(result: AuditResult) -> Iterator[str]:
    defenses, judged = result["defenses"], result.judged
    if defenses["dropped"]:
        yield "The search for attacks ended early where a defense had already lost, so it may do worse still."
    undefended = next(formatted(line["worst"]) for line in defenses["table"] if line["defense"] == NO_DEFENSE)
    if judged and undefended != (headline := formatted(judged[result.metric])):
        reason = (
            "trained on four fifths of the training rows, and faced attacks on one class only"
            if result["upgraded_from"]
            else "counts the labels as given, and only the attacks that led on the validation rows"
        )
        yield (
            f"With no defense the worst case is {undefended} here and {headline} under Damage, "
            f"because this comparison {reason}."
        )


def _by_attack(lines: list[Line]) -> pd.DataFrame:
    summaries = ["clean_cost", "worst", "benefit", "residual", "validation_worst"]
    names = {
        "defense": "Defense",
        CLEAN.attack: "No attack",
        "Aimed": "Aimed at this defense",
        "Opposite": "Flips the other way",
    }
    return pd.DataFrame(lines).drop(columns=summaries).rename(columns=names)
