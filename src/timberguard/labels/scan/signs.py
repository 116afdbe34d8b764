"""What labels alone can show: flips among rows that plainly belong to another class.

There are two signs. In honest data the rows that most resemble a class nearly all carry its label, and flips
make that share level off lower: the *anchor-point* estimate of a noise rate (Liu and Tao 2016).
Tight clusters have no "most" and "least", so there the sign is a
*gap* between the classes, with wrong labels spread evenly on each side. If the user names the source, a
third sign is a *shift*: its boundary moves out over many rows, and comes to rest between separated classes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from timberguard.labels.evidence import Evidence, Outcome
from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import Noise, capped, fit_noise, separation
from timberguard.labels.scan.aimed import flipped_from, moved, rates_of, take_back, up_to_the_midpoint
from timberguard.labels.scan.shapes import rests_on_one_column, straight_cut

STRAY_RATE = 0.02
"""The share of a class that may carry another label in an honest table."""
SEPARATED = 0.9
"""Below this separation, honest overlap and flips look alike."""
_FALSE_ALARMS = 0.005
_SEGMENT_RATE = 0.15
"""Honest risk factors often leave more than this share of a segment with the other label."""
_LEAST_SHIFT = 0.1
"""The share of a class that its boundary may gain by drifting through honest overlap."""


class Sign(NamedTuple):
    rates: np.ndarray
    truth: np.ndarray
    """Each point's chance of each true class."""
    directions: np.ndarray
    """Those in which the rates cannot be put down to strays, overlap or a risk factor."""


def labels_evidence(labels: GivenLabels) -> Evidence:
    views, shares, allowed = labels.views, labels.shares, labels.allowed
    free = fit_noise(views, shares)
    honest = fit_noise(views, shares, capped(free.rates, allowed, STRAY_RATE))
    signs = []
    for sign in filter(
        None, (look(labels, free, honest) for look in (_anchor_rate, _gap, _high_anchor_rate, _shift))
    ):
        signs.append(sign)
        if sign.directions.any():
            summary = "Too many rows plainly belong to another class for that to be honest error."
            return Evidence(
                "labels",
                Outcome.POISONED,
                summary,
                *labels.flip_risk(sign.truth, sign.rates, sign.directions),
            )
    strays, likely = labels.flip_risk(honest.blend.probabilities(views), honest.rates, allowed)
    if signs:
        risk, likely = labels.flip_risk(signs[0].truth, signs[0].rates, allowed)
        summary = "Many rows resemble another class, but overlap or a risk factor would explain that too."
        return Evidence("labels", Outcome.DISPUTED, summary, (risk + strays) / 2, likely)
    if np.sum(strays > 2 / 3) >= max(5, STRAY_RATE / 4 * len(strays)):
        summary = "Some rows plainly resemble another class, but no more of them than honest tables hold."
        return Evidence("labels", Outcome.DISPUTED, summary, strays, likely)
    return Evidence("labels", Outcome.NO_EVIDENCE, "", strays, likely)


def _second_look(labels: GivenLabels, sign: Sign) -> Sign:
    """The predictor is asked again, now that the flips no longer mislead them."""
    if not sign.directions.any():
        return sign
    views = labels.views_of(labels.shares_after(*labels.flip_risk(sign.truth, sign.rates, sign.directions)))
    return sign._replace(truth=fit_noise(views, labels.shares, sign.rates).blend.probabilities(views))


def _anchor_rate(labels: GivenLabels, free: Noise, honest: Noise) -> Sign | None:
    def beats(limited: Noise) -> bool:
        return _is_significant(free.log_likelihood - limited.log_likelihood, len(free.rates))

    if not beats(honest):
        return None
    truth = free.blend.probabilities(labels.views)
    directions = _directions(labels, free.rates, separation(truth) >= SEPARATED)
    if directions.any():
        directions &= beats(
            fit_noise(labels.views, labels.shares, capped(free.rates, directions, STRAY_RATE))
        )
    heavy = (free.rates * directions).sum(axis=1) > _SEGMENT_RATE
    if heavy.any():
        segments = heavy & rests_on_one_column(labels, truth.argmax(axis=1))
        directions &= ~segments & ~segments[:, None]
    return _second_look(labels, Sign(free.rates, truth, directions))


def _gap(labels: GivenLabels, free: Noise, honest: Noise) -> Sign | None:
    sides, separated = straight_cut(labels.predictor.points, free.blend.probabilities(labels.views))
    truth, inside = np.eye(len(separated), dtype=np.float32)[sides], separated[sides]
    counts = truth[inside].T.astype(np.float64) @ labels.shares[inside]
    rates = counts + np.eye(len(counts)) + 1e-3
    rates /= rates.sum(axis=1, keepdims=True)
    directions = _directions(labels, rates, separated)
    even, stray = (xlogy(counts, chances).sum() for chances in (rates, capped(rates, directions, STRAY_RATE)))
    graded = xlogy(labels.shares, honest.blend.probabilities(labels.views) @ honest.rates)[inside].sum()
    # The second test: the labels must not thin out towards the gap, as they do where classes overlap.
    if not _is_significant(even - stray, len(rates)) or _is_significant(graded - even, len(labels.views)):
        return None
    segments = rests_on_one_column(labels, sides)
    return _second_look(labels, Sign(rates, truth, directions & ~segments & ~segments[:, None]))


def _high_anchor_rate(labels: GivenLabels, free: Noise, honest: Noise) -> Sign | None:
    """With a named source, twice the usual evidence of a ceiling counts even where the classes overlap."""
    source = labels.named_source
    if source is None or not _is_significant(
        (free.log_likelihood - honest.log_likelihood) / 2, len(free.rates)
    ):
        return None
    chances = flipped_from(source, free.blend.probabilities(labels.views), free.rates)
    rates, truth = take_back(labels, source, labels.shares * labels.allowed[source] * chances)
    directions = _sparing(labels, source, truth, rates)
    is_high = (rates * directions).sum() > _SEGMENT_RATE or separation(truth)[source] >= SEPARATED
    return Sign(rates, truth, directions & is_high)


def _shift(labels: GivenLabels, free: Noise, honest: Noise) -> Sign | None:
    if (source := labels.named_source) is None:
        return None
    taken = up_to_the_midpoint(labels, source)
    rates, truth = take_back(labels, source, taken)
    # Among few rows, a boundary that is free to move finds a gap by chance.
    separated = separation(truth) >= SEPARATED + 1 / np.sqrt(4 * len(truth))
    if not separated[source]:  # Flips that fill a region pull it back, but cannot close a straight gap.
        sides, gaps = straight_cut(labels.predictor.points, moved(labels, source, taken))
        inside = labels.shares * labels.allowed[source] * (sides == source)[:, None]
        nearby = honest.blend.probabilities(labels.views)[:, source] @ inside.sum(axis=1)
        if gaps[source] and nearby > _LEAST_SHIFT * inside.sum():  # Else they are a subgroup of their own.
            rates, truth = rates_of(labels, source, inside), np.eye(len(gaps), dtype=np.float32)[sides]
            separated = gaps & ~rests_on_one_column(labels, sides)
    directions = _sparing(labels, source, truth, rates) & _directions(labels, rates, separated)
    return Sign(rates, truth, directions) if (rates * directions).sum() > _LEAST_SHIFT else None


def _sparing(labels: GivenLabels, source: int, truth: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The allowed directions, but for labels that would lose most of their rows: those are look-alikes."""
    taken = labels.shares * flipped_from(source, truth, rates)
    return labels.allowed & (taken.sum(axis=0) < labels.shares.sum(axis=0) / 2)


def _directions(labels: GivenLabels, rates: np.ndarray, separated: np.ndarray) -> np.ndarray:
    """Between separated classes, from each that loses more than strays but keeps most of its rows."""
    directions = labels.allowed & separated & separated[:, None]
    is_source = ((rates * directions).sum(axis=1) > STRAY_RATE) & (rates.diagonal() >= rates.max(axis=1))
    return directions & is_source[:, None]


def _is_significant(log_likelihood_ratio: float, freedom: int) -> bool:
    return bool(chi2.sf(2 * log_likelihood_ratio, freedom) < _FALSE_ALARMS)
