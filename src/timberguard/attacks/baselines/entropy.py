"""The entropy-weight attack of Zhang et al. (2021)."""

import numpy as np
from scipy.special import entr

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem


class Entropy(RankingAttack):
    """Flip the rows with the lowest sum of features, each weighted by how unevenly it is spread.

    The method has no view on the new label, so among several it takes the largest class.
    """

    def _rate(self, problem: Problem) -> np.ndarray:
        varying = problem.scaled[:, np.ptp(problem.scaled, axis=0) > 0]
        varying -= varying.min(axis=0)  # scaling can leave a minimum just below 0
        shares = varying / varying.sum(axis=0)
        weights = 1 - entr(shares).sum(axis=0) / np.log(len(shares))
        ratings = (shares[problem.eligible] * (weights / weights.sum())).sum(axis=1)
        sizes = problem.allowed(problem.eligible) * np.bincount(problem.codes)[problem.targets]
        is_largest = np.arange(len(problem.targets)) == sizes.argmax(axis=1)[:, None]
        return np.where(is_largest, ratings[:, None], np.inf)
