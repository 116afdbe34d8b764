"""Many small accounts that flip in one direction, though none alone shows enough.

If a share f of a cohort's accounts flip, the cohort's likelihood ratio is the product of 1 - f + f L over
its accounts, where L is an account's own. That is an e-value too. Once it is beyond chance, f is the prior
with which each account is judged.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, logsumexp

from timberguard.labels.evidence.misreports import Misreports
from timberguard.labels.model.confusion import summing
from timberguard.labels.model.given import GivenLabels

_SHARES = np.array([0.01, 0.03, 0.1, 0.3])
_FALSE_ALARMS = 0.01
_MEMBER = 2 / 3
"""The chance of belonging to a ring at which an account is named."""
_FEWEST = 3
_ARRIVALS = 12
"""Accounts are sorted into this many cohorts, by the time of their first label."""
_DIRECTIONS = 3
"""The most suspect directions are searched."""


class Ring(NamedTuple):
    members: NDArray[np.intp]
    """Reporters, by number."""
    source: int
    target: int
    chances: np.ndarray
    """For every reporter, of belonging to it."""


def find_rings(labels: GivenLabels, misreports: Misreports, cohort: NDArray[np.intp]) -> list[Ring]:
    """`cohort` numbers the reporters by when they came."""
    leanings, rings = misreports.leanings(), list[Ring]()
    is_free = np.arange(len(cohort)) < len(labels.ids)
    for direction in np.argsort(-leanings, axis=None, kind="stable")[:_DIRECTIONS]:
        source, target = divmod(int(direction), len(leanings))
        if leanings[source, target] > 0:
            evidence = misreports.in_direction(source, target) * is_free[:, None]
            chances = is_free * _membership(evidence, cohort, int(labels.allowed.sum()))
            if len(members := np.flatnonzero(chances > _MEMBER)) >= _FEWEST:
                rings.append(Ring(members, source, target, chances))
                is_free[members] = False
    return rings


def cohorts(labels: GivenLabels) -> NDArray[np.intp]:
    """For each reporter, a number for when they came. Those who came at one moment stay together."""
    times = labels.data.times
    if times is None:
        return np.zeros(labels.who.max() + 1, np.intp)
    first = pd.Series(times).groupby(labels.who).min()
    part = first.rank(pct=True).fillna(0).to_numpy()
    return np.unique((part * _ARRIVALS).astype(int).clip(max=_ARRIVALS - 1), return_inverse=True)[1]


def _membership(evidence: np.ndarray, cohort: NDArray[np.intp], n_directions: int) -> np.ndarray:
    """From the accounts' evidence at each rate: their chances, in the likeliest run of cohorts."""
    threshold = np.log(n_directions / _FALSE_ALARMS)
    # One account that is guilty by itself makes no ring of the others.
    capped = evidence.clip(max=threshold)[:, :, None]
    mixed = np.logaddexp(np.log1p(-_SHARES), np.log(_SHARES) + capped).reshape(len(evidence), -1)
    totals = np.vstack(
        [np.zeros(mixed.shape[1]), (summing(cohort, np.ones(len(cohort))) @ mixed).cumsum(axis=0)]
    )
    first, last = np.triu_indices(cohort.max() + 1)
    ratios = totals[last + 1] - totals[first]
    if logsumexp(ratios) - np.log(ratios.size) < threshold:
        return np.zeros(len(cohort))
    run, rate, share = np.unravel_index(ratios.argmax(), (len(first), evidence.shape[1], len(_SHARES)))
    is_inside = (first[run] <= cohort) & (cohort <= last[run])
    return is_inside * expit(evidence[:, rate] + logit(_SHARES[share]))
