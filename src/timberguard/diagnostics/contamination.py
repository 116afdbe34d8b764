"""Whether rows of one class were given other labels, and which rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, ndtri
from scipy.stats import rankdata

from timberguard.diagnostics.ceiling import STRAY_RATE, Curve, Tally, fit_curve
from timberguard.diagnostics.smoothers import EVEN, SHARP, Views

_TRIAL_REPAIRS = 3
_TRIAL_RATE = 0.35
_PRIOR_RATE = 0.02  # ranks the rows when nothing is established
_FALSE_ALARM_RATE = 0.01
_FAIRLY_CLEAR, _CLEAR = 0.6, 0.8
_STRONG = 3  # times the evidence that is significant
_MOST_FIT_LOST_PER_FLIP = 1.0  # in log-likelihood
_ENOUGH_OF_THE_EVIDENCE = 0.75
_MANY_ROWS, _MANY_SHARE = 10, 0.05


@dataclass(frozen=True)
class Suspicion:
    """The supposition that some `open` rows belong to the class that `labelled` marks."""

    labelled: np.ndarray
    open: np.ndarray
    trusted: np.ndarray
    views: Views

    @property
    def rows(self) -> np.ndarray:
        return self.labelled | self.open | self.trusted

    def against(self, rows: np.ndarray) -> "Suspicion":
        """The same class, set against these rows only."""
        return replace(self, open=self.open & rows, trusted=self.trusted & (rows | self.labelled))

    def scores(self, blend: tuple[int, ...], flipped: np.ndarray | float = 0) -> np.ndarray:
        """How much each row resembles the class, if the open rows belong to it with these chances.

        They are normal scores of the ranks: across a gap, any curve would fit two tight clumps.
        """
        rows = self.rows
        scores = self.views.score((2.0 * (self.labelled + flipped) - 1) * rows, blend)
        scores[rows] = ndtri(rankdata(scores[rows]) / (rows.sum() + 1))
        return scores

    def tally(self, scores: np.ndarray) -> Tally:
        rows = self.rows
        return Tally.of(scores[rows], self.labelled[rows], self.trusted[rows])

    def odds(self, curve: Curve, scores: np.ndarray) -> np.ndarray:
        return np.where(self.open, curve.flip_odds(scores), 0)


@dataclass(frozen=True)
class Finding:
    """Each row's odds of having been flipped from the class, and whether the data shows any flips."""

    odds: np.ndarray
    established: bool


@dataclass(frozen=True)
class Evidence:
    """A curve with a ceiling, set against one without. Fits and gains are log-likelihoods."""

    odds: np.ndarray
    fit: float
    gain: float
    trusted_gain: float

    @classmethod
    def of(cls, suspicion: Suspicion, scores: np.ndarray) -> "Evidence":
        tally = suspicion.tally(scores)
        curve = fit_curve(tally)
        fits = curve.log_likelihoods(tally)
        gains = fits - fit_curve(tally, most_lost=STRAY_RATE).log_likelihoods(tally)
        return cls(suspicion.odds(curve, scores), fits.sum(), gains.sum(), gains[tally.trusted].sum())

    @property
    def flips(self) -> float:
        return chances(self.odds).sum()

    @property
    def clarity(self) -> float:
        """The mean chance that the curve gives to a flipped row."""
        return np.square(chances(self.odds)).sum() / self.flips


@dataclass(frozen=True)
class Standard:
    """What it takes to establish flips."""

    significant_gain: float

    @classmethod
    def for_sources(cls, count: int) -> "Standard":
        """Looking at several source classes gives more chances to be wrong than being told one."""
        return cls(chdtri(1, _FALSE_ALARM_RATE / count) / 2)

    def accepts(self, evidence: Evidence, first: Evidence) -> bool:
        """`first` is the evidence from the labels as given, before any trial repair."""
        if evidence.gain <= self.significant_gain:
            return False
        if abs(evidence.trusted_gain) > self.significant_gain:
            return evidence.trusted_gain > 0
        # A trial repair can swallow an honest subgroup, whose labels the first scores predicted well.
        if first.fit - evidence.fit > _MOST_FIT_LOST_PER_FLIP * evidence.flips:
            return False
        # Classes that overlap widely can level off by nature, but their supposed flips are doubtful rows.
        strong = evidence is first and evidence.gain > _STRONG * self.significant_gain
        return evidence.clarity > (_FAIRLY_CLEAR if strong else _CLEAR)


def chances(odds: np.ndarray) -> np.ndarray:
    return odds / (1 + odds)


def investigate(suspicion: Suspicion, codes: np.ndarray, standard: Standard) -> Finding:
    """Look for flips from one class.

    Classes that the features cannot tell apart cap each other's frequency, just as flips would. So each
    class that seems to hold many of the flips must also show them when set against the source alone.
    """
    scorings = _scores_under_repair(suspicion)
    odds = _established_odds(suspicion, standard, scorings)
    remaining = suspicion
    while odds is not None and (lookalikes := _lookalikes(remaining, odds, codes, standard)):
        remaining = remaining.against(~np.isin(codes, lookalikes))
        odds = _established_odds(remaining, standard) if remaining.open.any() else None
    if odds is not None:
        return Finding(odds, established=True)
    scores = np.mean(scorings, axis=0)
    prior = fit_curve(suspicion.tally(scores), least_lost=_PRIOR_RATE)
    return Finding(suspicion.odds(prior, scores), established=False)


def _scores_under_repair(suspicion: Suspicion) -> list[np.ndarray]:
    """Scores from the given labels, then from ever more repaired ones.

    Flips that sit together vouch for each other and pull their region's score down, where they pass
    for overlap. Supposing heavy flipping lifts them back among their class, and the ceiling shows.
    """
    scorings, scores = [suspicion.scores(SHARP)], suspicion.scores(EVEN)
    for _ in range(_TRIAL_REPAIRS):
        curve = fit_curve(suspicion.tally(scores), least_lost=_TRIAL_RATE)
        scores = suspicion.scores(EVEN, chances(suspicion.odds(curve, scores)))
        scorings.append(scores)
    return scorings


def _established_odds(
    suspicion: Suspicion, standard: Standard, scorings: list[np.ndarray] | None = None
) -> np.ndarray | None:
    rounds = [Evidence.of(suspicion, scores) for scores in scorings or _scores_under_repair(suspicion)]
    accepted = [evidence for evidence in rounds if standard.accepts(evidence, first=rounds[0])]
    # Every trial repair blurs the class boundary, so stop once they add little.
    enough = _ENOUGH_OF_THE_EVIDENCE * max((evidence.gain for evidence in accepted), default=0)
    return next((evidence.odds for evidence in accepted if evidence.gain >= enough), None)


def _lookalikes(suspicion: Suspicion, odds: np.ndarray, codes: np.ndarray, standard: Standard) -> list[int]:
    if len(np.unique(codes[suspicion.open])) == 1:
        return []
    many = max(_MANY_ROWS, _MANY_SHARE * suspicion.labelled.sum())
    return [
        code
        for code in np.flatnonzero(np.bincount(codes, chances(odds)) > many).tolist()
        if _established_odds(suspicion.against(codes == code), standard) is None
    ]
