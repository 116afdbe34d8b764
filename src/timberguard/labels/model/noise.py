"""The model of the labels: a true class that follows the features, and a rate for each kind of flip."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from timberguard.labels.predictions.calibration import MOST_CELLS, Blend, fit_blend

_LEAST_RATE = 0.002
"""No class is taken to be faultless, so that rows are ranked even where nothing is found."""
_UNIT = 0.1
"""Rates are optimised in this unit, which puts them on the scale of the other parameters."""
_PULL = 0.05
"""Towards slopes of zero. It keeps the fit finite when the classes do not overlap."""


class Noise(NamedTuple):
    blend: Blend
    """Gives each point's chance of each true class, from the views."""
    rates: np.ndarray
    """(true class, label). Each line adds up to 1."""
    log_likelihood: float


def fit_noise(views: np.ndarray, shares: np.ndarray, rates: np.ndarray | None = None) -> Noise:
    """Maximum likelihood. With `rates`, only the blend is fitted."""
    step = -(-shares.size // MOST_CELLS)
    views, shares = views[:, ::step].astype(np.float64), shares[::step].astype(np.float64)
    (n_points, n_classes), n_views = shares.shape, len(views)
    n_blend, flips = n_views + n_classes, ~np.eye(n_classes, dtype=bool)

    def unpack(theta: np.ndarray) -> tuple[Blend, np.ndarray]:
        """The rates are held as odds against keeping the label."""
        odds = np.eye(n_classes)
        odds[flips] = theta[n_blend:] * _UNIT
        return Blend(theta[:n_views], theta[n_views:n_blend]), odds / odds.sum(axis=1, keepdims=True)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        (blend, rates), pulled = unpack(theta), theta[:n_blend]
        truth = blend.probabilities(views)
        labels = truth @ rates
        surprise = shares / labels
        by_logit, by_rate = truth * (1 - surprise @ rates.T), -truth.T @ surprise
        by_odds = (by_rate - (by_rate * rates).sum(axis=1, keepdims=True)) * rates.diagonal()[:, None]
        by_blend = np.concatenate([np.tensordot(views, by_logit, 2), by_logit.sum(axis=0)]) + _PULL * pulled
        value = _PULL * pulled @ pulled / 2 - (shares * np.log(labels)).sum()
        return value / n_points, np.concatenate([by_blend, by_odds[flips] * _UNIT]) / n_points

    others = max(n_classes - 1, 1)
    if rates is None:
        odds = np.full(flips.sum(), 0.3 / others)
        limits = [(_LEAST_RATE / others / _UNIT, 1 / _UNIT)] * len(odds)  # No flip outnumbers the truth.
    else:
        odds = (rates / rates.diagonal()[:, None])[flips] / _UNIT
        limits = list(zip(odds, odds, strict=True))
    plain = fit_blend(views, shares)
    start = np.concatenate([1.5 * plain.slopes, plain.intercepts, odds])
    bounds = [(0, None)] * n_views + [(None, None)] * n_classes + limits
    options = {"ftol": 1e-7, "maxiter": 100}
    fit = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Noise(*unpack(fit.x), -fit.fun * n_points)


def capped(rates: np.ndarray, directions: np.ndarray, most: float) -> np.ndarray:
    """The rates, lowered so that no class loses more than `most` of its rows in these directions."""
    lost = (rates * directions).sum(axis=1, keepdims=True)
    lowered = np.where(directions, rates * most / lost.clip(most), rates)
    return lowered + np.diag(1 - lowered.sum(axis=1))


def separation(truth: np.ndarray) -> np.ndarray:
    """For each class, the mean chance that its members get of belonging to it: 1 if it overlaps no other."""
    return np.square(truth).sum(axis=0, dtype=np.float64) / truth.sum(axis=0, dtype=np.float64)
