"""The sign of aimed flips: the labels draw the class boundary through one class, not between the two.

An attacker who mixes up the outer part of a class leaves its core pure, so no ceiling shows. But let the
class take back the rows on its side of the midpoint, and refit: the boundary moves out and then settles,
with many rows taken back and hardly any of the class's own rows left behind.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

from timberguard.diagnostics.smoothers import EVEN, SHARP
from timberguard.diagnostics.suspicion import Finding, Suspicion

_ROUNDS = 4
_STEEPNESS = 12  # log-odds per unit of margin
_LOPSIDED = 4  # rows taken back for each row left behind
_FAR = 0.25  # of margin: halfway from the boundary to the other class
_MOST_LEFT_FAR = 0.06
_MOST_GROWTH = 1.3
_NEAR = 0.15
_CROWDING, _CROWDING_IF_TOLD = (0.17, 0.85), (0.24, 1.25)  # the most; and the most for each unit at the start
_MOST_EXPLAINED = 0.93
_ENOUGH_TRUSTED = 10


@dataclass(frozen=True)
class TrialRepairs:
    """Margins from the labels as given, then after each round of repair.

    A margin is 0 midway between the class's mean score and that of the rest, and 0.5 at the class's mean.
    Repairs follow the even blend of the views, which sees past a pocket of flips; the sharp one judges them.
    """

    suspicion: Suspicion
    even: list[np.ndarray]
    sharp: list[np.ndarray]

    @classmethod
    def run(cls, suspicion: Suspicion) -> "TrialRepairs":
        even, sharp = [], []
        membership = suspicion.labelled.astype(float)
        for _ in range(_ROUNDS):
            views = suspicion.resemblance(membership)
            even.append(_margins(views @ EVEN, membership, suspicion.rows))
            sharp.append(_margins(views @ SHARP, membership, suspicion.rows))
            membership = _membership(suspicion, even[-1])
        return cls(suspicion, even, sharp)

    @property
    def early(self) -> np.ndarray:
        """Margins that stay close to the given labels."""
        return (self.sharp[0] + self.even[1]) / 2

    @property
    def late(self) -> np.ndarray:
        """Margins that follow the repaired labels."""
        return (self.even[2] + self.sharp[3]) / 2


def find_shift(trials: TrialRepairs) -> Finding | None:
    suspicion = trials.suspicion
    verdict = _trusted_verdict(suspicion, trials.sharp[2] > 0)
    if not (_settles(trials) if verdict is None else verdict):
        return None
    return Finding(np.exp(_STEEPNESS * trials.late.clip(-10, 10)) * suspicion.open, "shift")


def _settles(trials: TrialRepairs) -> bool:
    return _is_one_sided(trials) and _reaches_a_gap(trials) and _explained(trials) < _MOST_EXPLAINED


def _is_one_sided(trials: TrialRepairs) -> bool:
    """Honest overlap leaves rows on the wrong side in both classes."""
    suspicion, margins = trials.suspicion, trials.sharp[2]
    own = margins[suspicion.labelled]
    taken, left = np.sum(margins[suspicion.open] > 0), np.sum(own < 0)
    beyond_chance = binom.cdf(left, taken + left, 1 / 3) < suspicion.significance
    # The more of the class is said to be flipped, the cleaner the split that must come of it.
    most_left_far = _MOST_LEFT_FAR * len(own) / (len(own) + taken)
    return bool(taken > _LOPSIDED * left and beyond_chance and np.mean(own < -_FAR) < most_left_far)


def _reaches_a_gap(trials: TrialRepairs) -> bool:
    """The boundary stops, where few rows are. Between classes that blend it would creep on."""
    suspicion = trials.suspicion
    taken, taken_next = (np.sum(margins[suspicion.open] > 0) for margins in trials.sharp[-2:])
    before, after = (_crowding(trials.sharp[round][suspicion.rows]) for round in (0, -1))
    most, most_change = _CROWDING_IF_TOLD if suspicion.told else _CROWDING
    return bool(taken_next < _MOST_GROWTH * taken and after < min(most, most_change * before))


def _crowding(margins: np.ndarray) -> float:
    """Rows near the boundary, for each row on its smaller side."""
    return np.sum(np.abs(margins) < _NEAR) / max(min(np.sum(margins > 0), np.sum(margins < 0)), 1)


def _explained(trials: TrialRepairs) -> float:
    """How well the given labels tell the rows taken back from the class: near 1 for an honest subgroup."""
    membership = _membership(trials.suspicion, trials.sharp[2])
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
