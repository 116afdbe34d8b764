"""From alarms to incidents. An attack that goes on, or that several tests see, is one incident."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from timberguard.data.hashing import id_hashes
from timberguard.guarding.judging.alarms import FEWEST_ROWS, HOLD_ABOVE, Alarm
from timberguard.guarding.judging.sample import PROBATION, last_settled
from timberguard.guarding.state.ledger import Ledger, Positions, among
from timberguard.guarding.state.records import NO_INCIDENT, Incident, Standing, Step
from timberguard.guarding.state.store import State
from timberguard.storage import plain

_KNOWN = 1 / 3
"""An alarm belongs to an incident that has this share of its earlier rows."""


def with_incidents(step: Step, alarms: list[Alarm], ledger: Ledger, state: State) -> Step:
    """The step's verdicts must already allow for the answers."""
    incidents = {incident.number: incident for incident in step.incidents}
    verdicts, standings = step.verdicts.copy(), dict(step.standings)
    for alarm in (alarm for alarm in alarms if alarm.calls):
        is_suspect = verdicts["posterior"][alarm.rows].to_numpy() > HOLD_ABOVE
        rows = alarm.rows[is_suspect]
        if len(rows) < FEWEST_ROWS:
            continue
        flows = pd.Series(alarm.risk).groupby([alarm.likely, ledger.code[alarm.rows]]).sum()
        source, target = (state.classes[code] for code in flows.idxmax())
        fresh = Incident(len(incidents) + 1, alarm.kind, step.batch, step.batch, source, target)
        incident = _continued(fresh, list(incidents.values()), verdicts["incident"][rows], ledger)
        if incident is None:
            # Nobody is called for what the answers explain, or for reporters whose rows are held anyway.
            barred = [key for key, each in (standings | state.decisions).items() if each.status != "cleared"]
            if np.count_nonzero(~among(ledger.reporter[rows], barred)) < len(alarm.rows) / 2:
                continue
            incident = fresh
        if alarm.accounts and incident.kind != "ring":
            incident = replace(incident, kind=alarm.kind)
        incidents[incident.number] = replace(incident, last_seen=step.batch) if alarm.is_recent else incident
        verdicts.loc[rows[verdicts["incident"][rows] == NO_INCIDENT], "incident"] = incident.number
        standings = _accused(alarm.accounts, rows, incident, ledger) | standings
    # Weaker signs that point the same way belong to the incident, and are freed with it.
    is_open = (verdicts["posterior"] > HOLD_ABOVE) & (ledger.batch[verdicts.index] > last_settled(step))
    for incident in (each for each in incidents.values() if each.last_seen == step.batch):
        has_target = ledger.code[verdicts.index] == state.code_of(incident.target)
        verdicts.loc[is_open & has_target & (verdicts["incident"] == NO_INCIDENT), "incident"] = (
            incident.number
        )
    return replace(step, verdicts=verdicts, incidents=list(incidents.values()), standings=standings)


def _continued(
    fresh: Incident, incidents: list[Incident], numbers: pd.Series, ledger: Ledger
) -> Incident | None:
    """The incident that has many of these rows, or that ran the same way until a moment ago."""
    in_doubt = [incident for incident in reversed(incidents) if incident.status != "honest"]
    for incident in in_doubt:
        earlier = numbers[(ledger.batch[numbers.index] <= incident.last_seen) | (numbers != NO_INCIDENT)]
        if np.count_nonzero(earlier == incident.number) >= max(_KNOWN * len(earlier), FEWEST_ROWS / 2):
            return incident
    for incident in in_doubt:
        is_alike = (incident.source, incident.target) == (fresh.source, fresh.target)
        is_recent = incident.last_seen > max(0, fresh.opened - PROBATION)
        if is_alike and is_recent and (fresh.kind == "trigger") <= (incident.kind == "trigger"):
            return incident
    return None


def _accused(accounts: list[Any], rows: Positions, incident: Incident, ledger: Ledger) -> dict[int, Standing]:
    """Each account is held from its first suspect row on. One such row may be a slip, and accuses nobody."""
    batches = pd.Series(ledger.batch[rows]).groupby(ledger.reporter[rows])
    since = batches.min()[batches.size() > 1]
    keys = id_hashes(np.array(accounts, object)).tolist()
    return {
        key: Standing(plain(account), "accused", int(since[key]), incident.number)
        for key, account in zip(keys, accounts, strict=True)
        if key in since.index
    }
