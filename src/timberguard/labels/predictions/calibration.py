"""From several views of each row to one set of class probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

MOST_CELLS = 100_000
"""A few parameters need no more rows times classes than this."""


class Blend(NamedTuple):
    """A softmax with a slope for each view and an intercept for each class."""

    slopes: NDArray[np.float64]
    intercepts: NDArray[np.float64]

    def logits(self, views: np.ndarray) -> np.ndarray:
        """For views of the shape (views, rows, classes)."""
        return np.tensordot(self.slopes.astype(views.dtype), views, 1) + self.intercepts.astype(views.dtype)

    def probabilities(self, views: np.ndarray) -> np.ndarray:
        return softmax(self.logits(views))


def softmax(logits: np.ndarray) -> np.ndarray:
    """By rows, and never quite zero. Several times faster than SciPy's when there are few classes."""
    by_class = np.ascontiguousarray(logits.T)
    powers = np.exp((by_class - by_class.max(axis=0)).clip(-30))
    return (powers / powers.sum(axis=0)).T


def fit_blend(views: np.ndarray, targets: np.ndarray) -> Blend:
    """Maximum likelihood, for targets (rows, classes) that count each row's labels.

    No slope is negative: leaving a row out tilts a view against its label, and such a slope would read that.
    """
    step = -(-targets.size // MOST_CELLS)
    views, targets = views[:, ::step].astype(np.float64), targets[::step].astype(np.float64)
    n_views, totals = len(views), targets.sum(axis=1, keepdims=True)
    scale = max(totals.sum(), 1)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        chances = Blend(theta[:n_views], theta[n_views:]).probabilities(views)
        errors = chances * totals - targets
        gradient = np.concatenate([np.tensordot(views, errors, 2), errors.sum(axis=0)])
        # A faint pull towards zero keeps the fit finite when the classes do not overlap.
        value = 0.01 * theta @ theta / 2 - (targets * np.log(chances)).sum()
        return value / scale, (gradient + 0.01 * theta) / scale

    start = np.concatenate([np.ones(n_views), np.zeros(targets.shape[1])])
    bounds = [(0, None)] * n_views + [(None, None)] * targets.shape[1]
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return Blend(theta[:n_views], theta[n_views:])
