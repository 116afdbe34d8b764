"""The sign of scattered flips: even the rows that most resemble a class often lack its label."""

import numpy as np
from scipy.special import betaincinv, chdtri, ndtri
from scipy.stats import rankdata

from timberguard.diagnostics.scan.curve import STRAY_RATE, Curve, Tally, fit_curve
from timberguard.diagnostics.scan.shift import TrialRepairs
from timberguard.diagnostics.scan.suspicion import Finding, Support, Suspicion, in_order_of

_FAIRLY_CLEAR, CLEAR = 0.58, 0.8
_CROWDED = 0.3
_PURER = 2 / 3  # of the rate of flips
_CONFIDENCE = 0.95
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
    # The curve says how many rows were flipped; margins after a round of repair say better which.
    odds = in_order_of(trials.early, curve.flip_odds(scores), suspicion.open)
    finding = Finding(suspicion.sharpened(odds), Support.FIRM)
    if abs(from_trusted := gains[tally.trusted].sum()) > significant:
        return finding if from_trusted > 0 else None
    support = _support(trials, curve, finding.clarity, is_strong=gains.sum() > _STRONG * significant)
    return Finding(finding.odds, support) if support else None


def rank_only(trials: TrialRepairs) -> Finding:
    """Odds for when nothing shows flips: suppose that there are a few."""
    scores, tally = _tally(trials.suspicion, trials.early + trials.late)
    odds = fit_curve(tally, _PRIOR_RATE, _PRIOR_RATE).flip_odds(scores) * trials.suspicion.open
    return Finding(odds, Support.NONE).unproven()


def _support(trials: TrialRepairs, curve: Curve, clarity: float, *, is_strong: bool) -> Support:
    """Classes that overlap widely can level off by nature, but their supposed flips are doubtful rows."""
    if clarity < (_FAIRLY_CLEAR if is_strong else CLEAR):
        # A class outnumbered even at its core is lost to any model, so a repair has little to spoil.
        return Support.FAINT if is_strong and curve.lost > 0.5 else Support.NONE
    # Rows flipped into the class level off too. They leave its own core pure, and its boundary uncrowded.
    may_be_target = trials.crowding(0) < _CROWDED and _least_impurity(trials.suspicion) < _PURER * curve.lost
    return Support.FAINT if may_be_target else Support.FIRM


def _least_impurity(suspicion: Suspicion) -> float:
    """An upper bound on the share of other labels in the purest core of the class that any view shows."""
    rows = suspicion.rows & ~suspicion.trusted
    order = np.argsort(-suspicion.resemblance(suspicion.labelled)[rows], axis=0)
    sizes = np.geomspace(1, len(order), 40).astype(int)
    others = np.cumsum(suspicion.open[rows][order], axis=0)[sizes - 1].min(axis=1)
    return betaincinv(others + 1, np.maximum(sizes - others, 1), _CONFIDENCE).min()


def _tally(suspicion: Suspicion, margins: np.ndarray) -> tuple[np.ndarray, Tally]:
    """Scores for every row, mostly from ranks: across a wide gap, any curve would fit two tight clumps."""
    rows = suspicion.rows
    ranks = ndtri(rankdata(margins[rows]) / (rows.sum() + 1))
    scores = np.zeros(len(rows))
    scores[rows] = _RANK_SHARE * ranks + (1 - _RANK_SHARE) * margins[rows] / (margins[rows].std() or 1)
    return scores, Tally.of(scores[rows], suspicion.labelled[rows], suspicion.trusted[rows])
