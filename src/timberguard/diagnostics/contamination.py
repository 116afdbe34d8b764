"""Whether rows of a class were given other labels: weighing the two signs of it."""

import numpy as np

from timberguard.diagnostics.ceiling import find_ceiling, rank_only
from timberguard.diagnostics.shift import TrialRepairs, find_shift
from timberguard.diagnostics.suspicion import Finding, Suspicion, chances

_MOST_OF_THE_SHIFT = 0.75
_MANY_ROWS, _MANY_SHARE = 10, 0.05


def investigate(suspicion: Suspicion, codes: np.ndarray) -> tuple[Finding, Finding]:
    """The finding for one source class, and the mere ranking that it is if nothing shows flips.

    Classes that the features cannot tell apart cap each other's frequency, just as flips would. So each
    class that seems to hold many of the flips must also show them when set against the source alone.
    """
    trials = TrialRepairs.run(suspicion)
    finding, ranking = _find(trials), rank_only(trials)
    while finding and (lookalikes := _lookalikes(suspicion, finding, codes)):
        suspicion = suspicion.against(~np.isin(codes, lookalikes))
        finding = _find(TrialRepairs.run(suspicion)) if suspicion.open.any() else None
    return finding or ranking, ranking


def reconcile(results: list[tuple[Finding, Finding]]) -> list[Finding]:
    """One finding per source. Either class can claim a mixed zone, so only the largest shift stands."""
    findings = [finding for finding, _ in results if finding.sign]
    largest = max(findings, key=lambda finding: finding.flips, default=None)
    return [
        ranking if finding.sign == "shift" and finding is not largest else finding
        for finding, ranking in results
    ]


def _find(trials: TrialRepairs) -> Finding | None:
    """A ceiling counts scattered flips best, but sees only a part of aimed ones."""
    ceiling, shift = find_ceiling(trials), find_shift(trials)
    if ceiling and shift and ceiling.flips > _MOST_OF_THE_SHIFT * shift.flips:
        return ceiling
    return shift or ceiling


def _lookalikes(suspicion: Suspicion, finding: Finding, codes: np.ndarray) -> list[int]:
    if len(np.unique(codes[suspicion.open])) == 1:
        return []
    many = max(_MANY_ROWS, _MANY_SHARE * suspicion.labelled.sum())
    return [
        code
        for code in np.flatnonzero(np.bincount(codes, chances(finding.odds)) > many).tolist()
        if not _find(TrialRepairs.run(suspicion.against(codes == code)))
    ]
