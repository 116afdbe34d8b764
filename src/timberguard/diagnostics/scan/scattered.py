"""What labels alone can show: flips scattered among rows that plainly belong to another class."""

import numpy as np
from scipy.stats import chi2
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import f1_score

from timberguard.diagnostics.evidence import Evidence, Outcome
from timberguard.diagnostics.scan.labels import GivenLabels
from timberguard.diagnostics.scan.noise import Noise, capped, fit_noise, separation

STRAY_RATE = 0.02
"""The share of a class that may carry another label in an honest table."""
SEPARATED = 0.9
"""Below this separation, honest overlap and flips look alike."""
FALSE_ALARMS = 0.005
_SEGMENT_RATE = 0.15
"""Honest risk factors often leave more than this share of a segment with the other label."""
_SEGMENT_ROWS = 4_000


def scattered_flips(labels: GivenLabels) -> tuple[Evidence, Noise]:
    """The verdict of the labels, and the model of an honest table against which they were tested."""
    views, shares, allowed = labels.views, labels.shares, labels.allowed
    free = fit_noise(views, shares)
    honest = fit_noise(views, shares, capped(free.rates, allowed, STRAY_RATE))
    strays, likely = _suspicion(labels, views, honest, allowed)
    if not _is_better(free, honest):
        if np.mean(strays > 2 / 3) < STRAY_RATE / 4 or np.sum(strays > 2 / 3) < 5:
            return Evidence("labels", Outcome.NO_EVIDENCE, "", strays, likely), honest
        summary = "Some rows plainly resemble another class, but no more of them than honest tables hold."
        return Evidence("labels", Outcome.DISPUTED, summary, strays, likely), honest
    plain = _plain_directions(labels, free)
    if plain.any() and _is_better(free, fit_noise(views, shares, capped(free.rates, plain, STRAY_RATE))):
        # The peers are asked again, now that the flips no longer mislead them.
        views = labels.views_of(labels.shares_after(*_suspicion(labels, views, free, plain)))
        chance, likely = _suspicion(labels, views, fit_noise(views, shares, free.rates), plain)
        summary = "Too many rows plainly belong to another class for that to be honest error."
        return Evidence("labels", Outcome.POISONED, summary, chance, likely), honest
    chance, likely = _suspicion(labels, views, free, allowed)
    summary = "Many rows resemble another class, but overlap or a risk factor would explain that too."
    return Evidence("labels", Outcome.DISPUTED, summary, (chance + strays) / 2, likely), honest


def _suspicion(
    labels: GivenLabels, views: np.ndarray, noise: Noise, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return labels.suspicion(labels.posterior(noise.blend.probabilities(views), noise.rates), directions)


def _is_better(free: Noise, limited: Noise) -> bool:
    """A likelihood-ratio test, with a degree of freedom for each class."""
    return chi2.sf(2 * (free.log_likelihood - limited.log_likelihood), len(free.rates)) < FALSE_ALARMS


def _plain_directions(labels: GivenLabels, noise: Noise) -> np.ndarray:
    """The directions in which the rates cannot be put down to strays, overlap or a risk factor."""
    truth = noise.blend.probabilities(labels.views)
    separated = separation(truth) >= SEPARATED
    directions = labels.allowed & separated & separated[:, None]
    lost = (noise.rates * directions).sum(axis=1)
    directions[lost <= STRAY_RATE] = False
    if (lost > _SEGMENT_RATE).any():
        segments = (lost > _SEGMENT_RATE) & rests_on_one_column(labels, truth.argmax(axis=1))
        directions &= ~segments & ~segments[:, None]
    return directions


def rests_on_one_column(labels: GivenLabels, classes: np.ndarray) -> np.ndarray:
    """For each class, whether its items cannot be told apart without the most telling column.

    Real classes differ in many ways. A group that one column marks out is a segment, and its mixed
    labels are what a risk factor looks like.
    """
    step, origins = -(-len(classes) // _SEGMENT_ROWS), labels.peers.origins
    points, classes, codes = labels.peers.points[::step], classes[::step], np.arange(labels.peers.n_classes)
    forest = ExtraTreesClassifier(30, max_features=0.5, random_state=labels.seed % 2**32)
    rest = points[:, origins != np.bincount(origins, forest.fit(points, classes).feature_importances_).argmax()]
    if rest.shape[1] == 0:
        return np.ones(len(codes), bool)
    guesses = np.empty_like(classes)
    for half in (0, 1):
        guesses[half::2] = forest.fit(rest[1 - half :: 2], classes[1 - half :: 2]).predict(rest[half::2])
    return f1_score(classes, guesses, labels=codes, average=None, zero_division=0) < 2 * SEPARATED - 1
