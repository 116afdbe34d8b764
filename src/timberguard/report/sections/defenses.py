"""The comparison of defenses."""

from collections.abc import Iterator

import pandas as pd

from timberguard.evaluation.cells import CLEAN
from timberguard.report.document import Bars, Block, Code, TableBlock, Text
from timberguard.report.formatting import capital, changes, changes_heading, formatted, of_class
from timberguard.report.sections.glossary import defense_terms
from timberguard.report.tables import Cells, table
from timberguard.report.verdict.advice import defense_code, undefended_score
from timberguard.results.audit import AuditResult
from timberguard.results.parts import DefenseScores, DefenseSummary

_DOUBTS = {None: "", "ended early": " (or worse)", "unfinished": " (unfinished)"}
_ATTACK_HEADINGS = {"Aimed": "Aimed at this defense", "Opposite": "Flips the other way"}


def defense_blocks(result: AuditResult, defenses: DefenseSummary) -> Iterator[Block]:
    outcome = _outcome(defenses)
    yield Text(f"{outcome} Re-checking labels does help." if defenses.review else outcome)

    rows = [_row(result, defenses, line) for line in defenses.table]
    chosen = {defenses.review: "helps", defenses.recommended: "best to ship"}
    marks = [chosen.get(line.defense, "") for line in defenses.table]
    bars = pd.DataFrame(rows, columns=["Defense", "No attack", "Worst found"])
    bars["Defense"] += [_DOUBTS[row["Search"]] for row in rows]
    score = capital(of_class(result.measure.title, defenses.positive))
    budget = changes(result, round(defenses.share * result.plan.train_rows))
    title = f"{score} against an attacker who knows the defense, with up to {budget}"
    threshold = result.threshold(defenses.positive)
    yield Bars(title, bars, marks=marks, limits=[] if threshold is None else [threshold] * len(rows))
    yield table("", rows, marks=marks)
    yield from (Text(note, "note") for note in _notes(result, defenses))

    by_attack = [{"Defense": line.defense, "No attack": line.clean, **line.others} for line in defenses.table]
    frame = pd.DataFrame(by_attack).rename(columns=_ATTACK_HEADINGS)
    yield TableBlock("The score of each defense under each attack", frame, folded=True)
    if defenses.code:
        yield Text(f"To train with {defenses.recommended}:")
        yield Code(defense_code(defenses))
    yield defense_terms(defenses)


def _row(result: AuditResult, defenses: DefenseSummary, line: DefenseScores) -> Cells:
    attack, search = None, "unfinished"
    if line.is_finished:
        attack = next((each for each in defenses.worst_attacks if each.defense == line.defense), None)
        search = "ended early" if line.defense in defenses.dropped else ""
    return {
        "Defense": line.defense,
        "No attack": line.clean,
        "Worst found": line.worst,
        "Cost with no attack": line.clean_cost,
        "Gain in the worst case": line.benefit,
        "Worst on validation rows": line.validation_worst,
        "Worst attack": attack and ("No attack" if attack.shape == CLEAN.attack else attack.shape),
        changes_heading(result): attack and attack.flips,
        "Search": search or None,
    }


def _outcome(defenses: DefenseSummary) -> str:
    if best := defenses.named(defenses.recommended):
        doubt = "" if best.benefit > 0 else ", which do not bear that choice out"
        return (
            f"Of the defenses that could be shipped, {best.defense} has the best worst case on the "
            f"validation rows. The figures below are from the test rows{doubt}."
        )
    if all(line.is_finished for line in defenses.table):
        return "Of the defenses that were tried, none that you could ship clearly improves the worst case."
    return "The comparison did not finish. The last section says why."


def _notes(result: AuditResult, defenses: DefenseSummary) -> Iterator[str]:
    if defenses.dropped:
        yield "The search for attacks ended early where a defense had already lost, so it may do worse still."
    undefended = undefended_score(defenses)
    if result.judged and undefended != (headline := formatted(result.judged.score(result.metric))):
        reason = "counts the labels as given, and only the attacks that led on the validation rows"
        if result.upgraded_from:
            reason = "trained on four fifths of the training rows, and faced attacks on one class only"
        yield (
            f"With no defense the worst case is {undefended} here and {headline} under Damage, "
            f"because this comparison {reason}."
        )
