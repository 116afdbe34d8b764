"""What labels alone can show: one kind of wrong label, far more often than people slip.

There are two signs. In honest data the rows that most resemble a class nearly all carry its label, and flips
make that share level off lower: the *anchor-point* estimate of a noise rate (Liu and Tao 2016). Tight
clusters have no "most" and "least", so there the sign is a *gap* between the classes, with wrong labels
spread evenly on each side.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from timberguard.labels.evidence.finding import Evidence, Outcome
from timberguard.labels.evidence.shapes import rests_on_one_column, straight_cut
from timberguard.labels.model.confusion import normalised
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import Crowd, Noise, capped, fit_noise

_STRAY_RATE = 0.02
"""An honest class may lose this share more than people slip in general."""
_SEPARATED = 0.9
"""Below this separation, honest overlap and flips look alike."""
_FALSE_ALARMS = 0.005
_SEGMENT_RATE = 0.15
"""Honest risk factors often leave more than this share of a segment with the other label."""


class _Fits(NamedTuple):
    free: Noise
    honest: Noise
    most_lost: float
    """The share that a class may lose honestly."""


class _Sign(NamedTuple):
    rates: np.ndarray
    truth: np.ndarray
    """Each point's chance of each true class."""
    directions: np.ndarray
    """Those in which the rates cannot be put down to slips, overlap or a risk factor."""


def labels_evidence(labels: GivenLabels) -> tuple[Evidence, Crowd]:
    """Also the crowd that best explains the labels. It is an honest one unless they are poisoned."""
    views, shares = labels.views, labels.shares
    free, slips = fit_noise(views, shares), fit_noise(views, shares, slips_only=True)
    most_lost = 1 - slips.rates[0, 0] + _STRAY_RATE
    fits = _Fits(free, fit_noise(views, shares, capped(free.rates, labels.allowed, most_lost)), most_lost)

    signs = []
    for look in _anchor_rate, _gap:
        if (sign := look(labels, fits)) is None:
            continue
        signs.append(sign)
        if sign.directions.any():
            sign = _second_look(labels, sign)
            summary = "Too many rows plainly belong to another class for that to be honest error."
            found = Evidence("labels", Outcome.POISONED, summary, *_flips(labels, sign, sign.directions))
            return found, Crowd(labels.by_row(sign.truth), sign.rates)

    honest = Crowd(labels.by_row(fits.honest.blend.probabilities(views)), fits.honest.rates)
    if not signs:
        return Evidence.none("labels", "", labels.codes), honest
    risk, likely = _flips(labels, signs[0], labels.allowed)
    summary = "Many rows resemble another class, but a risk factor would explain that too."
    return Evidence("labels", Outcome.DISPUTED, summary, risk / 2, likely), honest


def _flips(labels: GivenLabels, sign: _Sign, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return labels.risk_of(normalised(labels.by_row(sign.truth) * sign.rates.T[labels.codes]), directions)


def _second_look(labels: GivenLabels, sign: _Sign) -> _Sign:
    """The predictor is asked again, now that the flips no longer mislead it."""
    views = labels.views_of(labels.shares_after(*_flips(labels, sign, sign.directions)))
    return sign._replace(truth=fit_noise(views, labels.shares, sign.rates).blend.probabilities(views))


def _anchor_rate(labels: GivenLabels, fits: _Fits) -> _Sign | None:
    free = fits.free

    def beats(limited: Noise) -> bool:
        return _is_significant(free.log_likelihood - limited.log_likelihood, len(free.rates))

    if not beats(fits.honest):
        return None
    truth = free.blend.probabilities(labels.views)
    directions = _directions(labels, free.rates, _separation(truth) >= _SEPARATED, fits.most_lost)
    if not directions.any():
        return None
    if not beats(fit_noise(labels.views, labels.shares, capped(free.rates, directions, fits.most_lost))):
        return None
    heavy = (free.rates * directions).sum(axis=1) > _SEGMENT_RATE
    if heavy.any():
        segments = heavy & rests_on_one_column(labels, truth.argmax(axis=1))
        directions &= ~segments & ~segments[:, None]
    return _Sign(free.rates, truth, directions)


def _gap(labels: GivenLabels, fits: _Fits) -> _Sign | None:
    sides, separated = straight_cut(labels.predictor.points, fits.free.blend.probabilities(labels.views))
    truth, inside = np.eye(len(separated), dtype=np.float32)[sides], separated[sides]
    counts = truth[inside].T.astype(np.float64) @ labels.shares[inside]
    rates = normalised(counts + np.eye(len(counts)) + 1e-3)
    directions = _directions(labels, rates, separated, fits.most_lost)
    even, stray = (xlogy(counts, each).sum() for each in (rates, capped(rates, directions, fits.most_lost)))
    expected = fits.honest.blend.probabilities(labels.views) @ fits.honest.rates
    graded = xlogy(labels.shares, expected)[inside].sum()
    # The second test: the labels must not thin out towards the gap, as they do where classes overlap.
    if not _is_significant(even - stray, len(rates)) or _is_significant(graded - even, len(labels.views)):
        return None
    segments = rests_on_one_column(labels, sides)
    return _Sign(rates, truth, directions & ~segments & ~segments[:, None])


def _separation(truth: np.ndarray) -> np.ndarray:
    """For each class, the mean chance that its members get of belonging to it: 1 if it overlaps no other."""
    return np.square(truth).sum(axis=0, dtype=np.float64) / truth.sum(axis=0, dtype=np.float64)


def _directions(
    labels: GivenLabels, rates: np.ndarray, separated: np.ndarray, most_lost: float
) -> np.ndarray:
    """Between separated classes, from each that loses more than is honest but keeps most of its rows."""
    directions = labels.allowed & separated & separated[:, None]
    is_source = ((rates * directions).sum(axis=1) > most_lost) & (rates.diagonal() >= rates.max(axis=1))
    return directions & is_source[:, None]


def _is_significant(log_likelihood_ratio: float, freedom: int) -> bool:
    return bool(chi2.sf(2 * log_likelihood_ratio, freedom) < _FALSE_ALARMS)
