"""Every kind of evidence that a table allows."""

from dataclasses import replace

import numpy as np

from timberguard.data import Dataset
from timberguard.labels.evidence.backdoor import backdoor_evidence
from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.onset import time_evidence
from timberguard.labels.evidence.reporters import reporter_evidence
from timberguard.labels.evidence.trusted import trusted_evidence
from timberguard.labels.predictions import OutOfFoldPredictor

_FEW = 0.1


def gather(
    data: Dataset,
    predictor: OutOfFoldPredictor,
    *,
    trusted: Dataset | None = None,
    source: int | None = None,
    target: int | None = None,
    seed: int,
) -> list[Evidence]:
    """`source` and `target` are class codes: the user's claim of the way in which flips run."""
    if len(data.classes) < 2:
        return []
    found = []
    if data.reporters is not None:
        found.append(reporter_evidence(data, predictor))
    if data.times is not None:
        found.append(time_evidence(data, predictor, seed))
    if len(found) == 2 and _is_drift(*found):
        summary = f"{found[0].summary} The others do not contradict them at that time, so it may be drift."
        found[0] = replace(found[0], outcome=Outcome.DISPUTED, summary=summary)
    if trusted is not None:
        found.append(trusted_evidence(data, trusted, seed))
    found.append(backdoor_evidence(data, predictor, seed))
    return [_as_claimed(evidence, data, source, target) for evidence in found]


def _is_drift(reporters: Evidence, time: Evidence) -> bool:
    """Whether the accused only worked after a change that the other reporters of that time share."""
    if not (reporters.found and time.found) or reporters.scope is None or time.scope is None:
        return False
    accused, others = time.scope & reporters.scope, time.scope & ~reporters.scope
    if reporters.risk[accused].sum() <= reporters.risk[reporters.scope].sum() / 2:
        return False
    return bool(
        others.sum() < _FEW * accused.sum() or time.risk[others].mean() > time.risk[accused].mean() / 2
    )


def _as_claimed(evidence: Evidence, data: Dataset, source: int | None, target: int | None) -> Evidence:
    """Only flips in the named direction are repaired, and a change in that direction is no drift."""
    fits = np.ones(len(data), dtype=bool)
    if source is not None:
        fits &= evidence.likely == source
    if target is not None:
        fits &= data.codes == target
    claimed = replace(evidence, risk=evidence.risk * fits)
    is_main = np.square(claimed.risk).sum() > np.square(evidence.risk).sum() / 2
    if evidence.outcome == Outcome.POISONED:
        return claimed
    if evidence.found and source is not None and is_main and evidence.kind in ("time", "trusted"):
        return replace(claimed, outcome=Outcome.POISONED)
    return evidence
