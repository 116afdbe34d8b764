"""The crowd as a whole: a true class that follows the features, and a rate for each kind of wrong label."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from timberguard.labels.predictions.calibration import MOST_CELLS, Blend, fit_blend

MOST_SLIPS = 0.1
"""The share of their labels that an honest person may get wrong, whatever the class."""
_CROWD_SLIPS = 0.065
"""The same for the crowd as a whole, in which the careless are few."""
_LEAST_RATE = 0.002
"""No class is taken to be faultless, so that rows are ranked even where nothing is found."""
_UNIT = 0.1
"""Rates are optimised in this unit, which puts them on the scale of the other parameters."""
_PULL = 0.05
"""Towards slopes of zero. It keeps the fit finite when the classes do not overlap."""


class Crowd(NamedTuple):
    truth: np.ndarray
    """(rows, classes): each row's chance of each true class, before its own label is read."""
    rates: np.ndarray
    """(true class, label). Each line adds up to 1."""

    @property
    def expected(self) -> np.ndarray:
        """(rows, classes): the chance of each label, from an ordinary reporter."""
        return self.truth @ self.rates


class Noise(NamedTuple):
    blend: Blend
    """Gives each point's chance of each true class, from the views."""
    rates: np.ndarray
    log_likelihood: float


def fit_noise(
    views: np.ndarray, counts: np.ndarray, rates: np.ndarray | None = None, *, slips_only: bool = False
) -> Noise:
    """Maximum likelihood, for `counts` (points, classes) of the labels.

    With `rates`, only the blend is fitted. With `slips_only`, all kinds of wrong label share one rate.
    """
    step = -(-counts.size // MOST_CELLS)
    views, counts = views[:, ::step].astype(np.float64), counts[::step].astype(np.float64)
    (n_points, n_classes), n_views, totals = counts.shape, len(views), counts.sum(axis=1, keepdims=True)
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
        surprise = counts / labels
        by_logit, by_rate = truth * (totals - surprise @ rates.T), -truth.T @ surprise
        by_odds = (by_rate - (by_rate * rates).sum(axis=1, keepdims=True)) * rates.diagonal()[:, None]
        by_odds = [by_odds[flips].sum() * _UNIT] if slips_only else by_odds[flips] * _UNIT
        by_blend = np.concatenate([np.tensordot(views, by_logit, 2), by_logit.sum(axis=0)]) + _PULL * pulled
        value = _PULL * pulled @ pulled / 2 - (counts * np.log(labels)).sum()
        return value / n_points, np.concatenate([by_blend, by_odds]) / n_points

    others = max(n_classes - 1, 1)
    least = _LEAST_RATE / others / _UNIT
    if rates is not None:
        odds = (rates / rates.diagonal()[:, None])[flips] / _UNIT
        limits = list(zip(odds, odds, strict=True))
    elif slips_only:
        odds = np.array([0.3 / others])
        limits = [(least, _CROWD_SLIPS / (1 - _CROWD_SLIPS) / others / _UNIT)]
    else:
        odds = np.full(flips.sum(), 0.3 / others)
        limits = [(least, 1 / _UNIT)] * len(odds)  # No flip outnumbers the truth.
    plain = fit_blend(views, counts)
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
