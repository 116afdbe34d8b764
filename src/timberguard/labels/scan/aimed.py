"""Aimed flips from a class that the user has named.

If flips run only away from that class, its labels are all right, and a region in which they are common is
its own. So let the class take back the rows around it, and see where the boundary comes to rest.
"""

import numpy as np
from scipy.special import expit

from timberguard.labels.model.given import GivenLabels
from timberguard.labels.model.noise import fit_noise

_ROUNDS = 4
_STEEPNESS = 12
"""The log-odds between the two sides' mean scores, in the first guess."""


def take_back(labels: GivenLabels, source: int, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rates of flips and each point's chance of each true class, brought to agree with each other.

    `taken` is the first guess: how much of each point's share of each label belongs to the source.
    """
    others = labels.shares * labels.allowed[source]
    for _ in range(_ROUNDS):
        rates = rates_of(labels, source, taken)
        views = labels.views_of(moved(labels, source, taken))
        truth = fit_noise(views, labels.shares, rates).blend.probabilities(views)
        taken = others * flipped_from(source, truth, rates)
    return rates, truth


def rates_of(labels: GivenLabels, source: int, taken: np.ndarray) -> np.ndarray:
    rates = np.eye(len(labels.allowed)) + 1e-4
    rates[source] += taken.sum(axis=0) / labels.shares[:, source].sum()
    return rates / rates.sum(axis=1, keepdims=True)


def flipped_from(source: int, truth: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(points, labels): the chance that a row with that label is of the source class."""
    return (truth[:, [source]] * rates[source] / (truth @ rates)).astype(np.float32)


def up_to_the_midpoint(labels: GivenLabels, source: int) -> np.ndarray:
    """A generous first guess: all rows whose score is nearer to the class's mean than to that of the rest."""
    others = labels.shares * labels.allowed[source]
    taken = np.zeros_like(others)
    for _ in range(_ROUNDS):
        shares = moved(labels, source, taken)
        views, members = labels.views_of(shares)[:, :, source], shares[:, source]
        scores = (views / views.std(axis=1, keepdims=True).clip(1e-9)).mean(axis=0)
        inside, outside = (np.average(scores, weights=side + 1e-6) for side in (members, 1 - members))
        margins = (scores - (inside + outside) / 2) / max(inside - outside, 1e-9)
        taken = others * expit(_STEEPNESS * margins)[:, None].astype(np.float32)
    return taken


def moved(labels: GivenLabels, source: int, taken: np.ndarray) -> np.ndarray:
    shares = labels.shares - taken
    shares[:, source] += taken.sum(axis=1)
    return shares
