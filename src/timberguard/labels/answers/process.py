"""A Gaussian-process classifier, fitted by expectation propagation (Rasmussen and Williams 2006, 3.6)."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import expit, log_ndtr

_LOGISTIC_VARIANCE = 8 / np.pi
"""That of the normal distribution which best stands in for the logistic one."""
_SWEEPS = 15
_DAMPING = 0.4
_LEAST_PRECISION = 1e-6


class ProcessFit(NamedTuple):
    """With k the prior covariance of a point with the observed ones, its mean rises by `k @ weights`.

    Its variance falls by the squares of `k @ whitening`.
    """

    weights: np.ndarray
    whitening: np.ndarray
    left_out: np.ndarray
    """The log-odds of a yes at each observed point, from the other observations alone."""


def fit_process(covariance: np.ndarray, means: np.ndarray, evidence: np.ndarray) -> ProcessFit:
    """For log-odds with this prior. `evidence` is each observation's log likelihood ratio, of yes to no."""
    identity = np.eye(len(means))
    precisions, pulls = np.zeros((2, len(means)))  # Each observation acts as a normal one with these.
    centres, variances = means, covariance.diagonal()
    for _ in range(_SWEEPS):
        # Take each observation out, put its true likelihood in, and match the mean and the variance.
        spread = 1 / (1 / variances - precisions)
        centre = (centres / variances - pulls) * spread
        scale = np.sqrt(spread + _LOGISTIC_VARIANCE)
        z = centre / scale
        yes, no = log_ndtr(z), log_ndtr(-z)
        likelihood = expit(evidence) * np.exp(yes) + expit(-evidence) * np.exp(no)
        slope = np.tanh(evidence / 2) * np.exp(-np.square(z) / 2) / np.sqrt(2 * np.pi) / likelihood
        new_spread = spread - np.square(spread / scale) * slope * (z + slope)
        # A surprise that may be a slip would widen the variance. Then only the mean is matched.
        new_precisions = (1 / new_spread - 1 / spread).clip(_LEAST_PRECISION)
        new_pulls = (centre + spread * slope / scale) * (new_precisions + 1 / spread) - centre / spread
        precisions += (1 - _DAMPING) * (new_precisions - precisions)
        pulls += (1 - _DAMPING) * (new_pulls - pulls)
        root = linalg.cholesky(covariance + np.diag(1 / precisions), check_finite=False)
        whitening = linalg.solve_triangular(root, identity, check_finite=False)
        weights = whitening @ (whitening.T @ (pulls / precisions - means))
        centres = means + covariance @ weights
        variances = covariance.diagonal() - np.square(covariance @ whitening).sum(axis=1)
    return ProcessFit(weights.astype(np.float32), whitening.astype(np.float32), yes - no)


def mean_chance(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The chance of a yes, for uncertain log-odds."""
    return expit(means / np.sqrt(1 + variances / _LOGISTIC_VARIANCE))
