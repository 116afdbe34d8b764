"""The baselines of Zhang et al. (2021) and Bena et al. (2025), on features scaled to [0, 1]."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from timberguard.attacks.base import RankingAttack
from timberguard.attacks.problem import Problem
from timberguard.geometry.neighbours import class_centres, svm_scores

_DISTANCES_PER_ROUND = 2**20
_FINALISTS = 32


class Entropy(RankingAttack):
    """Flip the rows with the lowest entropy-weighted sum of features (Zhang et al.).

    With p[i, j] = x[i, j] / sum_i x[i, j], feature j has the entropy e[j] = -sum_i p log p / log n and a
    weight in proportion to 1 - e[j]. Row i is rated sum_j weight[j] p[i, j].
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


class KMedoids(RankingAttack):
    """Flip the rows that lie nearest to the target class's medoid (Zhang et al.)."""

    def _rate(self, problem: Problem) -> np.ndarray:
        rng = np.random.default_rng(problem.seed)
        medoids = [medoid(problem.scaled[problem.codes == target], rng) for target in problem.targets]
        return cdist(problem.scaled[problem.eligible], medoids)


def medoid(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The point with the least total distance to the others.

    Up to 1,024 points, all distances are summed. Among more, candidates are compared on a shared sample
    and the worse half is dropped, again and again (Baharav and Tse, 2019), in about linear time.
    """
    candidates = points
    while len(candidates) > _FINALISTS and len(candidates) * len(points) > _DISTANCES_PER_ROUND:
        sample = rng.choice(points, max(_FINALISTS, _DISTANCES_PER_ROUND // len(candidates)), replace=False)
        order = np.argsort(cdist(candidates, sample).sum(axis=1), kind="stable")
        candidates = candidates[np.sort(order[: len(order) // 2])]
    return candidates[cdist(candidates, points).sum(axis=1).argmin()]


class Boundary(RankingAttack):
    """Flip the rows with the lowest margin f_own(x) - f_target(x) of a linear SVM (Bena et al.)."""

    def _rate(self, problem: Problem) -> np.ndarray:
        scores = svm_scores(problem.scaled, problem.codes)[problem.eligible]
        own = np.take_along_axis(scores, problem.codes[problem.eligible, None], axis=1)
        return own - scores[:, problem.targets]


class Clustering(RankingAttack):
    """Flip the rows farthest, by Chebyshev distance, from the target's k-means centre (Bena et al.)."""

    def _rate(self, problem: Problem) -> np.ndarray:
        centres = class_centres(problem.scaled, problem.codes, problem.seed)
        return -cdist(problem.scaled[problem.eligible], centres[problem.targets], "chebyshev")
