"""The tests by which new rows are held. That can be undone, so it takes less than calling a person does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from timberguard.guarding.judging.expected import crowd_of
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
_P_TO_HOLD, _P_TO_CALL = 0.02, 0.004
_ODDS_TO_CALL = 30_000
"""For a trigger. About 300 rules are tried."""
_FEWEST_TRIGGERED = 5
_TRIGGER_RISK = 0.75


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
    """Those that can name someone come first, and the one that looks furthest back comes last."""
    verdicts, labels = step.verdicts.loc[sample.positions], sample.labels
    on_probation = sample.batch > last_settled(step)
    in_doubt = [incident.number for incident in step.incidents if incident.status != "honest"]
    is_set_apart = ~on_probation & verdicts["incident"].isin(in_doubt).to_numpy()
    vouches = ~on_probation & ~is_set_apart & ~verdicts["held"].to_numpy()
    if len(sample.data.classes) < 2 or not vouches.any() or not on_probation.any():
        return

    everyone = np.ones(len(vouches), bool)
    past, present = crowd_of(sample, model, vouches), crowd_of(sample, model, everyone)
    before, now = (
        softened(with_copies(crowd.expected, labels.codes, labels.point, teaching))
        for crowd, teaching in ((past, vouches), (present, everyone))
    )
    rows = np.arange(len(vouches))
    likely = np.where(np.eye(before.shape[1], dtype=bool)[labels.codes], -1, before).argmax(axis=1)
    routine = 1 - before[rows, labels.codes] / now[rows, labels.codes]
    yield Alarm.of(
        "change", sample, routine * _beyond_the_usual(routine, on_probation, vouches), likely, False
    )

    yield from _of_reporters(sample, on_probation, past, present, likely)
    yield from _of_change("change", sample, Sides(on_probation, ~on_probation & ~is_set_apart))
    if (is_last := sample.batch == step.batch).any() and (on_probation & ~is_last).any():
        yield from _of_change("burst", sample, Sides(is_last, ~is_last & ~is_set_apart))
    yield from _of_triggers(sample, on_probation, vouches, softened(past.expected), likely)
    if step.anchor < last_settled(step):
        # Flips that are too few for any batch add up, against the rows that no attacker could reach.
        since = sample.batch > step.anchor
        found = _of_change("change", sample, Sides(since, ~since & ~is_set_apart))
        yield from (alarm._replace(is_recent=False) for alarm in found if alarm.calls)


def _beyond_the_usual(
    risk: np.ndarray, is_new: NDArray[np.bool_], is_old: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The riskiest new rows, down to where old rows reach such a risk half as often.

    A slip is unlikely whoever teaches, while a pattern makes itself likely once the new rows teach too. But
    more rows also make a better model, and the old rows show how much of the risk is due to that alone.
    """
    levels, usual = np.sort(risk[is_new & (risk > ROUTINE_ABOVE)]), np.sort(risk[is_old])
    expected = (len(usual) - usual.searchsorted(levels) + 1) * is_new.sum() / len(usual)
    return is_new & (risk >= levels[expected <= np.arange(len(levels), 0, -1) / 2].min(initial=np.inf))


def _of_change(kind: Kind, sample: Sample, sides: Sides) -> Iterator[Alarm]:
    labels = sample.labels
    if not sides.old.any():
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
        risk = ring.chances[labels.who] * (on_probation & (labels.codes == ring.target))
        stands = (ring.source, ring.target) in directions
        alarm = Alarm.of("ring", sample, risk, np.full(len(risk), ring.source), stands)
        yield alarm._replace(accounts=labels.ids[ring.members].tolist() if stands else [])
        alone[ring.members] &= not stands
    if (alone := alone & by_their_time.accused).any():
        doubt = 1 - by_the_past.expected[np.arange(len(likely)), labels.codes]
        alarm = Alarm.of("reporter", sample, doubt * (on_probation & alone[labels.who]), likely, True)
        yield alarm._replace(accounts=labels.ids[np.flatnonzero(alone)].tolist())


def _of_triggers(
    sample: Sample,
    on_probation: NDArray[np.bool_],
    vouches: NDArray[np.bool_],
    before: np.ndarray,
    likely: np.ndarray,
) -> Iterator[Alarm]:
    """Rare values that meet in rows of one label, which the past would not have given them."""
    labels = sample.labels
    doubtful, plain = np.zeros((2, len(vouches)), bool)
    for mark in new_marks(labels.data, labels.point, ~vouches, before, _FEWEST_TRIGGERED):
        doubtful |= mark.rows
        plain |= mark.rows & mark.is_striking & (mark.surprise > np.log(_ODDS_TO_CALL))
    for rows, calls in (plain, True), (doubtful, False):
        yield Alarm.of("trigger", sample, _TRIGGER_RISK * (rows & on_probation), likely, calls)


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
    return replace(step, verdicts=verdicts)
