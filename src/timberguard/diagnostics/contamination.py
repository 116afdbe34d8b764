"""Whether rows of one class were given other labels, and which rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from timberguard.diagnostics.ceiling import STRAY_RATE, Curve, Tally, fit_curve

_TRIAL_REPAIRS = 3
_TRIAL_RATE = 0.35
_FALSE_ALARM_RATE = 0.01
_LEAST_PRECISION = 0.6
_MOST_FIT_LOST_PER_FLIP = 1.0  # in log-likelihood
_ENOUGH_OF_THE_EVIDENCE = 0.75
_PRIOR_RATE = 0.02  # ranks the rows when nothing is established


@dataclass(frozen=True)
class Suspicion:
    """The supposition that some `open` rows belong to the class that `labelled` marks."""

    labelled: np.ndarray
    open: np.ndarray
    trusted: np.ndarray

    def tally(self, scores: np.ndarray) -> Tally:
        rows = self.labelled | self.open | self.trusted
        return Tally.of(scores[rows], self.labelled[rows], self.trusted[rows])

    def odds(self, curve: Curve, scores: np.ndarray) -> np.ndarray:
        return np.where(self.open, curve.flip_odds(scores), 0)


@dataclass(frozen=True)
class Finding:
    """Each row's odds of having been flipped from the class, and whether the data shows any flips."""

    odds: np.ndarray
    established: bool
    evidence: float = 0.0


def investigate(suspicion: Suspicion, score: Callable[[np.ndarray], np.ndarray], tests: int) -> Finding:
    """`score` maps memberships in the class to out-of-sample scores; `tests` classes are investigated."""
    scorings = _scores_under_repair(suspicion, score)
    first = suspicion.tally(scorings[0])
    best_fit = fit_curve(first).log_likelihoods(first).sum()
    needed = chdtri(1, _FALSE_ALARM_RATE / tests) / 2
    findings = [_weigh(suspicion, scores, best_fit, needed) for scores in scorings]
    if established := [finding for finding in findings if finding.established]:
        # Every trial repair blurs the class boundary, so stop once they add little.
        enough = _ENOUGH_OF_THE_EVIDENCE * max(finding.evidence for finding in established)
        return next(finding for finding in established if finding.evidence >= enough)
    scores = np.mean(scorings, axis=0)
    curve = fit_curve(suspicion.tally(scores), _PRIOR_RATE, _PRIOR_RATE)
    return Finding(suspicion.odds(curve, scores), established=False)


def _scores_under_repair(suspicion: Suspicion, score: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
    """Scores from the given labels, then from ever more repaired ones.

    Flips that sit together vouch for each other and pull their region's score down, where they pass
    for overlap. Supposing heavy flipping lifts them back among their class, and the ceiling shows.
    """
    scorings = [score(suspicion.labelled.astype(float))]
    for _ in range(_TRIAL_REPAIRS):
        odds = suspicion.odds(fit_curve(suspicion.tally(scorings[-1]), _TRIAL_RATE), scorings[-1])
        scorings.append(score(suspicion.labelled + odds / (1 + odds)))
    return scorings


def _weigh(suspicion: Suspicion, scores: np.ndarray, best_fit: float, needed: float) -> Finding:
    """Test a curve with a ceiling against one without. `needed` is a gain in log-likelihood."""
    tally = suspicion.tally(scores)
    curve = fit_curve(tally)
    fits = curve.log_likelihoods(tally)
    gains = fits - fit_curve(tally, most_lost=STRAY_RATE).log_likelihoods(tally)
    odds = suspicion.odds(curve, scores)
    chances = odds / (1 + odds)
    # Classes that overlap widely can level off by nature. Their supposed flips are then mostly
    # doubtful rows, where real flips are mostly clear ones.
    clear = chances @ chances > _LEAST_PRECISION * chances.sum()
    # A trial repair can also swallow an honest subgroup, whose labels the first scores predicted well.
    unexplained = best_fit - fits.sum() < _MOST_FIT_LOST_PER_FLIP * chances.sum()
    from_trusted = gains[tally.trusted].sum()
    credible = from_trusted > 0 if abs(from_trusted) > needed else clear and unexplained
    return Finding(odds, bool(gains.sum() > needed and credible), gains.sum())
