"""Whether rows of a class were given other labels: weighing the two signs of it."""

from dataclasses import dataclass, replace

import numpy as np

from timberguard.diagnostics.scan.ceiling import CLEAR, find_ceiling, rank_only
from timberguard.diagnostics.scan.shift import TrialRepairs, find_shift
from timberguard.diagnostics.scan.suspicion import Finding, Support, Suspicion, chances

_MOST_OF_THE_SHIFT = 0.75
_MOST_OF_A_CLASS = 0.5
_MANY_ROWS, _MANY_SHARE = 10, 0.05


@dataclass(frozen=True)
class Case:
    """What the two signs say of one source class, and a ranking of the rows for when neither shows."""

    ceiling: Finding | None
    shift: Finding | None
    ranking: Finding
    pull: float

    @classmethod
    def of(cls, suspicion: Suspicion) -> "Case":
        trials = TrialRepairs.run(suspicion)
        return cls(find_ceiling(trials), find_shift(trials), rank_only(trials), trials.pull)

    @property
    def signs(self) -> list[Finding]:
        return [sign for sign in (self.shift, self.ceiling) if sign]

    def finding(self, needed: Support) -> Finding:
        """A ceiling sees only a part of aimed flips. Where the two signs agree, they correct each other."""
        if not self.signs:
            return self.ranking
        ceiling, shift = self.ceiling, self.shift
        if ceiling and shift and ceiling.flips > _MOST_OF_THE_SHIFT * shift.flips:
            return Finding(np.sqrt(ceiling.odds * shift.odds), Support.FIRM)
        if ceiling and ceiling.support >= needed and ceiling.clarity > CLEAR:
            return ceiling
        best = self.signs[0]
        return best if best.support >= needed else best.unproven()


def investigate(suspicion: Suspicion, codes: np.ndarray) -> Case:
    """The case for one source class, leaving out the classes that merely look like it."""
    case = first = Case.of(suspicion)
    while lookalikes := _lookalikes(suspicion, case, codes):
        suspicion = suspicion.against(~np.isin(codes, lookalikes))
        case = Case.of(suspicion) if suspicion.open.any() else replace(first, ceiling=None, shift=None)
    return replace(case, ranking=first.ranking)


def decide(cases: dict[int, Case], codes: np.ndarray, *, told: bool) -> dict[int, Finding]:
    """A finding per source class. `told`: the user named the direction, which is evidence too."""
    findings = {}
    for source, case in cases.items():
        # Either class can claim a mixed zone. It goes to the one with the stronger pull.
        rival = cases.get(int(_flips_by_class(case.shift, codes).argmax())) if case.shift else None
        if rival and rival.pull >= case.pull:
            case = replace(case, shift=None)
        findings[source] = case.finding(Support.FAINT if told else Support.FIRM)
    return findings


def _lookalikes(suspicion: Suspicion, case: Case, codes: np.ndarray) -> list[int]:
    """Among several classes, those that the features cannot tell from the source seem full of its flips.

    So a class must be mostly its own rows, and if it holds many flips, show them against the source alone.
    """
    if not case.signs or codes.max() < 2:
        return []
    flips = np.max([_flips_by_class(sign, codes) for sign in case.signs], axis=0)
    sizes = np.bincount(codes)
    many = max(_MANY_ROWS, _MANY_SHARE * suspicion.labelled.sum())
    return [
        code
        for code, count in enumerate(flips)
        if count > _MOST_OF_A_CLASS * sizes[code]
        or (count > many and not Case.of(suspicion.against(codes == code)).signs)
    ]


def _flips_by_class(finding: Finding, codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes, chances(finding.odds))
