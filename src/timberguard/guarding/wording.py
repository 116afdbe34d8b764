"""A batch and its incidents in sentences."""

import numpy as np

from timberguard.guarding.judging.alarms import FEWEST_ROWS
from timberguard.guarding.judging.sample import PROBATION
from timberguard.guarding.state.ledger import Ledger
from timberguard.guarding.state.records import Incident, Step
from timberguard.guarding.state.store import State
from timberguard.guarding.state.training import held_rows
from timberguard.rules.describing import coverage_phrase

_MOST_NAMED = 5
_KINDS = {
    "ring": "a ring of accounts",
    "reporter": "a reporter's labels",
    "change": "a change in the labels",
    "burst": "a burst of odd labels",
    "trigger": "a trigger",
    "class": "a new class",
    "flips": "flips in the history",
}
_OUTCOMES = {
    "open": "That does not settle it yet.",
    "attack": "Its rows stay held.",
    "honest": "It was honest.",
}


def count_of(step: Step, ledger: Ledger) -> str:
    held = held_rows(step, ledger)
    own, rows = np.count_nonzero(ledger.batch[held] == step.batch), step.arrivals[-1].rows
    if step.batch == 0:
        return f"The history has {rows:,} rows, of which {own:,} are held."
    earlier = f" Earlier rows held: {len(held) - own:,}." if len(held) > own else ""
    return f"Batch {step.batch} has {rows:,} new rows, of which {own:,} are held.{earlier}"


def title_of(incident: Incident) -> str:
    return f"Incident {incident.number}: {_KINDS[incident.kind]}"


def account_of(incident: Incident) -> str:
    """Who, since when, where, how many rows, and what accepting them would do."""
    since = f"batch {incident.first_batch}" if incident.first_batch else "the history"
    since += "" if incident.since is None else f" ({incident.since})"
    sentences = [
        f"Since {since}, {incident.rows:,} rows are in doubt. Most are labelled {incident.target}, and look "
        f"like {incident.source}."
    ]
    if incident.rule is not None:
        where = coverage_phrase(incident.rule, incident.rule_share or 0)
        sentences.append(f"{incident.core:,} stand out, {where}.")
    if accounts := incident.accounts:
        names = ", ".join(map(str, accounts[:_MOST_NAMED])) + ", ..." * (len(accounts) > _MOST_NAMED)
        sentences.append(f"Accounts accused: {len(accounts):,} ({names}).")
    if effect := incident.effect:
        score = "Accepting them would take macro F1 from {:.3f} to {:.3f}".format(*effect.score)
        taken = ", and the share of such rows that get their label from {:.0%} to {:.0%}"
        sentences.append(score + ("" if effect.taken is None else taken.format(*effect.taken)) + ".")
    if incident.answers:
        sentences.append(f"Of {incident.answers:,} re-checked labels, {incident.wrong:,} were wrong.")
        sentences.append(_OUTCOMES[incident.status])
    return " ".join(sentences)


def overdue(step: Step, ledger: Ledger, state: State) -> int:
    """The rows that have been held beyond their probation, if nobody has answered for as long."""
    if any(each.action == "answers" and each.batch >= step.batch - PROBATION for each in state.versions):
        return 0
    settled = [incident.number for incident in step.incidents if incident.status == "attack"]
    verdicts = step.verdicts.loc[held := held_rows(step, ledger)]
    is_waiting = ~verdicts["incident"].isin(settled) & (verdicts["posterior"] > 0)
    count = int(np.count_nonzero(is_waiting & (ledger.batch[held] <= step.batch - PROBATION)))
    return count if count >= FEWEST_ROWS else 0


def reminder(rows: int) -> str:
    if not rows:
        return ""
    return (
        f"Rows held for {PROBATION} batches or more, with nobody answering: {rows:,}. "
        "If their labels are right, the model is not learning them."
    )
