"""Reviewers err: each opinion on whether a label is wrong is mistaken at one rate, independently."""

import numpy as np
from scipy import stats
from scipy.special import log_expit, logit, softmax

_PRIOR = stats.beta(1, 30)
"""As if 30 answers had been checked: the rate is about 3%, and seldom above 10%."""
PRIOR_RATE = float(_PRIOR.mean())
_RATES = np.arange(0.5, 200) / 400
"""Up to one half, at which an answer says nothing."""


def evidence_of(votes: np.ndarray, rate: float) -> np.ndarray:
    """Each row's log likelihood ratio. `votes` has two lines: the opinions for a wrong and a right label."""
    return (votes[1] - votes[0]) * logit(rate)


def error_rate(votes: np.ndarray, log_odds: np.ndarray) -> float:
    """The posterior mean, given each row's log-odds of a wrong label from the other rows.

    A lone opinion says little, as a surprising one may be right. Two that differ prove an error.
    """
    slip, hit = np.log(_RATES)[:, None], np.log1p(-_RATES)[:, None]
    if_wrong = log_expit(log_odds) + votes[0] * hit + votes[1] * slip
    if_right = log_expit(-log_odds) + votes[0] * slip + votes[1] * hit
    return float(softmax(np.logaddexp(if_wrong, if_right).sum(axis=1) + _PRIOR.logpdf(_RATES)) @ _RATES)
