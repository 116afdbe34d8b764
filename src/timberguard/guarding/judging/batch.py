"""A batch from end to end: alarms, incidents, and holds."""

from dataclasses import replace
from typing import Any

import numpy as np

from timberguard.guarding.judging.account import described, score_of_batch
from timberguard.guarding.judging.alarms import Alarm, alarms_of_batch, alarms_of_history, with_alarms
from timberguard.guarding.judging.incidents import with_incidents
from timberguard.guarding.judging.sample import Sample, choose_sample
from timberguard.guarding.judging.settling import settled
from timberguard.guarding.state.ledger import Ledger
from timberguard.guarding.state.records import Step, verdicts_on
from timberguard.guarding.state.store import State
from timberguard.labels.scan import scan_dataset

_MOST_SCANNED = 1_000_000
"""A longer history is scanned in parts, which bounds the memory."""


def judged(
    step: Step, ledger: Ledger, state: State, model: Any, fit_params: dict[str, Any]
) -> tuple[Step, Sample]:
    """The step once its last batch has been judged, and the sample by which it was."""
    if step.batch == 0:
        alarms = _scanned(ledger, state)
        step = with_alarms(step, alarms, ledger.batch)
        step = replace(step, verdicts=step.verdicts.assign(held=True))
        step, sample = _sampled(step, ledger, state, fit_params)
    else:
        step, sample = _sampled(step, ledger, state, fit_params)
        alarms = list(alarms_of_batch(sample, step, model))
        step = with_alarms(step, alarms, ledger.batch)

    earlier, step = step.incidents, settled(step, ledger, sample, state)
    if any(alarm.calls and len(alarm.rows) for alarm in alarms):
        step = settled(with_incidents(step, alarms, ledger, state), ledger, sample, state)
    sizes = {incident.number: incident.rows for incident in earlier}
    incidents = [
        incident if incident.rows == sizes.get(incident.number) else described(incident, step, sample, model)
        for incident in step.incidents
    ]
    arrival = replace(step.arrivals[-1], score=score_of_batch(step, sample, model))
    return replace(step, incidents=incidents, arrivals=[*step.arrivals[:-1], arrival]), sample


def _scanned(ledger: Ledger, state: State) -> list[Alarm]:
    alarms: list[Alarm] = []
    for rows in np.array_split(np.arange(len(ledger)), -(-len(ledger) // _MOST_SCANNED)):
        data = ledger.read(rows)
        alarms += alarms_of_history(
            scan_dataset(data, seed=state.seed), rows[0], state.codes_of(data.classes)
        )
    return alarms


def _sampled(step: Step, ledger: Ledger, state: State, fit_params: dict[str, Any]) -> tuple[Step, Sample]:
    positions = choose_sample(ledger, step, state.seed)
    verdicts = verdicts_on(positions, step.verdicts)
    verdicts["examined"] = verdicts.index.isin(positions)
    return replace(step, verdicts=verdicts), Sample(ledger, positions, state, fit_params)
