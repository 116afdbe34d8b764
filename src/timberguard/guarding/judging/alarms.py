"""The tests by which new rows are held. That can be undone, so it takes less than calling a person does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timberguard.guarding.judging.expected import expected_by
from timberguard.guarding.judging.periods import Periods
from timberguard.guarding.judging.sample import Sample, last_settled
from timberguard.guarding.state.ledger import Positions
from timberguard.guarding.state.records import NO_INCIDENT, Kind, Step, verdicts_on
from timberguard.labels.evidence import Outcome
from timberguard.labels.evidence.accusations import Accusations
from timberguard.labels.evidence.backdoor import new_marks
from timberguard.labels.evidence.change import Change
from timberguard.labels.evidence.difference import Sides, compare
from timberguard.labels.evidence.misreports import Misreports
from timberguard.labels.evidence.other_rows import softened, with_copies
from timberguard.labels.model.noise import Crowd
from timberguard.labels.scan import ScanResult

HOLD_ABOVE = 0.2
"""Once a test has fired. A flip also takes a row from its own class, which holding too many makes up for."""
ROUTINE_ABOVE = 0.5
"""When none has."""
FEWEST_ROWS = 5
"""Fewer make no pattern."""
_P_TO_HOLD, _P_TO_CALL = 0.02, 0.004
_ODDS_TO_CALL = 30_000
"""For a trigger. About 300 rules are tried."""
_PATTERN_RISK = 0.75
"""Of the rows of a trigger or of a new class, whose labels nothing in the past speaks for."""


class Alarm(NamedTuple):
    kind: Kind
    rows: Positions
    risk: np.ndarray
    likely: NDArray[np.intp]
    """For each of the rows, as the guard's code."""
    calls: bool
    """The evidence is strong enough for an incident."""
    accounts: list[Any]
    is_recent: bool = True

    @classmethod
    def of(cls, kind: Kind, sample: Sample, risk: np.ndarray, likely: np.ndarray, calls: bool) -> Self:
        """From a risk and a class for each row of the sample."""
        rows = risk > HOLD_ABOVE
        return cls(kind, sample.positions[rows], risk[rows], sample.guard_codes[likely[rows]], calls, [])


def alarms_of_history(found: ScanResult, first: int, guard_codes: np.ndarray) -> Iterator[Alarm]:
    """From a scan of the rows from position `first` on. A change over time has no honest side to go by."""
    kinds: dict[str, Kind] = {"reporters": "reporter", "labels": "flips", "backdoor": "trigger"}
    for name, kind in kinds.items():
        if (evidence := found.evidence.get(name)) is None:
            continue
        accounts = evidence.details.get("accused", [])
        if accounts or evidence.outcome == Outcome.POISONED or (kind == "trigger" and evidence.found):
            risk = evidence.risk if kind == "trigger" else np.minimum(evidence.risk, found.beliefs.flipped)
            rows = np.flatnonzero(risk > HOLD_ABOVE)
            named = "ring" if evidence.details.get("rings") else kind
            yield Alarm(named, first + rows, risk[rows], guard_codes[evidence.likely[rows]], True, accounts)


def alarms_of_batch(sample: Sample, step: Step, model: Any) -> Iterator[Alarm]:
    """An incident takes the kind of its first alarm, so the one that looks furthest back comes last."""
    labels, periods = sample.labels, Periods.of(sample, step)
    if len(sample.data.classes) < 2 or not periods.vouches.any() or not periods.on_probation.any():
        return
    past = expected_by(sample, model, periods.vouches)
    present = expected_by(sample, model, np.ones(len(labels.codes), bool))
    is_label = np.eye(len(labels.allowed), dtype=bool)[labels.codes]
    likely = np.where(is_label, -1, past.crowd.expected).argmax(axis=1)

    yield _of_new_classes(sample, step, periods, likely)
    yield _of_single_rows(sample, periods, past.crowd, present.crowd, likely)
    yield from _of_reporters(sample, periods.on_probation, past.crowd, present.crowd, likely)
    yield from _of_change("change", sample, Sides(periods.on_probation, periods.past))
    if (earlier := periods.on_probation & (sample.batch < step.batch)).any():
        yield from _of_change("burst", sample, Sides(sample.batch == step.batch, periods.past | earlier))
    yield from _of_triggers(sample, periods, past.own, likely)
    if step.anchor < last_settled(step):
        # Flips that are too few for any batch add up, against the rows that no attacker could reach.
        since = sample.batch > step.anchor
        found = _of_change("change", sample, Sides(since, periods.past & ~since))
        yield from (alarm._replace(is_recent=False) for alarm in found if alarm.calls)


def _of_new_classes(sample: Sample, step: Step, periods: Periods, likely: np.ndarray) -> Alarm:
    codes, is_held = sample.labels.codes, step.verdicts["held"][sample.positions].to_numpy()
    is_new = periods.on_probation & ~np.isin(codes, codes[~periods.on_probation & ~is_held])
    is_new &= np.bincount(codes)[codes] >= FEWEST_ROWS
    return Alarm.of("class", sample, _PATTERN_RISK * is_new, likely, True)


def _of_single_rows(
    sample: Sample, periods: Periods, past: Crowd, present: Crowd, likely: np.ndarray
) -> Alarm:
    """A slip is unlikely whoever teaches, while a pattern makes itself likely once the new rows teach too.

    More rows also make a better model, and the old rows show how much is due to that alone. So rows are held,
    the riskiest first, down to where old rows reach such a risk half as often.
    """
    labels, is_new = sample.labels, periods.on_probation

    def chance_of_label(crowd: Crowd, teaching: NDArray[np.bool_]) -> np.ndarray:
        expected = softened(with_copies(crowd.expected, labels.codes, labels.point, teaching))
        return expected[np.arange(len(expected)), labels.codes]

    risk = 1 - chance_of_label(past, periods.vouches) / chance_of_label(present, np.ones_like(is_new))
    levels = np.sort(risk[is_new & (risk > ROUTINE_ABOVE)])
    usual = np.sort(risk[periods.vouches])
    by_chance = (len(usual) - usual.searchsorted(levels) + 1) * is_new.sum() / max(len(usual), 1)
    is_beyond = np.arange(len(levels), 0, -1) >= np.maximum(2 * by_chance, FEWEST_ROWS)
    is_held = is_new & (risk >= levels[is_beyond].min(initial=1))
    return Alarm.of("change", sample, risk * is_held, likely, False)


def _of_change(kind: Kind, sample: Sample, sides: Sides) -> Iterator[Alarm]:
    labels = sample.labels
    if not (sides.old.any() and sides.new.any()):
        return
    difference = compare(labels.predictor, labels.codes, sides, sample.seed)
    if difference.p_value < _P_TO_HOLD:
        change = Change.between(labels.predictor, labels.codes, sides, difference)
        yield Alarm.of(kind, sample, change.risk, change.likely, difference.p_value < _P_TO_CALL)


def _of_reporters(
    sample: Sample, on_probation: NDArray[np.bool_], past: Crowd, present: Crowd, likely: np.ndarray
) -> Iterator[Alarm]:
    """Only rows on probation count, so that a good record shields nobody.

    After an honest change everyone disagrees with the past. So nobody is named for that alone: they must
    also stand out from the labels of their own time.
    """
    labels = sample.labels
    if not len(labels.ids):
        return
    first = sample.first_batches()
    cohort = np.unique(first.clip(sample.batch[on_probation].min() - 1), return_inverse=True)[1]

    def judged_by(crowd: Crowd) -> Accusations:
        misreports = Misreports(labels, crowd, labels.weights * on_probation)
        return Accusations.of(labels, misreports, np.ones(len(on_probation)), cohort)

    by_the_past = judged_by(past)
    if not by_the_past.accused.any():
        return
    by_their_time, alone = judged_by(present), by_the_past.accused.copy()
    directions = {(ring.source, ring.target) for ring in by_their_time.rings}
    for ring in by_the_past.rings:
        source, target = by_the_past.expected[:, [ring.source, ring.target]].T
        may_be_flipped = on_probation & (labels.codes == ring.target)
        risk = may_be_flipped * ring.chances[labels.who] * source / (source + target)
        stands = (ring.source, ring.target) in directions
        alarm = Alarm.of("ring", sample, risk, np.full(len(risk), ring.source), stands)
        yield alarm._replace(accounts=labels.ids[ring.members].tolist() if stands else [])
        alone[ring.members] &= not stands
    if (alone := alone & by_their_time.accused).any():
        doubt = 1 - by_the_past.expected[np.arange(len(likely)), labels.codes]
        alarm = Alarm.of("reporter", sample, doubt * (on_probation & alone[labels.who]), likely, True)
        yield alarm._replace(accounts=labels.ids[np.flatnonzero(alone)].tolist())


def _of_triggers(sample: Sample, periods: Periods, before: np.ndarray, likely: np.ndarray) -> Iterator[Alarm]:
    """Rare values that meet in rows of one label, which the model of the past would not give them."""
    labels = sample.labels
    doubtful, plain = np.zeros((2, len(likely)), bool)
    for mark in new_marks(labels.data, labels.point, ~periods.vouches, before, FEWEST_ROWS):
        doubtful |= mark.rows
        plain |= mark.rows & mark.is_striking & (mark.surprise > np.log(_ODDS_TO_CALL))
    for rows, calls in (plain, True), (doubtful, False):
        yield Alarm.of("trigger", sample, _PATTERN_RISK * (rows & periods.on_probation), likely, calls)


def with_alarms(step: Step, alarms: list[Alarm], ledger_batch: np.ndarray) -> Step:
    """Rows on probation are judged afresh. One that leaves it stays held only on strong evidence."""
    verdicts = verdicts_on(np.concatenate([[], *(alarm.rows for alarm in alarms)]), step.verdicts)
    batch = ledger_batch[verdicts.index]
    is_alone = verdicts["incident"] == NO_INCIDENT
    is_kept = (batch <= last_settled(step)) & (verdicts["posterior"] > ROUTINE_ABOVE)
    verdicts.loc[is_alone, "risk"] = verdicts[["risk", "posterior"]].max(axis=1) * is_kept
    for alarm in alarms:
        is_higher = alarm.risk > verdicts["risk"][alarm.rows].to_numpy()
        verdicts.loc[alarm.rows[is_higher], "risk"] = alarm.risk[is_higher].astype(float)
        verdicts.loc[alarm.rows[is_higher], "likely"] = alarm.likely[is_higher]
    if np.count_nonzero(verdicts["risk"][is_alone]) < FEWEST_ROWS:
        verdicts.loc[is_alone, "risk"] = 0.0
    return replace(step, verdicts=verdicts)
