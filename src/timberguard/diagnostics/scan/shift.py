"""The sign of aimed flips: the labels draw the class boundary through one class, not between the two.

An attacker who mixes up the outer part of a class leaves its core pure, so no ceiling shows. But let the
class take back the rows on its side of the midpoint, and refit: the boundary moves out and then settles,
with many rows taken back and hardly any of the class's own rows left behind.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from timberguard.diagnostics.scan.smoothers import EVEN, SHARP
from timberguard.diagnostics.scan.suspicion import Finding, Support, Suspicion

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 10
_STEEPNESS = 12  # log-odds per unit of margin
_FAR = 0.25  # of margin: halfway from the boundary to the other class
_MOST_LEFT_FAR = 0.095
_MOST_GROWTH = 1.1
_NEAR = 0.15
_MOST_EXPLAINED = 0.92
_ENOUGH_TRUSTED = 10


class _Gap(NamedTuple):
    """What a settled boundary must show, to count as lying between the classes."""

    least_taken_per_left: float
    most_crowding: float
    most_crowding_kept: float
    most_cut_kept: float


# Either the boundary has left the crowd, or it parts far fewer neighbours than the labels do.
_GAPS = _Gap(4, 0.19, 0.75, 0.68), _Gap(7, 0.24, 1.5, 0.45)


@dataclass(frozen=True)
class TrialRepairs:
    """Margins from the labels as given, then after each round of repair.

    A margin is 0 midway between the class's mean score and that of the rest, and 0.5 at the class's mean.
    Repairs follow the even blend of the views, which sees past a pocket of flips; the sharp one judges them.
    """

    suspicion: Suspicion
    even: list[np.ndarray]
    sharp: list[np.ndarray]
    settled: bool

    @classmethod
    def run(cls, suspicion: Suspicion) -> "TrialRepairs":
        even, sharp = [], []
        taken: list[int] = []
        settled = False
        membership = suspicion.labelled.astype(float)
        while not settled and len(taken) < _MOST_ROUNDS:
            views = suspicion.resemblance(membership)
            even.append(_margins(views @ EVEN, membership, suspicion.rows))
            sharp.append(_margins(views @ SHARP, membership, suspicion.rows))
            membership = _membership(suspicion, even[-1])
            taken.append(int(np.sum(sharp[-1][suspicion.open] > 0)))
            settled = len(taken) >= _FEWEST_ROUNDS and bool(taken[-1] <= _MOST_GROWTH * taken[-2])
        return cls(suspicion, even, sharp, settled)

    def crowding(self, step: int) -> float:
        """Rows near the boundary after this many repairs, for each row on its smaller side."""
        margins = self.sharp[step][self.suspicion.rows]
        return np.sum(np.abs(margins) < _NEAR) / max(min(np.sum(margins > 0), np.sum(margins < 0)), 1)

    @property
    def pull(self) -> float:
        """The strength of the claim: it grows with the rows taken back and the emptiness of the gap."""
        taken = np.count_nonzero(self.sharp[-1][self.suspicion.open] > 0)
        return taken / np.sqrt(self.crowding(-1) + 0.01) if self.settled else 0

    @property
    def early(self) -> np.ndarray:
        """Margins that stay close to the given labels."""
        return (self.sharp[0] + self.even[1]) / 2

    @property
    def late(self) -> np.ndarray:
        """Margins that follow the repaired labels."""
        return (self.even[-2] + self.sharp[-1]) / 2


def find_shift(trials: TrialRepairs) -> Finding | None:
    shown = _trusted_verdict(trials.suspicion, trials.sharp[-1] > 0)
    if shown is None:
        shown = trials.settled and _explained(trials) < _MOST_EXPLAINED and _is_in_gap(trials)
    odds = np.exp(_STEEPNESS * trials.late.clip(-10, 10)) * trials.suspicion.open
    return Finding(trials.suspicion.sharpened(odds), Support.FIRM) if shown else None


def _is_in_gap(trials: TrialRepairs) -> bool:
    """Between classes that blend honestly the boundary moves too, but it finds no gap."""
    suspicion = trials.suspicion
    repaired = suspicion.labelled | (suspicion.open & (trials.sharp[-1] > 0))
    return any(
        _lopsidedness(trials) > gap.least_taken_per_left
        and trials.crowding(-1) <= min(gap.most_crowding, gap.most_crowding_kept * trials.crowding(0))
        and suspicion.cut(repaired) <= gap.most_cut_kept * suspicion.cut(suspicion.labelled)
        for gap in _GAPS
    )


def _lopsidedness(trials: TrialRepairs) -> float:
    """Rows taken back for each row left behind; 0 if honest overlap, which leaves both, could explain it."""
    suspicion, margins = trials.suspicion, trials.sharp[-1]
    own = margins[suspicion.labelled]
    taken, left = np.sum(margins[suspicion.open] > 0), np.sum(own < 0)
    beyond_chance = binom.cdf(left, taken + left, 1 / 3) < suspicion.significance
    # The more of the class is said to be flipped, the cleaner the split that must come of it.
    is_clean = np.mean(own < -_FAR) < _MOST_LEFT_FAR * (len(own) / (len(own) + taken)) ** 2
    return taken / max(left, 1) if beyond_chance and is_clean else 0


def _explained(trials: TrialRepairs) -> float:
    """How well the given labels tell the rows taken back from the class: near 1 for an honest subgroup."""
    membership = _membership(trials.suspicion, trials.sharp[-1])
    return roc_auc_score(trials.suspicion.labelled, trials.sharp[0], sample_weight=membership)


def _trusted_verdict(suspicion: Suspicion, inside: np.ndarray) -> bool | None:
    """Without flips, trusted rows of the other classes fall inside the boundary as often as open rows."""
    witnesses = inside[suspicion.trusted & ~suspicion.labelled]
    rate = inside[suspicion.open].mean()
    expected = rate * len(witnesses)
    if witnesses.sum() > expected / 2:
        return False if expected >= _ENOUGH_TRUSTED else None
    return True if binom.cdf(witnesses.sum(), len(witnesses), rate) < suspicion.significance else None


def _membership(suspicion: Suspicion, margins: np.ndarray) -> np.ndarray:
    return suspicion.labelled + suspicion.open * expit(_STEEPNESS * margins)


def _margins(scores: np.ndarray, membership: np.ndarray, rows: np.ndarray) -> np.ndarray:
    inside, outside = (np.average(scores, weights=share * rows) for share in (membership, 1 - membership))
    if inside <= outside:  # the features say nothing about the class
        return np.zeros(len(scores))
    return (scores - (inside + outside) / 2) / (inside - outside)
