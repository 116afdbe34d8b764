"""The frequency of a label along a score, and how often the label was lost.

Along a score, the chance that a row truly belongs to the class is a logistic curve q. Overlap between
classes only makes that curve shallow: it still rises to 1. Flips scale it down, so that

    P(row carries the label) = (1 - lost) * q + gained * (1 - q)

levels off at a ceiling below 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

STRAY_RATE = 0.002  # wrong labels that any data may hold; they are no evidence of anything
_BINS = 256
_STEEPEST = 50


@dataclass(frozen=True)
class Tally:
    """Rows counted in narrow bins of a standardised score, so that a fit costs the same for any size."""

    scores: np.ndarray
    trusted: np.ndarray
    labelled: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, labelled: np.ndarray, trusted: np.ndarray) -> "Tally":
        edges = np.linspace(scores.min(), scores.max(), _BINS)
        bins = 2 * np.searchsorted(edges, scores) + trusted
        rows = np.bincount(bins)
        used = np.flatnonzero(rows)
        hits = np.bincount(bins, labelled)[used]
        return cls(np.bincount(bins, scores)[used] / rows[used], used % 2 == 1, hits, rows[used] - hits)


@dataclass(frozen=True)
class Curve:
    slope: float
    offset: float
    gained: float
    lost: float

    def flip_odds(self, scores: np.ndarray) -> np.ndarray:
        """For rows without the label, the odds that they had it."""
        return self.lost / (1 - self.gained) * np.exp(np.clip(self.slope * scores + self.offset, -200, 200))

    def log_likelihoods(self, tally: Tally) -> np.ndarray:
        """One for each bin."""
        chance = self._chances(tally)[1]
        return tally.labelled * np.log(chance) + tally.others * np.log1p(-chance)

    def gradient(self, tally: Tally) -> np.ndarray:
        """Of the summed log-likelihood, in the order of the fields."""
        truly, chance = self._chances(tally)
        by_chance = tally.labelled / chance - tally.others / (1 - chance)
        exposed = ~tally.trusted
        by_logit = by_chance * (1 - exposed * (self.gained + self.lost)) * truly * (1 - truly)
        by_noise = by_chance * exposed
        return np.array([by_logit @ tally.scores, by_logit.sum(), by_noise @ (1 - truly), -by_noise @ truly])

    def _chances(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        truly = expit(self.slope * tally.scores + self.offset)
        gained, lost = (np.where(tally.trusted, STRAY_RATE, rate) for rate in (self.gained, self.lost))
        return truly, (1 - lost) * truly + gained * (1 - truly)


def fit_curve(tally: Tally, least_lost: float = STRAY_RATE, most_lost: float = 0.9) -> Curve:
    """The likeliest curve. The likelihood can peak at a shallow curve and at a steep one, so try both."""
    rows = tally.labelled + tally.others
    rank = np.searchsorted(np.cumsum(rows), tally.others.sum()).clip(max=len(rows) - 1)
    bounds = [(0, _STEEPEST), (None, None), (STRAY_RATE, 0.5), (least_lost, most_lost)]

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        curve = Curve(*values)
        return -curve.log_likelihoods(tally).sum() / rows.sum(), -curve.gradient(tally) / rows.sum()

    starts = [
        [slope, -slope * tally.scores[rank], gained, np.clip(lost, least_lost, most_lost)]
        for slope, gained, lost in [(1.5, 0.01, 0.02), (5, 0.05, 0.3)]
    ]
    fits = [minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds) for start in starts]
    return Curve(*min(fits, key=lambda fit: fit.fun).x)
