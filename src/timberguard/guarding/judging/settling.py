"""What the answers make of the incidents, the reporters and the other rows; and so, what is held."""

from dataclasses import replace

import numpy as np
import pandas as pd

from timberguard.guarding.judging.alarms import HOLD_ABOVE, ROUTINE_ABOVE
from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.state.ledger import Ledger, among
from timberguard.guarding.state.records import (
    NO_ANSWER,
    UNSUSPECTED,
    Incident,
    Standing,
    Status,
    Step,
    verdicts_on,
)
from timberguard.guarding.state.store import State
from timberguard.labels.answers.coding import CANNOT_TELL, Answers
from timberguard.labels.answers.covariance import ErrorCovariance
from timberguard.labels.answers.model import AnswerModel
from timberguard.labels.model.posterior import Posterior

_WRONG_IF_HONEST, _WRONG_IF_ATTACKED = 0.1, 0.5
"""The share of the labels at an incident's core that are wrong."""
_ODDS_OF_HONESTY, _ODDS_OF_ATTACK = 30, 20
"""Wald's sequential test. Letting poison in is the worse mistake."""


def settled(step: Step, ledger: Ledger, sample: Sample, state: State) -> Step:
    step = _with_answers(step, ledger, state)
    step = _with_outcomes(step, ledger)
    step = _with_posterior(step, sample, state, ledger)
    return _with_holds(step, ledger, state)


def core_of(verdicts: pd.DataFrame) -> pd.Index:
    """The riskier part of an incident's rows. The others are held as a precaution, and many are honest."""
    return verdicts.index[verdicts["risk"] >= min(verdicts["risk"].median(), 1 / 2)]


def answer_model(step: Step, sample: Sample, state: State, ledger: Ledger) -> AnswerModel:
    verdicts, labels = step.verdicts.loc[sample.positions], sample.labels
    risk = verdicts["risk"].to_numpy()
    before = Posterior(
        risk, risk, np.where(risk > 0, sample.local(verdicts["likely"].to_numpy()), labels.codes)
    )
    keys = ledger.key[sample.positions]
    opinions = {
        row: tuple(sample.local(np.array(state.answers[keys[row]])).tolist())
        for row in np.flatnonzero(among(keys, list(state.answers))).tolist()
    }
    return AnswerModel(labels, ErrorCovariance(labels), before, Answers(opinions))


def _with_answers(step: Step, ledger: Ledger, state: State) -> Step:
    """An answer holds for every revision of its row."""
    answers = Answers({key: tuple(codes) for key, codes in state.answers.items()})
    rows = np.flatnonzero(among(ledger.key, [key for key, code in answers.items() if code != CANNOT_TELL]))
    verdicts = verdicts_on(rows, step.verdicts).assign(answer=NO_ANSWER)
    verdicts.loc[rows, "answer"] = np.array([answers[key] for key in ledger.key[rows].tolist()], int)
    return replace(step, verdicts=verdicts)


def _with_outcomes(step: Step, ledger: Ledger) -> Step:
    """An honest change frees its rows and its reporters, and all that has come so far becomes the anchor."""
    verdicts, anchor, incidents = step.verdicts.copy(), step.anchor, list[Incident]()
    answers = verdicts["answer"][verdicts["answer"] != NO_ANSWER]
    is_wrong = answers != ledger.code[answers.index]
    for incident in step.incidents:
        own = verdicts[verdicts["incident"] == incident.number]
        wrong = is_wrong[is_wrong.index.isin(own.index)]
        status = "honest" if incident.status == "honest" else _outcome(is_wrong, own)
        if status == "honest":
            anchor = max(anchor, incident.last_seen)
            verdicts.loc[own.index, ["risk", "posterior"]] = 0.0
        incidents.append(
            replace(incident, status=status, rows=len(own), answers=len(wrong), wrong=int(wrong.sum()))
        )

    standings, reporters = dict(step.standings), ledger.reporter[verdicts.index]
    checked = set(ledger.reporter[answers.index].tolist())
    for key, standing in step.standings.items():
        is_honest = incidents[standing.incident - 1].status == "honest"
        if key in checked and not is_honest:
            theirs = verdicts[(reporters == key) & (verdicts["incident"] == standing.incident)]
            is_honest = _outcome(is_wrong, theirs) == "honest"
        if is_honest:
            standings[key] = replace(standing, status="cleared")
    return replace(step, verdicts=verdicts, anchor=anchor, incidents=incidents, standings=standings)


def _outcome(is_wrong: pd.Series, verdicts: pd.DataFrame) -> Status:
    """Of the rows with these verdicts. `is_wrong` has every row with an answer."""
    core = core_of(verdicts)
    wrong = is_wrong[is_wrong.index.isin(core)]
    if_wrong = np.log(_WRONG_IF_ATTACKED / _WRONG_IF_HONEST)
    if_right = np.log((1 - _WRONG_IF_ATTACKED) / (1 - _WRONG_IF_HONEST))
    log_odds = wrong.sum() * if_wrong + (~wrong).sum() * if_right
    if 0 < len(core) == len(wrong):
        return "attack" if log_odds > 0 else "honest"
    if log_odds > np.log(_ODDS_OF_ATTACK):
        return "attack"
    return "honest" if log_odds < -np.log(_ODDS_OF_HONESTY) else "open"


def _with_posterior(step: Step, sample: Sample, state: State, ledger: Ledger) -> Step:
    """Answers free any row that is like the right ones. They hold only rows that are still on probation."""
    verdicts = step.verdicts.copy()
    risk = posterior = verdicts["risk"][sample.positions].to_numpy()
    if (verdicts["answer"][sample.positions] != NO_ANSWER).any() and len(sample.data.classes) > 1:
        found = answer_model(step, sample, state, ledger).posterior()
        honest = [incident.number for incident in step.incidents if incident.status == "honest"]
        is_open = (sample.batch > last_settled(step)) & ~verdicts["incident"][sample.positions].isin(honest)
        is_raised = is_open.to_numpy() & (found.actionable > np.maximum(risk, ROUTINE_ABOVE))
        posterior = np.where(is_raised, found.actionable, np.minimum(risk, found.actionable))
        verdicts.loc[sample.positions[is_raised], "likely"] = sample.guard_codes[found.likely[is_raised]]
    # A held row that is no longer in the sample keeps what the answers last made of it.
    verdicts["posterior"] = verdicts["posterior"].where(verdicts["held"], verdicts["risk"])
    verdicts.loc[sample.positions, "posterior"] = posterior
    return replace(step, verdicts=verdicts)


def _with_holds(step: Step, ledger: Ledger, state: State) -> Step:
    standings: dict[int, Standing] = step.standings | state.decisions
    since = pd.Series(
        {key: each.since for key, each in standings.items() if each.status != "cleared"}, dtype=int
    )
    barred = np.flatnonzero(among(ledger.reporter, since.index.tolist()))
    barred = barred[ledger.batch[barred] >= since[ledger.reporter[barred]].to_numpy()]
    verdicts = verdicts_on(barred, step.verdicts)
    is_doubted = (verdicts["posterior"] > HOLD_ABOVE) | verdicts.index.isin(barred)
    verdicts["held"] = is_doubted & (verdicts["answer"] == NO_ANSWER)
    says_something = (verdicts != pd.Series(UNSUSPECTED)).drop(columns="likely").any(axis=1)
    return replace(step, verdicts=verdicts[says_something])
