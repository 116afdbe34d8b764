"""Whether rows of a class were given other labels: weighing the two signs of it."""

from dataclasses import dataclass

import numpy as np

from timberguard.diagnostics.ceiling import find_ceiling, rank_only
from timberguard.diagnostics.shift import TrialRepairs, find_shift
from timberguard.diagnostics.suspicion import Finding, Sign, Suspicion, chances

_MOST_OF_THE_SHIFT = 0.75
_MANY_ROWS, _MANY_SHARE = 10, 0.05


@dataclass(frozen=True)
class Case:
    """What the two signs say of one source class, and a ranking of the rows for when neither shows."""

    ceiling: Finding | None
    shift: Finding | None
    ranking: Finding

    @classmethod
    def of(cls, suspicion: Suspicion) -> "Case":
        trials = TrialRepairs.run(suspicion)
        return cls(find_ceiling(trials), find_shift(trials), rank_only(trials))

    @property
    def claim(self) -> Finding | None:
        """A ceiling sees only a part of aimed flips. Where the two signs agree, they correct each other."""
        if self.ceiling and self.shift and self.ceiling.flips > _MOST_OF_THE_SHIFT * self.shift.flips:
            return Finding(np.sqrt(self.ceiling.odds * self.shift.odds), Sign.CEILING)
        return self.shift or self.ceiling

    def verdict(self, *, is_largest: bool, told: bool) -> Finding:
        claim = self.claim
        # Either class can claim a mixed zone, so a shift stands only if no other claim is larger.
        if claim is None or (claim is self.shift and not is_largest):
            return self.ceiling or self.ranking
        if claim.sign is Sign.FAINT_SHIFT and not told:
            return self.ceiling or Finding(claim.odds / (2 + claim.odds), Sign.NONE)  # half the chance
        return claim


def investigate(suspicion: Suspicion, codes: np.ndarray) -> Case:
    """The case for one source class.

    Classes that the features cannot tell apart cap each other's frequency, just as flips would. So each
    class that seems to hold many of the flips must also show them when set against the source alone.
    """
    case = first = Case.of(suspicion)
    while (claim := case.claim) and (lookalikes := _lookalikes(suspicion, claim, codes)):
        suspicion = suspicion.against(~np.isin(codes, lookalikes))
        if not suspicion.open.any():
            return Case(None, None, first.ranking)
        case = Case.of(suspicion)
    return Case(case.ceiling, case.shift, first.ranking)


def decide(cases: list[Case], *, told: bool) -> list[Finding]:
    """One finding per case. `told`: the user named the direction, which is evidence too."""
    sizes = [claim.flips if (claim := case.claim) else 0 for case in cases]
    return [
        case.verdict(is_largest=bool(place == np.argmax(sizes)), told=told)
        for place, case in enumerate(cases)
    ]


def _lookalikes(suspicion: Suspicion, claim: Finding, codes: np.ndarray) -> list[int]:
    if len(np.unique(codes[suspicion.open])) == 1:
        return []
    many = max(_MANY_ROWS, _MANY_SHARE * suspicion.labelled.sum())
    heavy = np.flatnonzero(np.bincount(codes, chances(claim.odds)) > many).tolist()
    return [code for code in heavy if not Case.of(suspicion.against(codes == code)).claim]
