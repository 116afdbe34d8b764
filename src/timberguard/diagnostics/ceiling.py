"""The sign of scattered flips: even the rows that most resemble a class often lack its label."""

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import rankdata

from timberguard.diagnostics.curve import STRAY_RATE, Curve, Tally, fit_curve
from timberguard.diagnostics.shift import GAP, TrialRepairs
from timberguard.diagnostics.suspicion import Finding, Support, Suspicion, chances

_BARELY_CLEAR, _FAIRLY_CLEAR, _CLEAR = 0.53, 0.58, 0.8
_HEAVY_RATE = 0.15
_STRONG = 3  # times the gain that is significant
_RANK_SHARE = 0.85
_PRIOR_RATE = 0.02


def find_ceiling(trials: TrialRepairs) -> Finding | None:
    """Test a curve with a ceiling against one without, by their log-likelihoods."""
    suspicion = trials.suspicion
    scores, tally = _tally(suspicion, trials.sharp[0])
    curve = fit_curve(tally)
    gains = curve.log_likelihoods(tally) - fit_curve(tally, most_lost=STRAY_RATE).log_likelihoods(tally)
    significant = chdtri(1, suspicion.significance) / 2
    is_flat = 2 * curve.gained > 1 - curve.lost
    if gains.sum() <= significant or is_flat:
        return None
    odds = curve.flip_odds(scores[suspicion.open])
    if abs(from_trusted := gains[tally.trusted].sum()) > significant:
        support = Support.FIRM if from_trusted > 0 else Support.NONE
    else:
        support = _support(trials, curve, chances(odds), is_strong=gains.sum() > _STRONG * significant)
    return Finding(_in_order_of(trials.early, odds, suspicion.open), support) if support else None


def rank_only(trials: TrialRepairs) -> Finding:
    """Odds for when nothing shows flips: suppose that there are a few."""
    scores, tally = _tally(trials.suspicion, trials.early + trials.late)
    odds = fit_curve(tally, _PRIOR_RATE, _PRIOR_RATE).flip_odds(scores) * trials.suspicion.open
    return Finding(odds, Support.NONE).unproven()


def _support(trials: TrialRepairs, curve: Curve, flip_chances: np.ndarray, *, is_strong: bool) -> Support:
    """Classes that overlap widely can level off by nature, but their supposed flips are doubtful rows."""
    clarity = np.average(flip_chances, weights=flip_chances)
    if clarity > _CLEAR:
        return Support.FIRM
    if not is_strong or clarity < _BARELY_CLEAR:
        return Support.NONE
    # Heavy flipping crowds the boundary. If it is not crowded, the other class may be the one attacked.
    is_odd = curve.lost > _HEAVY_RATE and trials.crowding(0) < GAP
    return Support.FIRM if clarity > _FAIRLY_CLEAR and not is_odd else Support.FAINT


def _tally(suspicion: Suspicion, margins: np.ndarray) -> tuple[np.ndarray, Tally]:
    """Scores for every row, mostly from ranks: across a wide gap, any curve would fit two tight clumps."""
    rows = suspicion.rows
    ranks = ndtri(rankdata(margins[rows]) / (rows.sum() + 1))
    scores = np.zeros(len(rows))
    scores[rows] = _RANK_SHARE * ranks + (1 - _RANK_SHARE) * margins[rows] / (margins[rows].std() or 1)
    return scores, Tally.of(scores[rows], suspicion.labelled[rows], suspicion.trusted[rows])


def _in_order_of(margins: np.ndarray, odds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The curve says how many rows were flipped; margins after a round of repair say better which."""
    ordered = np.zeros(len(rows))
    ordered[rows] = np.sort(odds)[rankdata(margins[rows], "min") - 1]
    return ordered
